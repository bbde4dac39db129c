"""Boosted rules: a scorecard, as long as held-out rows support, with its points calibrated."""

import heapq
import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from rulewright.errors import RulewrightError
from rulewright.heuristics import get
from rulewright.learners.boosting import (
    RIDGE,
    Booster,
    Scores,
    Step,
    base_rule,
    row_weights,
    starting_odds,
)
from rulewright.learners.checks import flag, number, whole_number
from rulewright.learners.finding import Finder
from rulewright.learners.task import Task, Theory
from rulewright.learners.thinning import on_all_rows, thin
from rulewright.learners.threads import run_all
from rulewright.rules.probabilities import POINTS_PER_LOGIT
from rulewright.search.linking import link
from rulewright.search.rows import Floats, Rows, pack, unpack
from rulewright.tables.folds import stratified_folds
from rulewright.tables.memory import check_memory

K = dict(g="(p - n) / sqrt(p + n + 1)", ch=0.6, mc=6, sample=8000, folds=3, more=1.3, pat=5, pen=2.0, tp=1.0, few=1500, slack=0.0)
_LEAST_TO_HOLD_OUT = 100
_MOST_ROUNDS = 2000


def learn(
    task: Task,
    given_points: NDArray[np.int64] | None = None,
    /,
    *,
    learning_rate: float = 0.4,
    condition_cost: float = 0.2,
    early_stopping: bool = True,
    max_rows: int | None = 200_000,
) -> Theory:
    """Learn a scorecard. Each row may already have `given_points` for each class, from an expert."""
    if number("learning_rate", learning_rate, 0, 1) == 0:
        raise RulewrightError("learning_rate is 0. Give a number above 0 and at most 1.")
    price = number("condition_cost", condition_cost)
    validates = flag("early_stopping", early_stopping)
    sample = task
    if max_rows is not None and given_points is None:
        sample = thin(task, whole_number("max_rows", max_rows, 100))
    n_classes, n_rows = len(task.classes), len(sample.labels.codes)
    check_memory(
        48 * n_classes * n_rows,
        f"Boosting {n_classes:,} classes on {n_rows:,} rows",
        "Lower max_rows, merge rare classes, or use the default learner.",
    )
    start = starting_odds(sample, None if given_points is None else given_points.T / POINTS_PER_LOGIT)
    heads = sample.rarest_first()
    signs = (1, -1) if len(heads) > 2 else (1,)
    searches = [(head, sign) for head in heads for sign in signs if len(heads) > 1]
    heuristic = (*link(get("(p - n) / sqrt(p + n + 1)"))[:3], True)
    grow = (*link(get(K["g"]))[:3], True)
    limited = replace(sample, max_conditions=min(task.max_conditions, K["mc"]))
    finder = Finder(limited, grow, heuristic, heuristic, charge=K["ch"], sample=K["sample"])

    def booster(rows: Rows) -> Booster:
        return Booster(Scores(sample, rows, start), finder, learning_rate, price, list(searches))

    steps = _boost(sample, booster, _held_out(sample) if validates else [], start)
    steps = _merged(steps, n_classes)
    if len(steps) - n_classes > task.max_rules:
        steps = _best_few(Scores(sample, sample.rows, start), steps[n_classes:], task.max_rules)
    theory = _in_points(steps, n_classes)
    return theory if sample is task else on_all_rows(task, theory)


def _held_out(task: Task):
    rows = np.flatnonzero(unpack(task.rows, len(task.labels.codes)))
    if len(rows) < _LEAST_TO_HOLD_OUT:
        return []
    n = K["folds"]
    folds = stratified_folds(task.labels.codes[rows], n, task.seed)
    return [rows[folds == fold] for fold in range(min(n, math.ceil(K["few"] * n / len(rows))))]


def _boost(task, booster, held_out, start):
    n_rows = len(task.labels.codes)
    def without(rows):
        mask = np.ones(n_rows, bool); mask[rows] = False
        return task.rows & pack(mask)
    main, *trials = boosters = [booster(rows) for rows in [task.rows, *map(without, held_out)]]
    rounds = [[b.scores.add_priors() for b in boosters][0]]
    if not held_out:
        while main.searches and len(rounds) < _MOST_ROUNDS:
            rounds.append(main.next_round())
        return list(chain(*rounds))
    rows = np.concatenate(held_out)
    labels, weights, places = task.labels.codes[rows], row_weights(task)[rows], np.arange(len(rows))
    def loss(odds):
        return float(weights @ np.log(odds.sum(axis=0) / odds[labels, places]))
    def held():
        return np.hstack([b.scores.odds[:, r] for b, r in zip(trials, held_out)])
    best_odds = held(); least, best = loss(best_odds), 0
    while any(b.searches for b in boosters) and len(rounds) <= min(_MOST_ROUNDS, K["pat"] + K["more"] * best):
        rounds.append([b.next_round() for b in boosters][0])
        odds = held()
        if (now := loss(odds)) <= least:
            least, best, best_odds = now, len(rounds) - 1, odds
    steps = list(chain(*rounds[: 1 + math.ceil(K["more"] * best)]))
    learned = best_odds / start[:, rows]
    scale = min(np.geomspace(0.5, 2, 15), key=lambda t: loss(start[:, rows] * learned**t) + K["pen"] * math.log(t) ** 2) ** K["tp"]
    return [step._replace(logit=step.logit * scale) for step in steps]


def _merged(steps: Iterable[Step], n_classes: int) -> list[Step]:
    merged: dict[tuple[int, bytes], Step] = {}
    for rule, logit in steps:
        if n_classes == 2 and rule.head == 1 and len(rule.body):
            rule, logit = rule._replace(head=0), -logit
        key = rule.head, rule.covers.tobytes()
        first, so_far = merged.get(key, (rule, 0.0))
        merged[key] = Step(min(first, rule, key=lambda r: len(r.body)), so_far + logit)
    return list(merged.values())


def _in_points(steps, n_classes):
    base = [round(step.logit * POINTS_PER_LOGIT) for step in steps[:n_classes]]
    rules = []
    for rule, logit in steps[n_classes:]:
        points = round(logit * POINTS_PER_LOGIT)
        if n_classes == 2 and points < 0:
            rule, points = rule._replace(head=1 - rule.head), -points
        if points:
            rules.append(rule._replace(points=points))
    rules.sort(key=lambda rule: (rule.head, -rule.points))
    return Theory("scorecard", rules, base.index(max(base)), tuple(p - min(base) for p in base))


def _best_few(scores: Scores, offered: list[Step], room: int) -> list[Step]:
    """Choose among boosted rules one by one, each time the one that saves most, and refit."""
    steps = scores.add_priors()
    rules = [rule for rule, _ in offered]
    # A rule seldom saves more than it did before, so only the leader is weighed again.
    waiting = [(-math.inf, at) for at in range(len(rules))]
    chosen = 0
    while chosen < room:
        _, at = heapq.heappop(waiting)
        logit, saving = scores.newton(rules[at])
        if waiting and -saving > waiting[0][0]:
            heapq.heappush(waiting, (-saving, at))
            continue
        steps.append(scores.add(rules[at], logit))
        chosen += 1
        if chosen < 16 or chosen % 16 == 0:
            steps = scores.refit(steps)
    for _ in range(8):
        steps = scores.refit(steps)
    return steps
