"""RIPPER's description length: the bits of some rules, and of the mistakes that they make."""

import numpy as np
from numpy.typing import NDArray

from rulewright.search.compiler import helper
from rulewright.search.rows import Floats

# The tests on offer; P and N; and the share of the mistakes expected to be false positives.
Coding = tuple[float, float, float, float]
CODING = "UniTuple(f8, 4)"

# Tallies have a line for each rule: p and n among the rows that reach it, and its number of tests.
TALLY_P, TALLY_N, TALLY_SIZE = range(3)


@helper
def subset_bits(total: float, chosen: float, chance: float) -> float:
    """The bits that name `chosen` things out of `total`, when each is expected with `chance`."""
    chance = min(max(chance, 1e-12), 1 - 1e-12)
    return float(-chosen * np.log2(chance) - (total - chosen) * np.log2(1 - chance))


@helper
def rule_bits(coding: Coding, size: float) -> float:
    tests = max(coding[0], size)
    length = np.log2(size) + (2 * np.log2(np.log2(size)) if size > 1 else 0.0)
    # Halved, because many tests say nearly the same.
    return float(length + subset_bits(tests, size, size / tests)) / 2


@helper
def mistake_bits(coding: Coding, p: float, n: float) -> float:
    _, P, N, fp_share = coding
    covered, uncovered, fp, fn = p + n, P + N - p - n, n, P - p
    if covered > uncovered:
        fp_rate = fp_share * (fp + fn) / covered
        fn_rate = fn / uncovered if uncovered > 0 else 0.0
    else:
        fp_rate = fp / covered if covered > 0 else 0.0
        fn_rate = (1 - fp_share) * (fp + fn) / uncovered
    rows = float(np.log2(P + N + 1))
    return rows + subset_bits(covered, fp, fp_rate) + subset_bits(uncovered, fn, fn_rate)


@helper
def surplus_bits(coding: Coding, tallies: Floats) -> float:
    """How far the description length is above the least that it had as the rules were added."""
    p = n = bits = 0.0
    length = least = mistake_bits(coding, p, n)
    for i in range(len(tallies)):
        p, n = p + tallies[i, TALLY_P], n + tallies[i, TALLY_N]
        bits += rule_bits(coding, tallies[i, TALLY_SIZE])
        length = bits + mistake_bits(coding, p, n)
        least = min(least, length)
    return length - least


@helper
def strike_out(
    coding: Coding, tallies: Floats, first: int, end: int, step: int
) -> tuple[float, NDArray[np.bool_]]:
    """Strike out, in turn, each rule of a range that saves no bits or is wrong half the time.

    Return the bits of the mistakes and of the range's other rules, and which rules went.
    """
    p = n = bits = 0.0
    for i in range(len(tallies)):
        p, n = p + tallies[i, TALLY_P], n + tallies[i, TALLY_N]
    mistakes, struck = mistake_bits(coding, p, n), np.zeros(len(tallies), np.bool_)
    for i in range(first, end, step):
        own_p, own_n = tallies[i, TALLY_P], tallies[i, TALLY_N]
        price = rule_bits(coding, tallies[i, TALLY_SIZE])
        without = mistake_bits(coding, p - own_p, n - own_n)
        if own_p > own_n and mistakes + price < without:
            bits += price
        else:
            p, n, mistakes, struck[i] = p - own_p, n - own_n, without, True
    return bits + mistakes, struck
