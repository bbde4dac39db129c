"""Rule text for a terminal: long rules wrap, and long sets are shortened. Pipes get it whole."""

import re
import shutil
import sys
from collections.abc import Iterator

from rich.cells import cell_len

LONGEST_SET = 12
SHOWN_OF_SET = 8  # Of a longer one.

_QUOTED = r'"(?:[^"\\]|\\.)*+"'
_WORD = re.compile(rf'(?:{_QUOTED}|[^\s"])++')
_SET = re.compile(rf'{_QUOTED}|\#.*|\{{((?:{_QUOTED}|[^"}}])*+)\}}')
_ITEM = re.compile(rf'{_QUOTED}|[^\s",]++')
_INDENT = "    "


def terminal_width() -> int | None:
    """The width of standard output, or None if that is a file or a pipe."""
    return max(40, shutil.get_terminal_size().columns) if sys.stdout.isatty() else None


def laid_out(text: str, width: int | None) -> str:
    """Wrapped rules can still be read back. A shortened set cannot, so it is never misread."""
    if width is None:
        return text
    whole = text.split("\n")
    lines = list(map(with_short_sets, whole))
    shortened = lines != whole
    if any(cell_len(line) > width and _is_rule(line) for line in lines) or shortened:
        lines = [part for line in lines for part in _fitted(line, width)]
    if shortened:
        lines.append("# Long sets are shortened here. A file or a pipe gets them whole.")
    return "\n".join(lines)


def with_short_sets(line: str) -> str:
    def shortened(found: re.Match[str]) -> str:
        items = _ITEM.findall(found[1] or "")
        if len(items) <= LONGEST_SET:
            return found[0]
        return f"{{{', '.join(items[:SHOWN_OF_SET])}, ... {len(items) - SHOWN_OF_SET:,} more}}"

    return _SET.sub(shortened, line)


def _is_rule(line: str) -> bool:
    words = _WORD.findall(line)[:2]
    named = len(words) == 2 and words[0].endswith(":")
    return bool(words) and words[named] in ("IF", "ELSE")


def _fitted(line: str, width: int) -> Iterator[str]:
    if not _is_rule(line):
        yield line
        return
    current = ""
    for clause in _clauses(line):
        whole = " ".join(clause)
        # A class must stay beside its THEN, and a comment on one line.
        breaks = clause[0] not in ("THEN", "ELSE") and not clause[0].startswith("#")
        parts = clause if breaks and cell_len(_INDENT + whole) > width else [whole]
        for at, part in enumerate(parts):
            gap = "  " if not at and part.startswith(("[", "#", "THEN")) else " "
            starts_anew = len(parts) > 1 and not at and current.strip() and current[-1] != ":"
            too_long = cell_len(current + gap + part) > width and not part.startswith("#")
            if current and (starts_anew or too_long) and not whole.startswith("ELSE"):
                yield current
                current = _INDENT + "  " * bool(at) + part
            else:
                current += gap * bool(current) + part
    yield current


def _clauses(line: str) -> list[list[str]]:
    """The words of a rule, cut before each AND, THEN, bracket, bar and comment."""
    clauses: list[list[str]] = []
    for word in _WORD.finditer(line):
        if word[0].startswith("#"):
            return [*clauses, [line[word.start() :]]]
        if not clauses or word[0] in ("AND", "THEN", "ELSE", "|") or word[0].startswith("["):
            clauses.append([word[0]])
        elif clauses[-1][-1] in ("[", "|") or clauses[-1][-1].endswith(":"):
            clauses[-1][-1] += " " * (clauses[-1][-1] != "[") + word[0]
        else:
            clauses[-1].append(word[0])
    return clauses
