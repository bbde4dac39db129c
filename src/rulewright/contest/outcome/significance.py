"""The statistics of paired differences: over the folds of one data set, and over data sets."""

import math
from collections.abc import Iterable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import stats

from rulewright.scoring.splits import Split
from rulewright.selection.information import Floats

ALPHA = 0.05
_DIGITS = 12  # Errors that are equal on paper must tie, however their sums were rounded.
_MOST_TIMES_THE_FOLDS = 50  # The interval is then within 1% of its floor, for five folds.


class Difference(NamedTuple):
    """A difference in error. The interval is None where there is too little to give one."""

    difference: float
    interval: tuple[float, float] | None
    p_value: float


class Posterior(NamedTuple):
    """The chances that a difference is above, within and below ± the equivalence.

    The losses are those of acting as if it were positive. Two folds give them no finite mean.
    """

    above: float
    within: float
    below: float
    expected_loss: float | None
    loss_if_wrong: float | None


class Need(NamedTuple):
    """What would settle a test, if the mean and the spread of the differences stay as they are."""

    times_the_folds: int | None  # None if no number of repeats would.
    times_the_rows: float


class _Sample(NamedTuple):
    n: int
    mean: float
    spread: float
    overlap: float  # Test rows for each training row: Nadeau and Bengio's correction.

    @property
    def standard_error(self) -> float:
        return self.spread * math.sqrt(1 / self.n + self.overlap)

    def margin(self, alpha: float) -> float:
        return float(stats.t.isf(alpha / 2, self.n - 1) * self.standard_error)


def _sample(differences: Floats, splits: Sequence[Split], row: float | None) -> _Sample:
    """Folds can agree by chance, which is no ground for certainty: they might differ by a row.

    `row` is how far one row can move the measure, and stands in for a spread of zero. Without it,
    the measure is a plain share of the rows, and its spread is taken as at least one of them.
    """
    n, mean = len(differences), round(float(differences.mean()), _DIGITS) + 0.0
    n_train, n_test = np.mean([(len(train), len(test)) for train, test in splits], axis=0).tolist()
    spread = round(float(differences.std(ddof=1)), _DIGITS) if n > 1 else 0.0
    spread = max(spread, 1 / n_test) if row is None else spread or row
    return _Sample(n, mean, spread, n_test / n_train)


def corrected_t(
    differences: Floats, splits: Sequence[Split], alpha: float = ALPHA, row: float | None = None
) -> Difference:
    """Nadeau and Bengio's paired test, which allows for the rows that training folds share."""
    sample = _sample(differences, splits, row)
    if sample.n < 2:
        return Difference(sample.mean, None, 1.0)
    mean, margin = sample.mean, sample.margin(alpha)
    p_value = float(2 * stats.t.sf(abs(mean) / sample.standard_error, sample.n - 1))
    return Difference(mean, (mean - margin, mean + margin), p_value)


def posterior(
    differences: Floats, splits: Sequence[Split], equivalence: float, row: float | None = None
) -> Posterior | None:
    """Corani and Benavoli's Bayesian correlated t test. One fold gives none."""
    sample = _sample(differences, splits, row)
    if sample.n < 2:
        return None
    freedom, scale = sample.n - 1, sample.standard_error
    above, below = stats.t.sf(
        [(equivalence - sample.mean) / scale, (equivalence + sample.mean) / scale], freedom
    ).tolist()
    within = max(0.0, 1 - above - below) if equivalence else 0.0
    if freedom < 2:
        return Posterior(above, within, below, None, None)
    z = sample.mean / scale
    if not (wrong := float(stats.t.sf(z, freedom))):
        return Posterior(above, within, below, 0.0, None)
    # The mean of Student's t beyond z.
    beyond = (freedom + z * z) / (freedom - 1) * float(stats.t.pdf(z, freedom)) / wrong
    if_wrong = scale * max(0.0, beyond - z)
    return Posterior(above, within, below, wrong * if_wrong, if_wrong)


