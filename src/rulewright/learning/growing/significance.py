"""CN2's likelihood-ratio test: do a rule's classes differ from those of all training rows?"""

from math import inf, log

from scipy.special import chdtri

from rulewright.heuristics.stopping import criterion
from rulewright.kernels.core.heuristic import compile_heuristic, score_of
from rulewright.kernels.core.records import Floats, Scorer

ClassCounts = dict[int, float]  # Of the classes that occur.

# The χ² quantile supposes some rows of every class. With more classes than this, no rule has that,
# and a whole class may be too small to reach it.
MOST_CLASSES = 30


class SignificanceTest:
    """Of two classes, or of a rule's own against very many others, it is the criterion
    `significance`. Otherwise its statistic has a term for each class, which no PN space shows."""

    def __init__(self, totals: Floats, alpha: float) -> None:
        self._priors: list[float] = (totals / totals.sum()).tolist()
        n_classes = int((totals > 0).sum())
        self._pools_others = n_classes == 2 or n_classes > MOST_CLASSES
        self._totals, self._total = totals.tolist(), float(totals.sum())
        self._critical = float(chdtri(max(min(n_classes, MOST_CLASSES) - 1, 1), alpha))
        if self._pools_others:
            critical = min(max(self._critical - 1e-9, 0.0), 1e300)
            self._stops = compile_heuristic(
                criterion(f"significance(critical={critical})").indicator
            )

    def passes(self, counts: ClassCounts, head: int) -> bool:
        covered = sum(counts.values())
        if self._pools_others and self._critical > 0:
            p, P = counts.get(head, 0.0), self._totals[head]
            N = self._total - P
            return not score_of(Scorer(self._stops, P, N, 0.0), p, covered - p, 1, P, N)
        pairs = [(count, self._priors[k]) for k, count in counts.items()]
        statistic = 2 * sum(
            count * log(count / (covered * prior)) for count, prior in pairs if count > 0
        )
        return statistic >= self._critical - 1e-9

    def min_p(self, head: int) -> float:
        """The positives that even a pure rule for this class needs in order to pass."""
        prior = self._priors[head]
        return self._critical / (-2 * log(prior)) if prior < 1 else inf
