"""A table as the search sees it: one small whole number for each cell."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import compress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulewright.kernels.core.binning import MAX_LEVELS, Levels, WritableCodes, encode, find_levels
from rulewright.kernels.core.body import TOP_CODE
from rulewright.kernels.core.level_index import encode_indexed, index_levels
from rulewright.kernels.core.records import Codes, ColumnCodes, FloatMatrix, Floats, Indexes, Ints
from rulewright.learning.binning.row_major import RowMajor
from rulewright.learning.binning.steps import Step, cuts_above, middle_cuts
from rulewright.runtime.errors import RulewrightError
from rulewright.runtime.resources import run_all
from rulewright.tables.convert import LazyValues
from rulewright.tables.table import CODED_KINDS, Labels, Table

# Thresholds are found among single codes, so more bins than this would buy little but time.
MAX_BINS = 64
MAX_EXACT_LEVELS = 60_000  # With a bin's worth of codes for missing values, these fit in 16 bits.
_FEW_ROWS = 4096  # Below this, reading the bins takes longer than counting the rows into them.
_CELLS_A_BLOCK = 1 << 18
_LONG = 100_000  # From so many rows, an index of a column's levels saves more than it costs.
_COLUMNS_A_PASS, _ROWS_A_PASS = 24, 1 << 16
# Levels for more rows than a table has take memory, which a wider table cannot spare.
_MAX_STRETCHED_COLUMNS = 500
_ONE = np.uint16(1)


class ColumnLevels(NamedTuple):
    """The codes of a numeric column."""

    levels: Floats  # Distinct values that occur, in order.
    codes: ColumnCodes  # The code of each level.
    is_float32: bool
    is_stepped: bool  # The levels are then the allowed cuts, each the top of its code.


class BinnedTable(NamedTuple):
    codes: Codes  # Read-only.
    inexact_columns: frozenset[int]  # These had numbers between their levels.


class _NumericBlock(NamedTuple):
    """Columns that are binned in one call."""

    columns: Indexes
    levels: Levels
    is_float32: list[bool]
    is_stepped: bool


@dataclass(frozen=True)
class BinMapper:
    """How a table's values become codes, and codes become bins."""

    n_bins: Ints
    shifts: Ints  # A code's bin is `code >> shift`.
    _categorical: list[int]
    _numeric: list[_NumericBlock]

    @classmethod
    def fit(
        cls,
        table: Table,
        labels: Labels,
        columns: Sequence[int],
        n_jobs: int = 1,
        weights: Floats | None = None,
        steps: Mapping[int, Step] | None = None,
    ) -> "BinMapper":
        """Choose codes for some columns. The others will look as if every value were missing.

        With `weights`, in rows, the codes are those of a table that repeats each row so often.
        A column that has one of the `steps` gets a code for each interval between two multiples.
        """
        stepped = steps or {}
        # Lists, as on a small table each call of NumPy costs more than its work.
        n_bins, shifts = [1] * len(table.columns), [0] * len(table.columns)
        categorical = [j for j in columns if table.columns[j].kind in CODED_KINDS]
        numeric = [j for j in columns if table.columns[j].kind not in CODED_KINDS]
        if categorical:
            for j, size in zip(categorical, _count_category_bins(table, categorical), strict=True):
                n_bins[j] = size
        n_rows = table.n_rows if weights is None else round(weights.sum())
        if table.n_rows <= MAX_LEVELS and len(numeric) > _MAX_STRETCHED_COLUMNS:
            n_rows = table.n_rows
        sample = _sample_rows(labels, weights) if numeric and n_rows > MAX_LEVELS else None
        max_bins = MAX_BINS // 2 if n_rows < _FEW_ROWS else MAX_BINS

        def fit_block(block: list[int]) -> _NumericBlock:
            (values, is_float32), where = _read(table, block, sample), np.array(block, np.int64)
            values.sort()
            if (step := stepped.get(block[0])) is not None:
                values[0] = cuts_above(values[0], step, table.columns[block[0]].kind)
            codes, sizes = np.empty(values.shape, np.uint16), np.empty(len(block), np.int32)
            levels = Levels(values, codes, sizes, spare_codes=sample is not None and step is None)
            counts, own_shifts = find_levels(levels, max_bins)
            for j, size, shift in zip(block, counts.tolist(), own_shifts.tolist(), strict=True):
                n_bins[j], shifts[j] = size, shift
            if step is not None:
                values[0, : sizes[0]] = middle_cuts(values[0, : sizes[0]], step)
            # Kept whole, the sorted samples of a sparse matrix would be the dense matrix.
            if len(blocks) > 1 and 2 * (width := sizes.max()) < values.shape[1]:
                levels = levels._replace(
                    values=values[:, :width].copy(), codes=codes[:, :width].copy()
                )
            return _NumericBlock(where, levels, is_float32, step is not None)

        n_read = table.n_rows if sample is None else len(sample)
        blocks = _blocks([j for j in numeric if j not in stepped], n_read)
        blocks += [[j] for j in numeric if j in stepped]
        fitted = run_all(fit_block, blocks, n_jobs)
        return cls(np.array(n_bins, np.int32), np.array(shifts, np.int32), categorical, fitted)

    def transform(self, table: Table, n_jobs: int = 1) -> BinnedTable:
        """Code a table with the columns of the one fitted, and no other categories than those."""
        codes = np.zeros((len(table.columns), -(-table.n_rows // 64) * 64), np.uint16)

        def code_categories(block: list[int]) -> None:
            # Adding one turns the table's -1 for missing into 0.
            cells = np.array([table.values[j] for j in block], np.uint16)
            cells += _ONE
            is_run = block == [*range(block[0], block[-1] + 1)]  # A slice is set far sooner.
            codes[slice(block[0], block[-1] + 1) if is_run else block, : table.n_rows] = cells

        def code_numbers(block: _NumericBlock) -> list[int]:
            columns = block.columns.tolist()
            values = np.array([table.values[j] for j in columns], np.float64)
            return [*compress(columns, encode(values, block.levels, codes, block.columns).tolist())]

        run_all(code_categories, _blocks(self._categorical, table.n_rows), n_jobs)
        if table.n_rows < _LONG:
            inexact = run_all(code_numbers, self._numeric, n_jobs)
        else:
            columns = list(self._places)
            size = 1  # Columns that are loaded on demand are held one at a time.
            if not isinstance(table.values, LazyValues):
                size = min(_COLUMNS_A_PASS, max(1, -(-len(columns) // n_jobs)))
            groups = [columns[start : start + size] for start in range(0, len(columns), size)]
            inexact = run_all(partial(self._code_long, table, codes), groups, n_jobs)
        codes.flags.writeable = False
        stepped = {block.columns.item(0) for block in self._numeric if block.is_stepped}
        return BinnedTable(codes, frozenset().union(*inexact) - stepped)

    def _code_long(self, table: Table, codes: WritableCodes, columns: list[int]) -> list[int]:
        """Code neighbouring columns side by side, as a matrix held by rows is then read once."""
        indexes, inexact = [], set()
        for j in columns:
            block, at = self._places[j]
            values, level_codes, sizes, spare = block.levels
            indexes.append(
                index_levels(values[at, : sizes[at]], level_codes[at, : sizes[at]], spare)
            )
        for start, parts in _pieces(table, columns):
            for j, index, part in zip(columns, indexes, parts, strict=True):
                if encode_indexed(part, index, codes[j, start:]):
                    inexact.add(j)
        return list(inexact)

    def scale(self, column: int) -> ColumnLevels | None:
        """Return None unless the column is numeric, and was fitted."""
        if column not in self._places:
            return None
        block, at = self._places[column]
        values, codes, sizes, _ = block.levels
        size = sizes.item(at)
        return ColumnLevels(
            values[at, :size], codes[at, :size], block.is_float32[at], block.is_stepped
        )

    def with_levels(self, column: int, levels: Floats) -> "BinMapper":
        """Return a mapper that gives each of these values of a numeric column a code of its own."""
        shift = max((len(levels) - 1) // MAX_BINS, 0).bit_length()
        codes = np.arange(len(levels), dtype=np.uint16) + np.uint16(1 << shift)
        n_bins, shifts = self.n_bins.copy(), self.shifts.copy()
        n_bins[column], shifts[column] = (codes.item(-1) >> shift) + 1, shift
        sizes = np.array([len(levels)], np.int32)
        old, at = self._places[column]
        block = old._replace(
            columns=np.array([column], np.int64),
            levels=Levels(levels.astype(np.float64)[None], codes[None], sizes, spare_codes=False),
            is_float32=[old.is_float32[at]],
        )
        return BinMapper(n_bins, shifts, self._categorical, [*self._numeric, block])

    def n_levels(self) -> Ints:
        """For each column, the distinct numbers that have a code of their own, or else 0."""
        counts = np.zeros(len(self.n_bins), np.int32)
        for block in self._numeric:
            counts[block.columns] = block.levels.sizes
        return counts

    @cached_property
    def _places(self) -> dict[int, tuple[_NumericBlock, int]]:
        return {j: (b, at) for b in self._numeric for at, j in enumerate(b.columns.tolist())}


def _blocks(columns: list[int], n_rows: int) -> list[list[int]]:
    size = max(1, _CELLS_A_BLOCK // n_rows)
    return [columns[start : start + size] for start in range(0, len(columns), size)]


def _read(
    table: Table, columns: list[int], rows: NDArray[np.intp] | None
) -> tuple[FloatMatrix, list[bool]]:
    """Some columns as the rows of a matrix, and for each whether it had 32 bits."""
    if rows is not None and table.n_rows >= _LONG and (matrix := RowMajor.of(table, columns)):
        return matrix.take(rows), [False] * len(columns)
    arrays = [table.values[j] if rows is None else table.values[j][rows] for j in columns]
    return np.array(arrays, np.float64), [array.itemsize == 4 for array in arrays]


def _pieces(table: Table, columns: list[int]) -> Iterator[tuple[int, Iterable[Floats]]]:
    """The first row of each piece of some columns, and its values, which last until the next."""
    if matrix := RowMajor.of(table, columns):
        yield from matrix.pieces(_ROWS_A_PASS)
        return
    arrays = [table.values[j] for j in columns]
    for start in range(0, table.n_rows, _ROWS_A_PASS):
        rows = slice(start, start + _ROWS_A_PASS)
        yield start, [np.require(array[rows], np.float64, ["C", "A"]) for array in arrays]


def _count_category_bins(table: Table, columns: list[int]) -> list[int]:
    sizes = [1 + (len(table.columns[j].categories) or 2) for j in columns]
    if max(sizes) > TOP_CODE:
        widest = table.columns[columns[sizes.index(max(sizes))]]
        raise RulewrightError(
            f"Column {widest.name!r} has {len(widest.categories):,} categories, and the limit is "
            f"{TOP_CODE - 1:,}. Leave it out, or merge its rare categories."
        )
    return sizes


def _sample_rows(labels: Labels, weights: Floats | None) -> NDArray[np.intp]:
    """Pick the rows that set the levels, evenly from the classes so that a rare one is seen."""
    rng = np.random.default_rng(0)
    members = [np.flatnonzero(labels.codes == k) for k in range(len(labels.classes))]
    members = members[: 1 + max(k for k, rows in enumerate(members) if len(rows))]
    sizes = [*map(len, members)] if weights is None else np.bincount(labels.codes, weights).tolist()
    picked: list[NDArray[np.intp]] = []
    left = MAX_LEVELS
    for place, k in enumerate(np.argsort(sizes, kind="stable")):
        size = min(math.ceil(sizes[k]), left // (len(sizes) - place))
        # One from each of `size` equal stretches of the class's rows.
        spots = (np.arange(size) + rng.random(size)) * (sizes[k] / max(size, 1))
        rows = members[k]
        if weights is not None:
            spots = weights[rows].cumsum()[:-1].searchsorted(spots, "right")
        picked.append(rows[spots.astype(np.intp)])
        left -= size
    return np.concatenate(picked)