def need(
    differences: Floats,
    splits: Sequence[Split],
    equivalence: float,
    alpha: float,
    row: float | None = None,
) -> Need:
    """Repeats shrink only the 1/n of the corrected variance. More rows shrink all of it."""
    sample = _sample(differences, splits, row)
    # The widest margin that leaves out zero, or else stays within the equivalence.
    enough = max(abs(sample.mean), equivalence - abs(sample.mean))
    more = (
        times
        for times in range(2, _MOST_TIMES_THE_FOLDS + 1)
        if sample._replace(n=times * sample.n).margin(alpha) < enough
    )
    possible = sample._replace(n=_MOST_TIMES_THE_FOLDS * sample.n).margin(alpha) < enough
    rows = (sample.margin(alpha) / enough) ** 2 if enough else math.inf
    return Need(next(more) if possible else None, rows)


def signed_ranks(differences: Floats, alpha: float = ALPHA) -> Difference:
    """Wilcoxon's test, with Hodges and Lehmann's estimate and interval."""
    differences = differences.round(_DIGITS)
    if not (n := len(differences)):
        return Difference(0.0, None, 1.0)
    averages = np.sort(((differences[:, None] + differences) / 2)[np.triu_indices(n)])
    median = float(np.median(averages)) + 0.0
    # Exact with ties too, for which SciPy takes seconds. Zeros are ranked, but take no side.
    ranks = (2 * stats.rankdata(np.abs(differences))).astype(int)
    smaller = min(ranks[differences > 0].sum(), ranks[differences < 0].sum())
    p_value = float(min(1.0, 2 * _chances_up_to(ranks[differences != 0])[smaller]))
    outside = int(np.count_nonzero(_chances_up_to(range(1, n + 1)) < alpha / 2))
    if not outside:
        return Difference(median, None, p_value)
    low, high = float(averages[outside - 1]) + 0.0, float(averages[-outside]) + 0.0
    # The interval assumes no ties. With ties, the exact test says on which side zero lies.
    if p_value >= alpha:
        low, high = min(low, 0.0), max(high, 0.0)
    elif leaning(differences) > 0:
        low = max(low, 0.0)
    else:
        high = min(high, 0.0)
    return Difference(median, (low, high), p_value)


def leaning(differences: Floats) -> int:
    """+1 or −1 for the side that signed ranks favour, or 0. The estimate never opposes it."""
    differences = differences.round(_DIGITS)
    sums = (differences[:, None] + differences)[np.triu_indices(len(differences))]
    return int(np.sign(np.sign(sums).sum() or np.median(sums))) if len(sums) else 0


def signs(differences: Floats) -> tuple[int, int]:
    """How many are positive, and how many negative."""
    differences = differences.round(_DIGITS)
    return int((differences > 0).sum()), int((differences < 0).sum())


def _chances_up_to(ranks: Iterable[int]) -> Floats:
    """The chance that the positive ranks sum to at most 0, 1, 2…, if each sign is tossed."""
    ranks = list(ranks)
    chances = np.zeros(sum(ranks) + 1)
    chances[0] = 1.0
    for rank in ranks:
        chances[rank:] = chances[rank:] + chances[:-rank]
        chances /= 2
    return chances.cumsum()


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's adjusted p-values, in the order given."""
    return [min(1.0, adjusted) for adjusted in _step_down(p_values)]


def _step_down(p_values: Sequence[float]) -> list[float]:
    order = np.argsort(p_values, kind="stable")
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.sort(p_values) * np.arange(len(order), 0, -1))
    return [float(value) for value in adjusted]


def holm_signed_ranks(family: Sequence[Floats]) -> list[Difference]:
    """Signed ranks with Holm's correction.

    Each interval's level is divided by the factor that its p-value grew by, so that the two agree.
    """
    raw = [signed_ranks(differences).p_value for differences in family]
    return [
        signed_ranks(differences, ALPHA * before / after)._replace(p_value=min(1.0, after))
        for differences, before, after in zip(family, raw, _step_down(raw), strict=True)
    ]


def fewest_datasets(n_tests: int) -> int:
    """With fewer, no signed-rank test of a family can be significant."""
    return math.floor(math.log2(2 * n_tests / ALPHA)) + 1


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
    spread = math.sqrt(n_contestants * (n_contestants + 1) / (12 * n_datasets))
    return _studentized_range(n_contestants) * spread


@cache
def _studentized_range(n_contestants: int) -> float:
    return float(stats.studentized_range.isf(ALPHA, n_contestants, np.inf))
