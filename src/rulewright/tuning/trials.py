"""Validating one setting after another on the same folds of a table that is binned once."""

import math
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulewright.budget.clock import wall_seconds
from rulewright.learners.fitting import learn_theory
from rulewright.learners.task import Task, Theory
from rulewright.learners.validating import predict_rows
from rulewright.search.rows import Floats, Rows, pack
from rulewright.tables.folds import stratified_folds
from rulewright.tuning.space import Options

_FOLDS = 5
_MOST_REPEATS = 3
_ENOUGH_ROWS = 6000  # More held-out predictions than these tell two settings no better apart.


class Fold(NamedTuple):
    train: Rows
    held_out: Rows
    tested: NDArray[np.intp]  # The same rows as `held_out`.


@dataclass(eq=False)
class Trial:
    """What is known of one setting. Each list has an entry for each fold played so far."""

    options: Options
    predictions: list[NDArray[np.intp]] = field(default_factory=list)
    sizes: list[int] = field(default_factory=list)
    seconds: float = 0.0  # Of the slowest fit.
    losses: Floats = field(default_factory=lambda: np.empty(0))  # Of all those folds' rows.

    @property
    def size(self) -> float:
        return sum(self.sizes) / len(self.sizes)


def learn_with(task: Task, options: Options) -> Theory:
    own = {name: value for name, value in options.items() if name != "max_rules"}
    limit = options.get("max_rules", task.max_rules)
    return learn_theory(replace(task, max_rules=limit), "default", own)


class Validator:
    """Plays settings on stratified folds: rounds of a small table, or a part of a large one."""

    def __init__(self, task: Task) -> None:
        n_rows = task.bins.table.n_rows
        self._task = replace(task, min_coverage=task.min_coverage * (1 - 1 / _FOLDS))
        wanted = min(math.ceil(_ENOUGH_ROWS * _FOLDS / n_rows), _FOLDS * _MOST_REPEATS)
        self.folds: list[Fold] = []
        for number in range(wanted):
            if number % _FOLDS == 0:
                dealt = stratified_folds(task.labels.codes, _FOLDS, task.seed + number)
            held = dealt == number % _FOLDS
            self.folds.append(Fold(pack(~held), pack(held), np.flatnonzero(held)))
        self._rows = np.concatenate([fold.tested for fold in self.folds])
        self._weights = task.weights[self._rows] if len(task.weights) else np.ones(len(self._rows))

    def play(self, trial: Trial) -> None:
        """Play the trial's next fold."""
        began, (train, held_out, tested) = wall_seconds(), self.folds[len(trial.sizes)]
        task = replace(self._task, rows=train)
        theory = learn_with(task, trial.options)
        predicted = predict_rows(task, theory, held_out)[tested]
        losses = task.stakes.costs[task.labels.codes[tested], predicted]
        trial.predictions.append(predicted)
        trial.sizes.append(sum(len(rule.body) for rule in theory.rules))
        trial.losses = np.concatenate([trial.losses, losses])
        trial.seconds = max(trial.seconds, wall_seconds() - began)

    def lead(self, trial: Trial, rival: Trial) -> tuple[float, float]:
        """How much less the trial loses on a row, so far, and the standard error of that."""
        played = len(trial.losses)
        gains = (rival.losses[:played] - trial.losses) * self._weights[:played]
        # A row that is tested in several rounds is still one row.
        by_row = np.bincount(self._rows[:played], gains)
        total = self._total(played)
        return float(gains.sum()) / total, math.sqrt(by_row @ by_row) / total

    def accuracy(self, trial: Trial) -> float:
        right = np.concatenate(trial.predictions) == self._task.labels.codes[self._rows]
        return float(np.average(right, weights=self._weights))

    def loss(self, trial: Trial) -> float:
        return float(trial.losses @ self._weights) / self._total(len(self._rows))

    def _total(self, played: int) -> float:
        """The worth of the rows played, in the units of the costs."""
        worths = self._task.stakes.class_weights[self._task.labels.codes[self._rows[:played]]]
        return float(worths @ self._weights[:played])
