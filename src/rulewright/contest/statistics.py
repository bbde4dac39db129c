"""The tests behind a verdict: over the folds of one data set, and over many data sets."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from rulewright.contest.folds import Split

Floats = NDArray[np.float64]

ALPHA = 0.05
_DIGITS = 12  # Errors that are equal on paper must tie, however their sums were rounded.


class Estimate(NamedTuple):
    """A difference in error. The interval is None where there is too little to give one."""

    difference: float
    interval: tuple[float, float] | None
    p_value: float


def corrected_t(differences: Floats, splits: Sequence[Split], alpha: float = ALPHA) -> Estimate:
    """Nadeau and Bengio's paired test, which allows for the rows that training folds share."""
    n, mean = len(differences), round(float(differences.mean()), _DIGITS)
    if n < 2:
        return Estimate(mean, None, 1.0)
    n_train, n_test = np.mean([(len(train), len(test)) for train, test in splits], axis=0)
    spread = round(float(differences.std(ddof=1)), _DIGITS)
    if not spread and not mean:
        return Estimate(0.0, (0.0, 0.0), 1.0)
    # A few folds can differ by the same count by chance, which is no ground for certainty.
    standard_error = (spread or 1 / n_test) * math.sqrt(1 / n + n_test / n_train)
    margin = float(stats.t.isf(alpha / 2, n - 1) * standard_error)
    p_value = float(2 * stats.t.sf(abs(mean) / standard_error, n - 1))
    return Estimate(mean, (mean - margin, mean + margin), p_value)


def signed_ranks(differences: Floats) -> Estimate:
    """Wilcoxon's test, with Hodges and Lehmann's estimate and interval."""
    differences = differences.round(_DIGITS)
    n = len(differences)
    averages = np.sort(((differences[:, None] + differences) / 2)[np.triu_indices(n)])
    outside = int(np.count_nonzero(_chances_up_to(range(1, n + 1)) <= ALPHA / 2))
    interval = (float(averages[outside - 1]), float(averages[-outside])) if outside else None
    # Exact with ties too, for which SciPy takes seconds. Zeros are ranked, but take no side.
    ranks = (2 * stats.rankdata(np.abs(differences))).astype(int)
    smaller = min(ranks[differences > 0].sum(), ranks[differences < 0].sum())
    p_value = min(1.0, 2 * _chances_up_to(ranks[differences != 0])[smaller])
    return Estimate(float(np.median(averages)), interval, float(p_value))


def _chances_up_to(ranks: Iterable[int]) -> Floats:
    """The chance that the positive ranks sum to at most 0, 1, 2…, if each sign is tossed."""
    chances = np.ones(1)
    for rank in ranks:
        chances = (np.pad(chances, (0, rank)) + np.pad(chances, (rank, 0))) / 2
    return chances.cumsum()


def mean_ranks(errors: Floats) -> Floats:
    """`errors` has a row for each data set. The lowest in a row has rank 1."""
    return np.asarray(stats.rankdata(errors.round(_DIGITS), axis=1).mean(axis=0))


def friedman(errors: Floats) -> float:
    """The p-value of there being no difference among three or more columns."""
    errors = errors.round(_DIGITS)
    if (errors == errors[:, :1]).all():
        return 1.0
    return float(stats.friedmanchisquare(*errors.T).pvalue)


def critical_difference(n_contestants: int, n_datasets: int) -> float:
    """Nemenyi's: two mean ranks that are further apart than this differ."""
    q = stats.studentized_range.isf(ALPHA, n_contestants, np.inf) / math.sqrt(2)
    return float(q * math.sqrt(n_contestants * (n_contestants + 1) / (6 * n_datasets)))
