"""Weighted covering: a covered row is not removed, but weighs less as its score comes right."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulewright.learners.finding import Finder
from rulewright.learners.scores import Goal, Scores, Step
from rulewright.learners.task import BinnedRule, Examples, Task
from rulewright.learners.threads import run_all
from rulewright.search.rows import Floats, Rows, pack, unpack
from rulewright.tables.folds import stratified_folds

_MOST_ROUNDS = 2_000
_FOLDS = 3
_LEAST_ROWS = 100  # Fewer have none to spare.
_ENOUGH_HELD_OUT = 1_500  # With this many rows held out, no further fold is run.
_PATIENCE = 5
_MORE_ROUNDS = 1.5  # All the rows bear more rounds than the two thirds that a fold learns from.
_SCALES = np.geomspace(0.5, 2, 15)


class Recipe(NamedTuple):
    finder: Finder
    goal: Goal
    rate: float
    price: float  # The log loss that each condition must save.


class _Booster:
    """Takes rounds of steps on some rows, until no class has a rule worth its conditions."""

    def __init__(self, recipe: Recipe, rows: Rows) -> None:
        self._recipe, self._task = recipe, recipe.finder.task
        self._finder = replace(recipe.finder)  # Its own, as boosters may run side by side.
        self.scores = Scores(self._task, recipe.goal, rows)
        self.rounds = [self.scores.add_priors()]
        heads = self._task.rarest_first()
        # Of two classes, to take from one is to add to the other.
        signs = (1, -1)[: len(heads) - 1]
        self.searches = [(head, sign) for head in heads for sign in signs]

    def take_round(self) -> None:
        steps = []
        for head, sign in list(self.searches):
            self._task.progress.advance()
            rule = self._find(self.scores.examples(head, sign))
            logit, saving = self.scores.newton(rule) if rule else (0.0, 0.0)
            if rule and logit * sign > 0 and saving > self._recipe.price * len(rule.body):
                steps.append(self.scores.add(rule, self._recipe.rate * logit))
            elif self._finder.sample < len(self.scores.weights):
                self._finder.sample *= 2  # What is left to find may be too faint for the sample.
            else:
                self.searches.remove((head, sign))
        self.rounds.append(steps + self.scores.mend_base())

    def _find(self, examples: Examples) -> BinnedRule | None:
        finder, task = self._finder, self._task
        if not task.min_coverage:
            return finder.find(examples)
        # The search sees errors and not rows, so its floor is a guess, raised until it is enough.
        floor = task.min_coverage * examples.weights.sum() / self.scores.weights.sum()
        for _ in range(8):
            rule = replace(finder, task=replace(task, min_coverage=floor)).find(examples)
            if rule is None or task.counts(rule.covers).sum() >= task.min_coverage:
                return rule
            floor *= 2
        return None


class _Referee:
    """Boosters that each leave a fold out, and the round after which they did best on it."""

    def __init__(self, recipe: Recipe, folds: list[NDArray[np.intp]]) -> None:
        self._goal, self._folds, self._rows = recipe.goal, folds, np.concatenate(folds)
        self.boosters = [_Booster(recipe, _without(recipe.finder.task, fold)) for fold in folds]
        self._least, self._best_round, self._best_odds = math.inf, 0, np.empty(0)
        self.judge(0)

    @property
    def rounds_wanted(self) -> int:
        return math.ceil(_MORE_ROUNDS * self._best_round)

    def judge(self, round_: int) -> None:
        pairs = zip(self.boosters, self._folds, strict=True)
        odds = np.hstack([booster.scores.odds[:, fold] for booster, fold in pairs])
        loss = self._goal.loss(odds, self._rows)
        if loss < self._least:
            self._least, self._best_round, self._best_odds = loss, round_, odds

    def scale(self) -> float:
        """The factor for all points that best calibrates the held-out rows, drawn towards one."""
        start = self._goal.start[:, self._rows]
        learned: Floats = self._best_odds / start

        def loss(scale: float) -> float:
            return self._goal.loss(start * learned**scale, self._rows) + 2 * math.log(scale) ** 2

        return float(min(_SCALES, key=loss))


def boost(recipe: Recipe, early_stopping: bool) -> list[Step]:
    """Return the steps taken. The first are the base, one for each class."""
    task = recipe.finder.task
    main = _Booster(recipe, task.rows)
    folds = _held_out(task) if early_stopping else []
    referee = _Referee(recipe, folds) if folds else None
    boosters = [main, *referee.boosters] if referee else [main]
    threads = task.n_jobs if task.bins.codes.size > 100_000 else 1
    task.progress.expect(1.0)
    for round_ in range(1, _MOST_ROUNDS + 1):
        busy = [booster for booster in boosters if booster.searches]
        if not busy or (referee and round_ > referee.rounds_wanted + _PATIENCE):
            break
        run_all(_Booster.take_round, busy, threads)
        if referee:
            referee.judge(round_)
        task.progress.advance(0.02 * 0.98**round_)  # The number of rounds is not known ahead.
    rounds = main.rounds[: 1 + referee.rounds_wanted] if referee else main.rounds
    scale = referee.scale() if referee else 1.0
    return [Step(rule, logit * scale) for steps in rounds for rule, logit in steps]


def _held_out(task: Task) -> list[NDArray[np.intp]]:
    rows = np.flatnonzero(unpack(task.rows, len(task.labels.codes)))
    if len(rows) < _LEAST_ROWS:
        return []
    folds = stratified_folds(task.labels.codes[rows], _FOLDS, task.seed)
    needed = min(_FOLDS, math.ceil(_FOLDS * _ENOUGH_HELD_OUT / len(rows)))
    return [rows[folds == fold] for fold in range(needed)]


def _without(task: Task, fold: NDArray[np.intp]) -> Rows:
    kept = np.ones(len(task.labels.codes), np.bool_)
    kept[fold] = False
    return task.rows & pack(kept)
