"""Turning numbers into codes that keep their order."""

from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulewright.kernels.compiling.jit import jit, kernel
from rulewright.kernels.compiling.signatures import Array
from rulewright.kernels.core.records import Flags, FloatMatrix, Floats, Indexes, Ints

# With a spare code between any two levels, this many still fit in 16 bits.
MAX_LEVELS = 31_000
_BLOCK = 256

Values = Annotated[NDArray[np.float64], Array(np.float64, readonly=True)]
WritableCodes = Annotated[NDArray[np.uint16], Array(np.uint16, 2)]
WritableColumn = Annotated[NDArray[np.uint16], Array(np.uint16)]


class Levels(NamedTuple):
    """The distinct values of some numeric columns, in order. Each array has a row a column."""

    values: FloatMatrix
    codes: WritableCodes
    sizes: Ints  # How much of each row of these two is used.
    spare_codes: bool  # A sample gave the levels, so codes are left for the values between them.


@kernel
def find_levels(levels: Levels, max_bins: int) -> tuple[Ints, Ints]:
    """Fill in `levels`, whose `values` hold sorted samples. Return each column's bins and shift.

    Few levels get a bin each. Many get codes that follow their ranks, so that dropping a code's
    last bits gives bins of about equal size, and a frequent value has a bin to itself.
    """
    step = 2 if levels.spare_codes else 1
    n_bins, shifts = np.empty(len(levels.sizes), np.int32), np.empty(len(levels.sizes), np.int32)
    for column in range(len(levels.sizes)):
        values, codes = levels.values[column], levels.codes[column]
        size = total = 0
        while total < len(values) and not np.isnan(values[total]):
            if size == 0 or values[total] != values[size - 1]:
                values[size], codes[size] = values[total], 0
                size += 1
            codes[size - 1] += 1  # A count, until the loop below.
            total += 1
        shift = 0
        while size > max_bins and (total * step) >> shift > max_bins:
            shift += 1
        code = 1 << shift  # Bin 0 is for missing values.
        for i in range(size):
            width = max(step, min(codes[i] * step, 2 << shift)) if shift else step
            codes[i] = code + width // 2
            code += width
        if size == 0:  # The sample had only missing values; others may not be.
            values[0], codes[0], size = 0.0, step, 1
        levels.sizes[column], shifts[column] = size, shift
        n_bins[column] = ((codes[size - 1] + step - 1) >> shift) + 1
    return n_bins, shifts


@kernel
def encode(values: FloatMatrix, levels: Levels, codes: WritableCodes, columns: Indexes) -> Flags:
    """Code each row of `values` into its column of `codes`. Tell which had values off the levels.

    Such a value gets the spare code below the next level's, or without spare codes that level's.
    """
    inexact, found = np.empty(len(values), np.bool_), np.empty(_BLOCK, np.uint64)
    for at in range(len(values)):
        inexact[at], coded = False, codes[columns[at]]
        for start in range(0, values.shape[1], _BLOCK):
            for i in range(_BLOCK):
                found[i] = 0
            block = values[at, start : start + _BLOCK]
            inexact[at] |= _search(block, levels, at, found, coded[start:])
    return inexact


@jit(allocates=False)
def _search(
    block: Floats,
    levels: Levels,
    at: int,
    found: NDArray[np.uint64],
    coded: WritableColumn,
) -> bool:
    """Code a block of values. Return whether any was off the levels."""
    window = int(np.int64(levels.sizes[at]))
    known, known_codes, spare = levels.values[at], levels.codes[at], np.int64(levels.spare_codes)
    # Binary searches run side by side, so that none waits for memory or a branch.
    while window > 1:
        half = np.uint64(window // 2)
        for i in range(len(block)):
            found[i] += half * np.uint64(known[found[i] + half - np.uint64(1)] < block[i])
        window -= window // 2
    missed = False
    for i in range(len(block)):
        value, level = block[i], known[found[i]]
        code = known_codes[found[i]] + spare * (value > level) - spare * (value < level)
        coded[i] = 0 if np.isnan(value) else code
        missed |= (value < level) | (value > level)
    return missed


@kernel
def gather(cells: Values, columns: Indexes, rows: Indexes, out: FloatMatrix) -> None:
    """Copy `cells[column + row]` to `out`, which has a row a column, reading each row once."""
    tiled = len(rows) - len(rows) % 4
    # Written out in fours, as the compiler is told not to unroll loops.
    for i in range(0, tiled, 4):
        a, b, c, d = rows[i], rows[i + 1], rows[i + 2], rows[i + 3]
        for at in range(len(columns)):
            column = columns[at]
            out[at, np.uint64(i)] = cells[np.uint64(column + a)]
            out[at, np.uint64(i + 1)] = cells[np.uint64(column + b)]
            out[at, np.uint64(i + 2)] = cells[np.uint64(column + c)]
            out[at, np.uint64(i + 3)] = cells[np.uint64(column + d)]
    for i in range(tiled, len(rows)):
        for at in range(len(columns)):
            out[at, i] = cells[columns[at] + rows[i]]
