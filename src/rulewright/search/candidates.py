"""The tests that one column offers, read off its histograms of positives and negatives."""

import numpy as np
from numpy.typing import NDArray

from rulewright.search.compiler import helper, inlined
from rulewright.search.cover import (
    ABOVE,
    AT_MOST,
    DIFFERS,
    EQUALS,
    IN_SET,
    IS_MISSING,
    NOT_MISSING,
)
from rulewright.search.rows import Floats

# A candidate is a line of floats. A threshold lies between bins LOW and HIGH; `=` and `!=` have
# their category in LOW; a set has the SIZE best categories.
P, N, TEST, LOW, HIGH, SIZE, WHERE, SCORE = range(8)
FIELDS = 8


@inlined
def allows(operators: int, operator: int) -> bool:
    return (operators >> operator) & 1 == 1


@inlined
def _put(
    found: Floats, at: int, p: float, n: float, test: int, low: int, high: int, size: int
) -> None:
    found[at, P], found[at, N], found[at, TEST] = p, n, test
    found[at, LOW], found[at, HIGH], found[at, SIZE] = low, high, size


@helper
def rank_categories(
    ps: Floats, ns: Floats, p0: float, n0: float, charge: float, order: NDArray[np.int64]
) -> int:
    """Put the categories that are purer than the parent into `order`, best first; count them."""
    size = 0
    for code in range(1, len(ps)):
        order[size] = code
        size += ps[code] * n0 > (ns[code] + charge) * p0
    gap = size
    while gap > 1:  # Shell's sort, as numba's own takes seconds to compile.
        gap = gap // 3 + 1 if gap > 2 else 1
        for i in range(gap, size):
            code, at = order[i], i
            while at >= gap:
                ahead = order[at - gap]
                lead = ps[code] * (ns[ahead] + charge) - ps[ahead] * (ns[code] + charge)
                if lead < 0 or (lead == 0 and code > ahead):
                    break
                order[at] = ahead
                at -= gap
            order[at] = code
    return size


@helper
def list_candidates(
    ps: Floats,
    ns: Floats,
    operators: int,
    p0: float,
    n0: float,
    charge: float,
    room: int,
    only_boundaries: bool,
    order: NDArray[np.int64],
    found: Floats,
) -> int:
    """Write into `found` the tests that raise precision, and return how many there are.

    Each is written and then counted or not, because a branch here would often be mispredicted.
    With `only_boundaries`, thresholds that a neighbour beats in p or n at no cost are left out.
    """
    all_p = all_n = 0.0
    filled = 0
    for code in range(1, len(ps)):
        all_p += ps[code]
        all_n += ns[code]
        filled += ps[code] + ns[code] > 0
    size = 0
    if allows(operators, AT_MOST) or allows(operators, ABOVE):
        keep_all = not only_boundaries or (ns[0] > 0 and not allows(operators, NOT_MISSING))
        p = n = 0.0
        low = 0
        for high in range(1, len(ps)):
            if ps[high] + ns[high] > 0:
                _put(found, size, p, n, AT_MOST, low, high, 1)
                edge = keep_all | ((ps[low] > 0) & (ns[high] > 0))
                size += allows(operators, AT_MOST) & edge & (p * n0 > n * p0)
                _put(found, size, all_p - p, all_n - n, ABOVE, low, high, 1)
                edge = (low > 0) & (keep_all | ((ns[low] > 0) & (ps[high] > 0)))
                size += allows(operators, ABOVE) & edge & ((all_p - p) * n0 > (all_n - n) * p0)
                p += ps[high]
                n += ns[high]
                low = high
    if allows(operators, EQUALS):
        for code in range(1, len(ps)):
            _put(found, size, ps[code], ns[code], EQUALS, code, code, 1)
            size += ps[code] * n0 > ns[code] * p0
    # Where `=` says the same of the rows at hand, it is the plainer test.
    if allows(operators, DIFFERS) and (filled > 2 or not allows(operators, EQUALS)):
        for code in range(1, len(ps)):
            _put(found, size, all_p - ps[code], all_n - ns[code], DIFFERS, code, code, 1)
            size += (ns[code] > 0) & ((all_p - ps[code]) * n0 > (all_n - ns[code]) * p0)
    if allows(operators, IN_SET):
        largest = min(room, filled - 1 - allows(operators, DIFFERS))
        smallest = 1 + allows(operators, EQUALS)
        if largest >= smallest:
            p = n = 0.0
            for i in range(min(largest, rank_categories(ps, ns, p0, n0, charge, order))):
                p += ps[order[i]]
                n += ns[order[i]]
                _put(found, size, p, n, IN_SET, 0, 0, i + 1)
                size += i + 1 >= smallest
    if ps[0] + ns[0] > 0:
        _put(found, size, ps[0], ns[0], IS_MISSING, 0, 0, 1)
        size += allows(operators, IS_MISSING)
        _put(found, size, all_p, all_n, NOT_MISSING, 0, 0, 1)
        size += allows(operators, NOT_MISSING)
    return size
