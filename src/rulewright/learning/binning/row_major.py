"""Columns that are views of one matrix held by rows, as those of a NumPy array are.

Copying them one by one would fetch each row from memory once for every column.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from rulewright.kernels.core.binning import Values, gather
from rulewright.kernels.core.records import FloatMatrix, Indexes
from rulewright.tables.convert import LazyValues
from rulewright.tables.table import Table

# Columns that lie a power of two apart would push each other out of the cache.
_PADDING = 8


class RowMajor(NamedTuple):
    cells: Values  # The matrix, flat, from the first of the cells to the last.
    columns: Indexes  # Where each starts.
    stride: int
    n_rows: int

    @classmethod
    def of(cls, table: Table, columns: Sequence[int]) -> "RowMajor | None":
        """None unless the columns are such views, of 64-bit floats."""
        if isinstance(table.values, LazyValues) or not columns:
            return None
        first, *others = arrays = [table.values[j] for j in columns]
        if first.base is None or first.strides[0] <= first.itemsize:
            return None
        if any(array.base is not first.base or array.strides != first.strides for array in others):
            return None
        if not all(array.dtype == np.float64 and array.flags.aligned for array in arrays):
            return None
        addresses = np.array([array.ctypes.data for array in arrays], np.uint64)
        starts = (addresses - addresses.min()).astype(np.int64) // first.itemsize
        stride = first.strides[0] // first.itemsize
        size = starts.max() + (table.n_rows - 1) * stride + 1
        cells = as_strided(arrays[starts.argmin()], (size,), (first.itemsize,), writeable=False)
        return cls(cells, starts, stride, table.n_rows)

    def take(self, rows: NDArray[np.intp]) -> FloatMatrix:
        """Some rows, with a row for each column."""
        taken = np.empty((len(self.columns), len(rows)))
        gather(self.cells, self.columns, rows.astype(np.int64, copy=False) * self.stride, taken)
        return taken

    def pieces(self, size: int) -> Iterator[tuple[int, FloatMatrix]]:
        """The first row of each piece, and its columns, which last until the next is made."""
        rows = np.arange(size, dtype=np.int64) * self.stride
        piece = np.empty((len(self.columns), size + _PADDING))
        for start in range(0, self.n_rows, size):
            own = rows[: self.n_rows - start]
            gather(self.cells[start * self.stride :], self.columns, own, piece)
            yield start, piece[:, : len(own)]
