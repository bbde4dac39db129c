"""The scores of a scorecard while it is learned, and Newton's steps on their log loss."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulewright.learners.task import BinnedRule, Examples, Task
from rulewright.search.cover import EMPTY_BODY
from rulewright.search.odds import multiply_odds, residuals, slope
from rulewright.search.rows import Floats, Ints, Rows, unpack

_RIDGE = 1.0  # Added to each curvature, so that a rule on few rows gets few points.
_LONGEST_STEP = 3.0


class Step(NamedTuple):
    """Adds to the log odds of the rule's head, on the rows that the rule covers."""

    rule: BinnedRule
    logit: float


class Goal(NamedTuple):
    """What the scores aim at."""

    targets: Floats  # The probability wanted for each [head, true class].
    labels: Ints
    weights: Floats
    start: Floats  # The odds of each [head, row] before any rule is learned.

    def loss(self, odds: Floats, rows: NDArray[np.intp]) -> float:
        """The log loss of some rows, which have these odds."""
        logs = np.log(odds / odds.sum(axis=0))
        return -float(np.sum(logs * self.targets[:, self.labels[rows]] * self.weights[rows]))


def goal_of(task: Task, logits: Floats | None = None) -> Goal:
    """Aim each row at what each prediction saves over the worst, so the likeliest is cheapest."""
    costs, labels = task.stakes.costs, np.require(task.labels.codes, np.int32, ["C", "W"])
    savings = costs.max(axis=1) - costs.T if len(costs) > 1 else np.ones((1, 1))
    worths = savings.sum(axis=0)
    weights = worths[labels] * (task.weights if len(task.weights) else 1.0)
    if logits is None:
        start = np.broadcast_to(1.0, (len(costs), len(labels)))
    else:
        start = np.exp(np.maximum(logits - logits.max(axis=0), -20.0))
    return Goal(np.ascontiguousarray(savings / worths), labels, weights, start)


class Scores:
    """Scores for all the task's rows, which are fitted to `rows` alone."""

    def __init__(self, task: Task, goal: Goal, rows: Rows) -> None:
        self._goal, self._rows = goal, rows
        self._bases = [BinnedRule(EMPTY_BODY, k, task.rows, 0, 0) for k in range(len(goal.targets))]
        self.weights = goal.weights * unpack(rows, len(goal.labels))
        self.odds = np.array(goal.start, order="C")
        self._totals = self.odds.sum(axis=0)

    def examples(self, head: int, sign: int) -> Examples:
        """For a rule that adds to a class (1) or takes from it (-1). A row weighs its error."""
        weights, short = residuals(*self._state(head))
        positives = self._rows & (short if sign > 0 else ~short)
        # The heuristic that ranks such rules has no use for P and N.
        return Examples(head, positives, self._rows ^ positives, weights, 1.0, 1.0)

    def newton(self, rule: BinnedRule) -> tuple[float, float]:
        """Return the best logit to add for a rule, and about the loss that it would save."""
        fall, curvature = slope(*self._state(rule.head), rule.covers)
        logit = fall / (curvature + _RIDGE)
        return max(-_LONGEST_STEP, min(_LONGEST_STEP, logit)), fall * logit / 2

    def add(self, rule: BinnedRule, logit: float) -> Step:
        multiply_odds(self.odds[rule.head], self._totals, rule.covers, math.exp(logit))
        return Step(rule, logit)

    def add_priors(self) -> list[Step]:
        """Start each class at the log of its share of the rows."""
        targets, labels, _, _ = self._goal
        counts = targets @ np.bincount(labels, self.weights, len(targets)) + 0.5
        return list(map(self.add, self._bases, np.log(counts / counts.max()).tolist()))

    def mend_base(self) -> list[Step]:
        """Move the base points towards their best values."""
        self.odds.sum(axis=0, out=self._totals)  # Rounding errors would otherwise pile up.
        return [self.add(rule, self.newton(rule)[0]) for rule in self._bases]

    def refit(self, steps: list[Step]) -> list[Step]:
        """Move each step in turn towards its best size, given all the others."""
        refitted = []
        for rule, logit in steps:
            fall, curvature = slope(*self._state(rule.head), rule.covers)
            pull = _RIDGE * logit if len(rule.body) else 0.0
            change = max(-1.0, min(1.0, (fall - pull) / (curvature + _RIDGE)))
            self.add(rule, change)
            refitted.append(Step(rule, logit + change))
        return refitted

    def _state(self, head: int) -> tuple[Floats, Floats, Floats, Ints, Floats]:
        targets, labels, _, _ = self._goal
        return self.odds[head], self._totals, targets[head], labels, self.weights
