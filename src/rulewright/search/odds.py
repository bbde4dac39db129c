"""The odds that a scorecard gives each row's classes, kept up to date as points are added.

`odds` is one class's line of exp(score), and `totals` the sum of all the classes' lines.
"""

import numpy as np

from rulewright.search.compiler import kernel
from rulewright.search.instructions import lowest_one
from rulewright.search.rows import Floats, Ints, Rows

# Multiples of this add up exactly, so the order of the rows breaks no tie between two tests.
_GRAIN = 2.0**-24


@kernel("f8[::1](f8[::1], f8[::1], i4[::1], f8[::1], i8)")
def residuals(odds: Floats, totals: Floats, labels: Ints, weights: Floats, head: int) -> Floats:
    """Return how far each row's probability of `head` is from the truth, times its weight."""
    found = np.empty(len(labels))
    for row in range(len(labels)):
        miss = abs((labels[row] == head) - odds[row] / totals[row])
        found[row] = weights[row] * (np.rint(miss / _GRAIN) * _GRAIN)
    return found


@kernel("UniTuple(f8, 2)(f8[::1], f8[::1], i4[::1], f8[::1], i8, u8[::1])")
def slope(
    odds: Floats, totals: Floats, labels: Ints, weights: Floats, head: int, rows: Rows
) -> tuple[float, float]:
    """Return how fast the log loss falls as `head` gains score on some rows, and its curvature."""
    fall = curvature = 0.0
    for word in range(len(rows)):
        bits = rows[word]
        while bits:
            row = word * 64 + lowest_one(bits)
            share = min(1.0, odds[row] / totals[row])
            fall += weights[row] * ((labels[row] == head) - share)
            curvature += weights[row] * share * (1 - share)
            bits &= bits - np.uint64(1)
    return fall, curvature


@kernel("void(f8[::1], f8[::1], u8[::1], f8)")
def multiply_odds(odds: Floats, totals: Floats, rows: Rows, factor: float) -> None:
    for word in range(len(rows)):
        bits = rows[word]
        while bits:
            row = word * 64 + lowest_one(bits)
            totals[row] += odds[row] * (factor - 1)
            odds[row] *= factor
            bits &= bits - np.uint64(1)
