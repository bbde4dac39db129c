"""The description length of one class's rules, as RIPPER counts it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulewright.kernels.compiling.jit import jit
from rulewright.kernels.core.records import Flags

# For each rule: its p and n among the rows that reach it, and its length.
TALLY = np.dtype([("p", np.float64), ("n", np.float64), ("n_conditions", np.float64)], align=True)
Tallies = NDArray[np.void]


class MdlParams(NamedTuple):
    n_tests: float  # Those that the columns allow.
    P: float
    N: float
    fp_share: float  # The share of the mistakes expected to be false positives.


@jit
def _subset_bits(total: float, chosen: float, chance: float) -> float:
    """The bits that name `chosen` things out of `total`, when each is expected with `chance`."""
    chance = min(max(chance, 1e-12), 1 - 1e-12)
    return float(-chosen * np.log2(chance) - (total - chosen) * np.log2(1 - chance))


@jit
def rule_bits(mdl: MdlParams, size: float) -> float:
    tests = max(mdl.n_tests, size)
    length = np.log2(size) + (2 * np.log2(np.log2(size)) if size > 1 else 0.0)
    # Halved, because many tests say nearly the same.
    return float(length + _subset_bits(tests, size, size / tests)) / 2


@jit
def _mistake_bits(mdl: MdlParams, p: float, n: float) -> float:
    covered, uncovered, fp, fn = p + n, mdl.P + mdl.N - p - n, n, mdl.P - p
    if covered > uncovered:
        fp_rate = mdl.fp_share * (fp + fn) / covered
        fn_rate = fn / uncovered if uncovered > 0 else 0.0
    else:
        fp_rate = fp / covered if covered > 0 else 0.0
        fn_rate = (1 - mdl.fp_share) * (fp + fn) / uncovered
    rows = float(np.log2(mdl.P + mdl.N + 1))
    return rows + _subset_bits(covered, fp, fp_rate) + _subset_bits(uncovered, fn, fn_rate)


@jit
def surplus_bits(mdl: MdlParams, tallies: Tallies) -> float:
    """How far the description length is above the least that it had as the rules were added."""
    p = n = bits = 0.0
    length = least = _mistake_bits(mdl, p, n)
    for at in range(len(tallies)):
        p, n = p + tallies[at]["p"], n + tallies[at]["n"]
        bits += rule_bits(mdl, tallies[at]["n_conditions"])
        length = bits + _mistake_bits(mdl, p, n)
        least = min(least, length)
    return length - least


@jit
def delete_by_mdl(
    mdl: MdlParams, tallies: Tallies, first: int, end: int, step: int
) -> tuple[float, Flags]:
    """Delete, in turn, each rule of a range that saves no bits or is wrong half the time.

    Return the bits of the mistakes and of the range's other rules, and which rules went.
    """
    p = n = bits = 0.0
    deleted = np.empty(len(tallies), np.bool_)
    for at in range(len(tallies)):
        p, n, deleted[at] = p + tallies[at]["p"], n + tallies[at]["n"], False
    mistakes = _mistake_bits(mdl, p, n)
    for at in range(first, end, step):
        own_p, own_n = tallies[at]["p"], tallies[at]["n"]
        own_bits = rule_bits(mdl, tallies[at]["n_conditions"])
        without = _mistake_bits(mdl, p - own_p, n - own_n)
        if own_p > own_n and mistakes + own_bits < without:
            bits += own_bits
        else:
            p, n, mistakes, deleted[at] = p - own_p, n - own_n, without, True
    return bits + mistakes, deleted
