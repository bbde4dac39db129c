"""Weka's ARFF: the rows, dense or sparse, with their weights."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from rulewright.errors import RulewrightError
from rulewright.tables import source as sources
from rulewright.tables.arff_header import OPENED, QUOTED, read_header, split_values
from rulewright.tables.limits import MAX_CELL_LENGTH
from rulewright.tables.options import counted, quoted
from rulewright.tables.source import Batch, Source, long_cell

_SAMPLE = 100_000
_SPECIAL = re.compile(r"""['"%{}]""")
_SIMPLY_QUOTED = re.compile(r"""(?:(?:'[^',\\]*+'|[^'"%{},]*+),)*+(?:'[^',\\]*+'|[^'"%{},]*+)""")
_SPARSE_VALUE = re.compile(rf"\s*+(\d{{1,9}})\s++({QUOTED}|[^\s,]++)\s*+(?:,|$)", re.ASCII)
_BEFORE_COMMENT = re.compile(rf"(?:{OPENED}|[^%])*+")
_WEIGHT = re.compile(r"\{([^{}'\"]*+)\}$")


class _Row(NamedTuple):
    line: int
    values: list[str]  # Still in their quotes, which tell the text '?' from missing.
    weight: float | None = None


def open_arff(path: Path, codec: str) -> Source:
    with path.open(encoding=codec) as stream:
        attributes, header_lines = read_header(stream)
        sample = stream.readlines(_SAMPLE)
    places = {attribute.name: place for place, attribute in enumerate(attributes)}
    zeros = [attribute.zero for attribute in attributes]

    def batches(names: Sequence[str]) -> Iterator[Batch]:
        with path.open(encoding=codec) as stream:
            numbered = islice(enumerate(stream, 1), header_lines, None)
            rows = (row for line, text in numbered if (row := _parse_row(line, text, zeros)))
            while block := list(islice(rows, max(1, sources.BATCH_CELLS // 4 // len(zeros)))):
                lines, values, weights = zip(*block, strict=True)
                columns = list(zip(*values, strict=True))
                series = {n: attributes[places[n]].read(columns[places[n]], lines) for n in names}
                given = [1.0 if weight is None else weight for weight in weights]
                weighted = weights.count(None) < len(weights)
                yield Batch(
                    pl.DataFrame(series), np.array(lines), np.array(given) if weighted else None
                )

    length = sum(map(len, sample))
    n_rows = len(sample) * (path.stat().st_size // length if length >= _SAMPLE else 1)
    return Source(list(places), batches, n_rows, [], typed=True)


def _parse_row(line: int, text: str, zeros: list[str]) -> _Row | None:
    text = text.strip()
    if len(text) <= MAX_CELL_LENGTH and (
        not _SPECIAL.search(text) or _SIMPLY_QUOTED.fullmatch(text)
    ):
        values = text.split(",")
        if text and len(values) == len(zeros):
            return _Row(line, values)
    before = _BEFORE_COMMENT.match(text)
    text = before[0].rstrip() if before else text
    if not text:
        return None
    text, weight = _split_weight(line, text)
    if text.startswith("{"):
        values = _sparse_values(line, text, zeros)
    else:
        values = split_values(text, line, expected=len(zeros))
    if len(values) != len(zeros):
        raise RulewrightError(
            f"Line {line:,} has {counted(len(values), 'value')}, but the header declares "
            f"{counted(len(zeros), 'attribute')}. Write ? for a missing value, and put quotes "
            "round a value that holds a comma or a space."
        )
    if max(map(len, values)) > MAX_CELL_LENGTH:
        raise long_cell(f"line {line:,}")
    return _Row(line, values, weight)


def _split_weight(line: int, text: str) -> tuple[str, float | None]:
    start = text.rfind("{")
    found = _WEIGHT.match(text, start) if start > 0 else None
    if found is None:
        return text, None
    try:
        weight = float(found[1])
    except ValueError:
        weight = np.nan
    if not 0 <= weight < np.inf:
        raise RulewrightError(
            f"Line {line:,} has the weight {quoted(found[0])}, which is negative or not a number. "
            "Write a weight as {0.5}."
        )
    return text[:start].rstrip().removesuffix(",").rstrip(), weight


def _sparse_values(line: int, text: str, zeros: list[str]) -> list[str]:
    values, seen = zeros.copy(), set()
    inside, position = text[1:-1].strip(), 0
    while (found := _SPARSE_VALUE.match(inside, position)) is not None:
        index = int(found[1])
        if index >= len(values) or index in seen:
            raise RulewrightError(
                f"Line {line:,} has the index {index}. Give each index at most once, "
                f"from 0 to {len(values) - 1}."
            )
        seen.add(index)
        values[index], position = found[2], found.end()
    if position < len(inside) or not text.endswith("}"):
        raise RulewrightError(
            f"Line {line:,} is not a sparse row: cannot read {quoted(text[position + 1 :])}. "
            "Write it as {0 value, 3 value}."
        )
    return values
