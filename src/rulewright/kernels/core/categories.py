"""Columns with many values: which of their categories stand out by more than luck.

Among hundreds of small categories some are pure by chance, and a set of those beats any true test.
"""

import math
from typing import NamedTuple

from rulewright.kernels.compiling.jit import jit
from rulewright.kernels.core.records import Floats

FALSE_DISCOVERY_RATE = 0.25


class CategoryFilter(NamedTuple):
    many_values: int  # These two are those of `SearchConfig`.
    long_sets: bool
    rows_per_p: float  # The rows that were seen for each unit of p, and of n, in a histogram.
    rows_per_n: float


@jit(inline=True)
def _log_likelihood(p: float, n: float) -> float:
    return p * math.log(p / (p + n)) + n * math.log(n / (p + n)) if p > 0 and n > 0 else 0.0


@jit(allocates=False)
def filter_categories(
    evidence: Floats, ps: Floats, ns: Floats, P: float, N: float, settings: CategoryFilter
) -> None:
    """Set each category's `evidence`: above 0 if it is purer than the rest, below if less pure.

    It is 0 unless the category passes the Benjamini-Hochberg procedure. The evidence is a log
    likelihood ratio, and exp(-evidence) stands for the p-value.
    """
    per_p, per_n = settings.rows_per_p, settings.rows_per_n
    pooled, n_filled = _log_likelihood(P * per_p, N * per_n), 0
    for code in range(1, len(ps)):
        p, n, ratio = ps[code], ns[code], 0.0
        if p + n > 0:
            rest = _log_likelihood((P - p) * per_p, (N - n) * per_n)
            ratio = max(_log_likelihood(p * per_p, n * per_n) + rest - pooled, 0.0)
            n_filled += 1
        evidence[code] = ratio if p * N > n * P else -ratio
    for sign in range(-1, 2, 2):
        # Each round raises the bar to suit those that are left, which spares a sort.
        left, before = n_filled, 0
        while left != before and left:
            least = math.log(n_filled / (left * FALSE_DISCOVERY_RATE))
            left, before = 0, left
            for code in range(1, len(ps)):
                if sign * evidence[code] >= least:
                    left += 1
                elif sign * evidence[code] > 0:
                    evidence[code] = 0.0
