"""Unpacking gzip, bzip2, xz and a zip of one table into a plain file."""

import bz2
import gzip
import lzma
import re
import shutil
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import Any

from rulewright.runtime.errors import RulewrightError, listing

_STREAMS: dict[bytes, Callable[[Path], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9]1AY&SY": bz2.open,
    rb"\xfd7zXZ\x00": lzma.open,
}
_PACKED = re.compile(r"\.(gz|bz2|xz)$", re.IGNORECASE)
_BESIDE_DATA = re.compile(
    r"(^|/)(\.|_|readme|licen[cs]e|index$)|\.(names|md|pdf|docx?|html?)$", re.I
)
_MOST_LAYERS = 3

NewFolder = Callable[[], Path]  # Makes a temporary one.


def data_suffix(name: str) -> str:
    """The suffix beneath any compression, in lower case."""
    return PurePosixPath(_PACKED.sub("", name).lower()).suffix


def is_beside_data(name: str) -> bool:
    """Whether a file in an archive or a folder only describes the data."""
    return bool(_BESIDE_DATA.search(name))


def unpacked(path: Path, name: str, folder: NewFolder) -> tuple[Path, str]:
    """The plain file, in a new folder if it was packed, and the name that tells its format."""
    inner = name
    for _ in range(_MOST_LAYERS):
        with path.open("rb") as stream:
            start = stream.read(10)
        opener = next((_STREAMS[mark] for mark in _STREAMS if re.match(mark, start)), None)
        try:
            if opener:
                with opener(path) as stream:
                    path = copied(stream, folder() / "unpacked")
            elif start.startswith(b"PK\x03\x04") and data_suffix(inner) not in (".xlsx", ".ods"):
                with zipfile.ZipFile(path) as archive:
                    if (member := _only_table(archive, name)) is None:
                        break
                    with archive.open(member) as stream:
                        path, inner = copied(stream, folder() / "unpacked"), member
            else:
                break
        except (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
            if getattr(error, "errno", None):  # A fault of the disk, not of the file.
                raise
            raise RulewrightError(
                f"Cannot unpack {name}: {error}. It is damaged: copy it again."
            ) from None
        except RuntimeError:
            raise RulewrightError(
                f"{name} needs a password, or is packed in an unusual way. Unpack it first."
            ) from None
    return path, inner


def _only_table(archive: zipfile.ZipFile, name: str) -> str | None:
    """None for a workbook, which is itself a zip file."""
    members = [member.filename for member in archive.infolist() if not member.is_dir()]
    if "content.xml" in members or any(member.startswith("xl/") for member in members):
        return None
    if "[Content_Types].xml" in members:
        raise RulewrightError(f"{name} is a Word or PowerPoint file. Save its table as CSV.")
    tables = [member for member in members if not is_beside_data(member)] or members
    tables = [member for member in tables if data_suffix(member) != ".txt"] or tables
    if len(tables) != 1:
        raise RulewrightError(
            f"{name} is a zip of several files: {listing(tables)}. Unpack it, and name one of "
            "them, or their folder if they are parts of one table."
        )
    return tables[0]


def copied(stream: Any, path: Path) -> Path:
    with path.open("wb") as copy:
        shutil.copyfileobj(stream, copy)
    return path
