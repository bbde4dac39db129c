"""Work out a text file's encoding."""

import codecs
import re
from pathlib import Path
from typing import NamedTuple

from rulewright.errors import RulewrightError

_SAMPLE = 2**16
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


class Encoding(NamedTuple):
    codec: str
    facts: tuple[str, ...] = ()


def find_encoding(path: Path, name: str, given: str | None) -> Encoding:
    if given is not None:
        return _given(given)
    with path.open("rb") as stream:
        sample = stream.read(_SAMPLE)
    for mark, codec in _MARKS:
        if sample.startswith(mark):
            return Encoding(codec, (f"in {codec.upper()}",))
    if b"\0" in sample:
        return Encoding(_unmarked_utf16(sample, name), ("in UTF-16",))
    fault = _first_fault(path)
    if fault is None:
        return Encoding("utf-8-sig")
    line, before, after = fault
    if not before.isascii():
        raise RulewrightError(
            f"{name} is UTF-8 up to line {line:,}, which is in another encoding. "
            "Mend that line, or name the file's encoding with --encoding."
        )
    _check_western(after, name, line)
    return Encoding("cp1252", ("in Windows-1252",))


def _given(name: str) -> Encoding:
    try:
        b"0000".decode(name, "ignore")
    except (LookupError, ValueError):
        raise RulewrightError(
            f"Unknown encoding {name!r}. Try utf-8, utf-16, cp1252, cp1251 or shift_jis."
        ) from None
    codec = codecs.lookup(name).name
    return Encoding("utf-8-sig" if codec == "utf-8" else codec, (f"in {name}",))


def _unmarked_utf16(sample: bytes, name: str) -> str:
    even, odd = sample[::2].count(0), sample[1::2].count(0)
    if max(even, odd) < len(sample) / 8 or min(even, odd) > max(even, odd) / 8:
        line = sample.count(b"\n", 0, sample.index(0)) + 1
        raise RulewrightError(
            f"{name} is not a table in a known format: line {line:,} has a NUL byte, which is not "
            "text. Save it as CSV, Excel, Parquet or ARFF, or give --encoding if it is text."
        )
    return "utf-16-le" if odd > even else "utf-16-be"


def _first_fault(path: Path) -> tuple[int, bytes, bytes] | None:
    """The first line that is not UTF-8, some sound text before it, and some text from it on."""
    line, accented = 1, b""
    with path.open("rb") as stream:
        while block := stream.read(2**22) + stream.readline(2**26):
            if not block.isascii():
                try:
                    block.decode()
                except UnicodeDecodeError as error:
                    start = block.rfind(b"\n", 0, error.start) + 1
                    line += block.count(b"\n", 0, start)
                    return line, accented + block[:start], block[start : start + _SAMPLE]
                accented = block
            line += block.count(b"\n")
    return None


def _check_western(sample: bytes, name: str, line: int) -> None:
    """Western accents stand among plain letters. Other scripts fill whole words."""
    runs = [len(run) for run in re.findall(rb"[\x80-\xff]+", sample)]
    if sum(run for run in runs if run > 3) > sum(runs) / 2:
        from charset_normalizer import from_bytes

        guess = from_bytes(sample).best()
        raise RulewrightError(
            f"Line {line:,} of {name} is neither UTF-8 nor Windows-1252. Name the encoding with "
            f"--encoding{f', perhaps {guess.encoding}' if guess else ''}."
        )
