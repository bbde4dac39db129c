"""Boosted rules: a scorecard, as long as held-out rows support, with its points calibrated."""

import heapq
import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from rulewright.errors import RulewrightError
from rulewright.heuristics import get
from rulewright.learners.boosting import Recipe, boost
from rulewright.learners.checks import flag, number, whole_number
from rulewright.learners.finding import Finder
from rulewright.learners.scores import Scores, Step, goal_of
from rulewright.learners.task import NO_LIMIT, Task, Theory
from rulewright.learners.thinning import on_all_rows, thin
from rulewright.rules.probabilities import POINTS_PER_LOGIT
from rulewright.search.linking import link
from rulewright.tables.memory import check_memory

# With rows weighed by their errors, p - n is the slope of the loss and p + n bounds its curvature.
_HEURISTIC = "(p - n) / sqrt(p + n + 1)"
_CHARGE = 0.8  # The errors that each condition counts for in the search.
_LONGEST_RULE = 6  # Unless the user sets the limit.
_SAMPLE = 8_192
_ROWS_A_PRICE = 7_500


def learn(
    task: Task,
    given_points: NDArray[np.int64] | None = None,
    /,
    *,
    learning_rate: float = 0.5,
    condition_cost: float = 0.15,
    early_stopping: bool = True,
    max_rows: int | None = 200_000,
) -> Theory:
    """Learn a scorecard. An expert may already have `given_points` to each [row, class]."""
    if number("learning_rate", learning_rate, 0, 1) == 0:
        raise RulewrightError("learning_rate is 0. Give a number above 0 and at most 1.")
    price = number("condition_cost", condition_cost)
    most_rows = NO_LIMIT if max_rows is None else whole_number("max_rows", max_rows, 100)
    sample = thin(task, most_rows) if given_points is None else task
    n_classes, n_rows = len(task.classes), len(sample.labels.codes)
    check_memory(
        48 * n_classes * n_rows,
        f"Boosting {n_classes:,} classes on {n_rows:,} rows",
        "Learn from fewer rows (max_rows), merge rare classes, or use the default learner.",
    )
    goal = goal_of(sample, None if given_points is None else given_points.T / POINTS_PER_LOGIT)
    # A large table would pay for thousands of rules that each change next to nothing.
    price *= max(1.0, float(goal.weights.sum()) / _ROWS_A_PRICE)
    recipe = Recipe(_finder(sample), goal, learning_rate, price)
    steps = _merged(boost(recipe, flag("early_stopping", early_stopping)), n_classes)
    if len(steps) - n_classes > task.max_rules:
        steps = _best_few(Scores(sample, goal, sample.rows), steps[n_classes:], task.max_rules)
    theory = _in_points(steps[:n_classes], steps[n_classes:])
    return theory if sample is task else on_all_rows(task, theory)


def _finder(task: Task) -> Finder:
    if task.max_conditions == NO_LIMIT:
        task = replace(task, max_conditions=_LONGEST_RULE)
    # Where p > n, which is all that counts, it is monotone, and the search may use that.
    heuristic = link(replace(get(_HEURISTIC), monotone=True))
    return Finder(task, heuristic, heuristic, heuristic, charge=_CHARGE, sample=_SAMPLE)


def _merged(steps: list[Step], n_classes: int) -> list[Step]:
    """Add up the steps that cover the same rows, under the shortest of their bodies."""
    merged: dict[tuple[int, bytes], Step] = {}
    for rule, logit in steps:
        if n_classes == 2 and rule.head == 1 and len(rule.body):
            rule, logit = rule._replace(head=0), -logit
        key = rule.head, rule.covers.tobytes()
        first, so_far = merged.get(key, (rule, 0.0))
        merged[key] = Step(first if len(first.body) <= len(rule.body) else rule, so_far + logit)
    return list(merged.values())


def _best_few(scores: Scores, offered: list[Step], room: int) -> list[Step]:
    """Choose among the boosted rules, each time the one that saves most, and refit the points."""
    steps = scores.add_priors()
    waiting = [(-math.inf, at) for at in range(len(offered))]
    for chosen in range(room):
        # A rule seldom saves more than it did before, so only the leader is weighed again.
        while True:
            at = heapq.heappop(waiting)[1]
            logit, saving = scores.newton(offered[at].rule)
            if -saving <= waiting[0][0]:
                break
            heapq.heappush(waiting, (-saving, at))
        steps.append(scores.add(offered[at].rule, logit))
        if chosen < 16 or chosen % 16 == 0:
            steps = scores.refit(steps)
    for _ in range(8):
        steps = scores.refit(steps)
    return steps


def _in_points(base: list[Step], steps: list[Step]) -> Theory:
    """Round to whole points. Each class's rules stand together, with the strongest first."""
    rules = []
    for rule, logit in steps:
        points = round(logit * POINTS_PER_LOGIT)
        if len(base) == 2 and points < 0:
            rule, points = rule._replace(head=1 - rule.head), -points
        if points:
            rules.append(rule._replace(points=points))
    rules.sort(key=lambda rule: (rule.head, -rule.points))
    logits = np.array([step.logit for step in base])
    base_points = np.rint((logits - logits.min()) * POINTS_PER_LOGIT).astype(int)
    return Theory("scorecard", rules, int(base_points.argmax()), tuple(base_points.tolist()))
