"""Who won, on one data set and over many, in a word and in a sentence."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from rulewright.contest import statistics
from rulewright.contest.folds import Split
from rulewright.contest.statistics import ALPHA, Estimate, Floats

EQUAL, UNDECIDED = "practically equal", "undecided"
IN_PERCENT = ("error", "balanced error")


@dataclass(frozen=True)
class Pair:
    """`difference` is how much more `behind` errs than `ahead`."""

    ahead: str
    behind: str
    difference: float
    interval: tuple[float, float] | None
    p_value: float
    verdict: str


@dataclass(frozen=True)
class Verdict:
    verdict: str  # The winner's name, "practically equal" or "undecided".
    winner: str | None
    sentence: str
    pairs: list[Pair]


@dataclass(frozen=True)
class Overall(Verdict):
    mean_errors: dict[str, float]
    mean_ranks: dict[str, float]
    critical_difference: float
    friedman_p_value: float | None


@dataclass(frozen=True)
class Judge:
    measure: str
    equivalence: float
    sides: Sequence[str]  # Those who can win. The others are controls.

    def over_folds(self, errors: Mapping[str, Floats], splits: Sequence[Split]) -> Verdict:
        order = sorted(errors, key=lambda name: errors[name].mean())
        # Bonferroni's correction, or some contestant among many would win by chance.
        pairs, n_tests = [], math.comb(len(self.sides), 2)
        for ahead, behind in combinations(order, 2):
            found = statistics.corrected_t(errors[behind] - errors[ahead], splits, ALPHA / n_tests)
            found = found._replace(p_value=min(1.0, found.p_value * n_tests))
            pairs.append(self._pair(ahead, behind, found, found.p_value < ALPHA))
        verdict, closest = self._decide(order, pairs)
        cure = (
            "more folds or repeats may settle it" if closest.interval else "one fold gives no test"
        )
        sentence = self._sentence(verdict, closest, self._evidence(closest), cure)
        return Verdict(verdict, verdict if verdict in errors else None, sentence, pairs)

    def over_datasets(self, errors: Mapping[str, Floats]) -> Overall:
        matrix = np.column_stack(list(errors.values()))
        n_datasets, n_contestants = matrix.shape
        ranks = dict(zip(errors, statistics.mean_ranks(matrix).tolist(), strict=True))
        gap = statistics.critical_difference(n_contestants, n_datasets)
        friedman = statistics.friedman(matrix) if n_contestants > 2 else None
        by_ranks = friedman is not None and len(self.sides) > 2
        order, pairs = sorted(errors, key=ranks.__getitem__), []
        for ahead, behind in combinations(order, 2):
            found = statistics.signed_ranks(errors[behind] - errors[ahead])
            if by_ranks:
                differs = (friedman or 0.0) < ALPHA and ranks[behind] - ranks[ahead] > gap
            else:
                differs = found.p_value < ALPHA
                if found.difference < 0:  # Many small wins can lose to a few large ones.
                    ahead, behind = behind, ahead
                    found = statistics.signed_ranks(errors[behind] - errors[ahead])
            pairs.append(self._pair(ahead, behind, found, differs))
        verdict, closest = self._decide(order, pairs)
        if by_ranks:
            evidence = (
                f"over {n_datasets} data sets, {closest.ahead} has a mean rank of "
                f"{ranks[closest.ahead]:.2f} against {ranks[closest.behind]:.2f} for "
                f"{closest.behind} (critical difference {gap:.2f}, "
                f"Friedman's {_p(friedman or 0.0)})"
            )
        else:
            evidence = f"by signed ranks over {n_datasets} data sets, {self._evidence(closest)}"
        cure = "more data sets may settle it" if closest.interval else "it takes more data sets"
        return Overall(
            verdict,
            verdict if verdict in errors else None,
            self._sentence(verdict, closest, evidence, cure),
            pairs,
            {name: float(errors[name].mean()) for name in errors},
            ranks,
            gap,
            friedman,
        )

    def _pair(self, ahead: str, behind: str, found: Estimate, differs: bool) -> Pair:
        """A difference that is sure but too small to matter is no win."""
        negligible = found.interval and max(map(abs, found.interval)) <= self.equivalence
        return Pair(ahead, behind, *found, EQUAL if negligible else ahead if differs else UNDECIDED)

    def _decide(self, order: list[str], pairs: list[Pair]) -> tuple[str, Pair]:
        """The leader wins only by beating every rival. Its least settled pair is the verdict."""
        leader = next(name for name in order if name in self.sides)
        own = [
            pair
            for pair in pairs
            if leader in (pair.ahead, pair.behind) and {pair.ahead, pair.behind} <= {*self.sides}
        ]
        closest = min(own, key=lambda pair: (pair.verdict != UNDECIDED, pair.verdict != EQUAL))
        return closest.verdict, closest

    def _sentence(self, verdict: str, closest: Pair, evidence: str, cure: str) -> str:
        if verdict == UNDECIDED:
            return f"Undecided: {evidence}; {cure}."
        if verdict == EQUAL:
            return f"Practically equal, to within {self._amount(self.equivalence)}: {evidence}."
        rivals = " against every rival" if len(self.sides) > 2 else ""
        return f"{closest.ahead} wins at equal time{rivals}: {evidence}."

    def _evidence(self, pair: Pair) -> str:
        text = (
            f"{pair.ahead} has {self._amount(pair.difference)} less {self._noun} than {pair.behind}"
        )
        if not pair.difference:
            text = f"{pair.ahead} and {pair.behind} have the same {self._noun}"
        if pair.interval is None:
            return text
        low, high = (difference_text(end, self.measure) for end in pair.interval)
        return f"{text} ({1 - ALPHA:.0%} interval {low} to {high}, {_p(pair.p_value)})"

    @property
    def _noun(self) -> str:
        return "loss" if self.measure.startswith("1 − ") else self.measure

    def _amount(self, difference: float) -> str:
        return difference_text(difference, self.measure) + " points" * (self.measure in IN_PERCENT)


def difference_text(difference: float, measure: str) -> str:
    return f"{100 * difference:z.1f}" if measure in IN_PERCENT else f"{difference:z.3g}"


def _p(p_value: float) -> str:
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:.2g}"
