"""Relief's kernel: each row's nearest rows of every class, and how they differ from it.

Numbers are scaled to [0, 1], categories are their codes, and a missing value is NaN. A float32
pass over a tile of rows rules nearly all of them out. The rest get an exact distance, summed in
column order, so the neighbours are those that a plain float64 loop finds, ties included.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulewright.search.compiler import helper, inlined, kernel

Array = NDArray[Any]

NUMERIC = -1.0  # The `gap` of a numeric column. A nominal one's is the diff of a missing value.
_TILE = 512  # Four columns of a tile, and the distances to it from a block, fit the first cache.
_BLOCK = 8
_ROUNDING = 2.0**-22  # Four times the relative error of one float32 operation.


@inlined
def _diff(a: float, b: float, gap: float, one: float) -> float:
    """Weka's difference between two values. `one` is 1 in the precision to work in."""
    if a == a and b == b:
        return min(abs(a - b), one)
    if gap >= 0:
        return gap
    known = a if a == a else b
    return max(known, one - known) if known == known else one


@helper
def _add_four_plain(distances: Array, row: Array, rough: Array, first: int, start: int) -> None:
    stop = start + len(distances)
    a, b, c, d = row[first], row[first + 1], row[first + 2], row[first + 3]
    to_a, to_b = rough[first, start:stop], rough[first + 1, start:stop]
    to_c, to_d = rough[first + 2, start:stop], rough[first + 3, start:stop]
    for j in range(len(distances)):
        distances[j] += (abs(a - to_a[j]) + abs(b - to_b[j])) + (
            abs(c - to_c[j]) + abs(d - to_d[j])
        )


@helper
def _add_any(distances: Array, value: float, others: Array, gap: float, squared: bool) -> None:
    for j in range(len(distances)):
        diff = _diff(value, others[j], gap, np.float32(1))
        distances[j] += diff * diff if squared else diff


@helper
def _rough_distances(
    out: Array, block: Array, rough: Array, gaps: Array, n_plain: int, start: int, squared: bool
) -> None:
    """Fill `out` with the float32 distances from each row of `block` to the tile at `start`."""
    size = min(_TILE, rough.shape[1] - start)
    in_fours = 0 if squared else n_plain - n_plain % 4
    out[:] = 0
    for first in range(0, in_fours, 4):
        for q in range(len(block)):
            _add_four_plain(out[q, :size], block[q], rough, first, start)
    for column in range(in_fours, len(rough)):
        others = rough[column, start : start + size]
        for q in range(len(block)):
            _add_any(out[q, :size], block[q, column], others, gaps[column], squared)


@helper
def _distance(x: Array, z: Array, gaps: Array, squared: bool) -> float:
    total = 0.0
    for column in range(len(x)):
        diff = _diff(x[column], z[column], gaps[column], 1.0)
        total += diff * diff if squared else diff
    return total


@helper
def _offer(rows: Array, distances: Array, row: int, distance: float) -> float:
    """Let a row evict the first of the farthest held, if it is nearer. Return the new farthest."""
    slot = np.argmax(distances)
    if distance < distances[slot]:
        rows[slot], distances[slot] = row, distance
    return distances.max()  # type: ignore[no-any-return]


@helper
def _add_diffs(
    weights: Array, exact: Array, gaps: Array, row: int, near: Array, factor: float, squared: bool
) -> None:
    """Add `factor` times the mean diff between a row and those of its neighbours that exist."""
    found = np.count_nonzero(near >= 0)
    for other in near[:found]:
        for column in range(len(weights)):
            diff = _diff(exact[row, column], exact[other, column], gaps[column], 1.0)
            weights[column] += factor / found * (diff * diff if squared else diff)


@kernel(
    "float64[::1](float64[:, ::1], float64[::1], float32[:, ::1], float32[::1], int64,"
    " int32[::1], float64[::1], int64[::1], int64, boolean)"
)
def relief_weights(
    exact: Array,
    gaps: Array,
    rough: Array,
    rough_gaps: Array,
    n_plain: int,
    classes: Array,
    priors: Array,
    sample: Array,
    k: int,
    squared: bool,
) -> Array:
    """Sum, over the sampled rows, each column's diff to the nearest misses less that to the hits.

    `exact` is rows × columns. `rough` is its transpose in float32, with the `n_plain` columns that
    are numeric and complete moved to the front.
    """
    n_rows, n_columns = exact.shape
    weights = np.zeros(n_columns)
    tile = np.empty((_BLOCK, _TILE), np.float32)
    slack = _ROUNDING * (n_columns + 2)
    for first in range(0, len(sample), _BLOCK):
        rows = sample[first : first + _BLOCK]
        block = np.empty((len(rows), n_columns), np.float32)
        for q in range(len(rows)):
            for column in range(n_columns):
                block[q, column] = rough[column, rows[q]]
        near = np.full((len(rows), len(priors), k), -1, np.int64)
        held = np.full((len(rows), len(priors), k), np.inf)
        # A row whose rough distance reaches its class's limit cannot be nearer than those held.
        limits = np.full((len(rows), len(priors)), np.inf)
        for start in range(0, n_rows, _TILE):
            _rough_distances(tile, block, rough, rough_gaps, n_plain, start, squared)
            tile_classes = classes[start : start + _TILE]
            for q in range(len(rows)):
                for j in range(len(tile_classes)):
                    c = np.uint32(tile_classes[j])  # Unsigned, so that indexing needs no check.
                    if tile[q, j] < limits[q, c] and start + j != rows[q]:
                        distance = _distance(exact[rows[q]], exact[start + j], gaps, squared)
                        farthest = _offer(near[q, c], held[q, c], start + j, distance)
                        limits[q, c] = farthest + slack * (farthest + 1) if farthest > 0 else 0.0
        for q in range(len(rows)):
            own = classes[rows[q]]
            for other in range(len(priors)):
                factor = -1.0 if other == own else priors[other] / (1 - priors[own])
                _add_diffs(weights, exact, gaps, rows[q], near[q, other], factor, squared)
    return weights
