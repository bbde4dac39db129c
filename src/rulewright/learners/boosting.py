"""Weighted covering: a covered row is not removed, but weighs less as its score comes right.

This is Newton boosting of the log loss, with one rule for each step.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from rulewright.learners.finding import Finder
from rulewright.learners.task import BinnedRule, Examples, Task
from rulewright.search.cover import EMPTY_BODY
from rulewright.search.odds import multiply_odds, residuals, slope
from rulewright.search.rows import Floats, Rows, unpack

RIDGE = 1.0  # Added to each curvature, so that a rule on few rows gets few points.
_LONGEST_STEP = 3.0


class Step(NamedTuple):
    """Adds to the log odds of the rule's head, on the rows that the rule covers."""

    rule: BinnedRule
    logit: float


class Scores:
    """The scores of all the task's rows, and the log loss of some `rows`."""

    def __init__(self, task: Task, rows: Rows, start: Floats) -> None:
        self.task, self.rows = task, rows
        self.labels = np.require(task.labels.codes, np.int32, "CW")
        self.weights = row_weights(task) * unpack(rows, len(self.labels))
        self.odds = start.copy()
        self.totals = self.odds.sum(axis=0)

    def slope(self, rule: BinnedRule) -> tuple[float, float]:
        head = rule.head
        return slope(self.odds[head], self.totals, self.labels, self.weights, head, rule.covers)

    def newton(self, rule: BinnedRule) -> tuple[float, float]:
        """Return the best logit to add for a rule, and the loss that it would save."""
        fall, curvature = self.slope(rule)
        logit = fall / (curvature + RIDGE)
        return max(-_LONGEST_STEP, min(_LONGEST_STEP, logit)), fall * logit / 2

    def add(self, rule: BinnedRule, logit: float) -> Step:
        multiply_odds(self.odds[rule.head], self.totals, rule.covers, math.exp(logit))
        return Step(rule, logit)

    def add_priors(self) -> list[Step]:
        """Start each class at the log of its share of the rows."""
        counts = np.bincount(self.labels, self.weights, len(self.odds)) + 0.5
        logits = np.log(counts / counts.max()).tolist()
        return [self.add(base_rule(self.task, head), logit) for head, logit in enumerate(logits)]

    def mend_base(self) -> list[Step]:
        """Move the base points towards their best values."""
        self.odds.sum(axis=0, out=self.totals)  # Rounding errors would otherwise pile up.
        rules = [base_rule(self.task, head) for head in range(len(self.odds))]
        return [self.add(rule, self.newton(rule)[0]) for rule in rules]

    def refit(self, steps: list[Step]) -> list[Step]:
        """Move each step in turn towards its best size, given all the others."""
        refitted = []
        for rule, logit in steps:
            fall, curvature = self.slope(rule)
            pull = RIDGE * logit if len(rule.body) else 0.0
            change = max(-1.0, min(1.0, (fall - pull) / (curvature + RIDGE)))
            self.add(rule, change)
            refitted.append(Step(rule, logit + change))
        return refitted

    def examples(self, head: int, sign: int) -> Examples:
        """For a rule that adds to a class (sign 1) or takes from it (-1), weighed by what is wrong."""
        weights = residuals(self.odds[head], self.totals, self.labels, self.weights, head)
        own = self.rows & self.task.classes[head]
        sides = (own, self.rows ^ own)[::sign]
        return Examples(head, sides[0], sides[1], weights, 1.0, 1.0)  # The heuristic has no P or N.


@dataclass(slots=True)
class Booster:
    """Takes rounds of steps, until no class has a rule that is worth its conditions."""

    scores: Scores
    finder: Finder
    rate: float
    price: float
    searches: list[tuple[int, int]]  # The (head, sign) pairs that still yield rules.

    def next_round(self) -> list[Step]:
        steps = []
        for head, sign in list(self.searches):
            self.finder.task.progress.advance()
            rule = self._find(self.scores.examples(head, sign))
            logit, saving = self.scores.newton(rule) if rule else (0.0, 0.0)
            if rule and logit * sign > 0 and saving > self.price * len(rule.body):
                steps.append(self.scores.add(rule, self.rate * logit))
            else:
                self.searches.remove((head, sign))
        return steps and steps + self.scores.mend_base()

    def _find(self, examples: Examples) -> BinnedRule | None:
        task = self.finder.task
        if not task.min_coverage:
            return self.finder.find(examples)
        # The search sees residuals and not rows, so its floor is a guess, raised until it is enough.
        floor = task.min_coverage * examples.weights.sum() / self.scores.weights.sum()
        for _ in range(8):
            rule = replace(self.finder, task=replace(task, min_coverage=floor)).find(examples)
            if rule is None or task.counts(rule.covers).sum() >= task.min_coverage:
                return rule
            floor *= 2
        return None


def base_rule(task: Task, head: int) -> BinnedRule:
    return BinnedRule(EMPTY_BODY, head, task.rows, 0.0, 0.0)


def row_weights(task: Task) -> Floats:
    """What it costs to miss each row."""
    stakes, labels = task.stakes, task.labels.codes
    return stakes.class_weights[labels] * (task.weights if len(task.weights) else 1.0)


def starting_odds(task: Task, logits: Floats | None) -> Floats:
    """Each row's odds before any rule. A dear mistake starts as likelier, so rules work against it."""
    stakes = task.stakes
    handicaps = np.maximum(stakes.costs / stakes.class_weights[:, None], 1e-6)
    np.fill_diagonal(handicaps, 1.0)
    odds = handicaps.T.take(task.labels.codes, axis=1)
    if logits is not None:
        odds *= np.exp(np.maximum(logits - logits.max(axis=0), -20.0))
    return np.ascontiguousarray(odds)
