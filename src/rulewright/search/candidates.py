"""The tests that one column offers, read off its histograms of positives and negatives."""

import numpy as np
from numpy.typing import NDArray

from rulewright.search.compiler import inlined, lean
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

# A staircase cuts the range of p into steps. Each holds an n that a candidate must stay under to
# be worth scoring, because it would lower precision or because another beats it in both p and n.
STEPS = 64


@inlined
def allows(operators: int, operator: int) -> bool:
    return (operators >> operator) & 1 == 1


@inlined
def _put(
    found: Floats, at: int, p: float, n: float, test: int, low: int, high: int, size: int
) -> None:
    found[at, P], found[at, N], found[at, TEST] = p, n, test
    found[at, LOW], found[at, HIGH], found[at, SIZE] = low, high, size


@inlined
def _promises(stairs: Floats, per_p: float, p: float, n: float) -> bool:
    return bool(n < stairs[min(np.uint64(np.int64(p * per_p)), np.uint64(STEPS))])


@lean
def build_stairs(stairs: Floats, p0: float, n0: float) -> float:
    """Let through whatever may raise precision. Return the number of steps in a unit of p."""
    for step in range(len(stairs)):
        stairs[step] = (step + 1) * (n0 / STEPS) * (1 + 1e-9)
    return STEPS / p0


@inlined
def lower_stairs(stairs: Floats, per_p: float, p: float, n: float) -> None:
    """Shut out the candidates that have less p than this one, and no less n."""
    step = min(int(p * per_p), STEPS) - 1
    while step >= 0 and stairs[step] > n:
        stairs[step] = n
        step -= 1


@lean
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


@lean
def list_candidates(
    ps: Floats,
    ns: Floats,
    operators: int,
    parent: tuple[float, float, bool],
    charge: float,
    room: int,
    only_boundaries: bool,
    stairs: Floats,
    per_p: float,
    order: NDArray[np.int64],
    found: Floats,
) -> int:
    """Write into `found` the tests that stay under the stairs, and return how many there are.

    With `only_boundaries`, thresholds that a neighbour beats in p or n at no cost are left out.
    """
    p0, n0, exact = parent
    all_p, all_n = p0 - ps[0], n0 - ns[0]
    if not exact:  # Summed in the same order as below, so that a pure rule has an n of just 0.
        all_p = all_n = 0.0
        for code in range(1, len(ps)):
            all_p += ps[code]
            all_n += ns[code]
    size = 0
    keep_all = not only_boundaries or (ns[0] > 0 and not allows(operators, NOT_MISSING))
    if allows(operators, AT_MOST) or allows(operators, ABOVE):
        p = n = 0.0
        low = 0
        for high in range(1, len(ps)):
            here_p, here_n = ps[np.uint64(high)], ns[np.uint64(high)]
            filled = here_p + here_n > 0
            # These are rarely true, so that the processor foresees the branches.
            if filled & _promises(stairs, per_p, p, n):
                _put(found, size, p, n, AT_MOST, low, high, 1)
                edge = keep_all | ((ps[low] > 0) & (here_n > 0))
                size += allows(operators, AT_MOST) & edge & (low > 0)
            if filled & _promises(stairs, per_p, all_p - p, all_n - n):
                _put(found, size, all_p - p, all_n - n, ABOVE, low, high, 1)
                edge = keep_all | ((ns[low] > 0) & (here_p > 0))
                size += allows(operators, ABOVE) & edge & (low > 0)
            p += here_p
            n += here_n
            low += (high - low) * filled
    if allows(operators, EQUALS) or allows(operators, DIFFERS) or allows(operators, IN_SET):
        n_filled = 0
        for code in range(1, len(ps)):
            n_filled += ps[code] + ns[code] > 0
            if allows(operators, EQUALS) & _promises(stairs, per_p, ps[code], ns[code]):
                _put(found, size, ps[code], ns[code], EQUALS, code, code, 1)
                size += ps[code] > 0
        # Where `=` says the same of the rows at hand, it is the plainer test.
        if allows(operators, DIFFERS) and (n_filled > 2 or not allows(operators, EQUALS)):
            for code in range(1, len(ps)):
                if _promises(stairs, per_p, all_p - ps[code], all_n - ns[code]):
                    _put(found, size, all_p - ps[code], all_n - ns[code], DIFFERS, code, code, 1)
                    size += (ns[code] > 0) | (keep_all & (ps[code] > 0))
        largest = min(room, n_filled - 1 - allows(operators, DIFFERS))
        smallest = 1 + allows(operators, EQUALS)
        if allows(operators, IN_SET) and largest >= smallest:
            p = n = 0.0
            for i in range(min(largest, rank_categories(ps, ns, p0, n0, charge, order))):
                p += ps[order[i]]
                n += ns[order[i]]
                _put(found, size, p, n, IN_SET, 0, 0, i + 1)
                size += (i + 1 >= smallest) & _promises(stairs, per_p, p, n)
    if ps[0] + ns[0] > 0:
        _put(found, size, ps[0], ns[0], IS_MISSING, 0, 0, 1)
        size += allows(operators, IS_MISSING) & _promises(stairs, per_p, ps[0], ns[0])
        _put(found, size, all_p, all_n, NOT_MISSING, 0, 0, 1)
        size += allows(operators, NOT_MISSING) & _promises(stairs, per_p, all_p, all_n)
    return size
