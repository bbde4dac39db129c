"""Plain text for a terminal, in which users' text stays text."""

from collections.abc import Iterable, Sequence


def printable(text: str) -> str:
    """Spell out control characters, which a terminal would otherwise obey."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def text_table(header: Sequence[str], rows: Iterable[Sequence[object]], align: str = "") -> str:
    """Lay out rows under a header. `align` has an l or r for each column, and defaults to lrr…"""
    from rich.cells import cell_len

    lines = [[printable(str(cell)) for cell in row] for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    sides = (align or "l").ljust(len(header), "r")

    def pad(cell: str, width: int, side: str) -> str:
        gap = " " * (width - cell_len(cell))
        return cell + gap if side == "l" else gap + cell

    return "\n".join("  ".join(map(pad, line, widths, sides)).rstrip() for line in lines)
