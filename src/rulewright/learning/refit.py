"""Learning many times from the rows and columns of one table, which is binned once."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from rulewright.kernels.core.bitset import pack, unpack
from rulewright.kernels.core.coverage import covered_rows
from rulewright.kernels.core.records import BinnedRule, Bitset
from rulewright.learning.binning.prepare import prepare
from rulewright.learning.fit import learn
from rulewright.learning.lists.constraints import in_decision_order
from rulewright.learning.plan import check_plan
from rulewright.learning.settings import Settings
from rulewright.learning.task import Task, Theory
from rulewright.tables.convert import TrainingSet


class Refitter:
    """Threads may share one. Weights must be above 0."""

    def __init__(self, training: TrainingSet, settings: Settings) -> None:
        check_plan(settings)
        self._settings, self._n_rows = settings, training.table.n_rows
        self._task = replace(prepare(training, settings), n_jobs=1)

    def fit_predict(
        self, train: NDArray[np.intp], test: NDArray[np.intp], columns: Sequence[int]
    ) -> NDArray[np.intp]:
        """Learn from some rows and columns, and return the class indexes of other rows."""
        operators = np.zeros_like(self._task.operators)
        operators[list(columns)] = self._task.operators[list(columns)]
        task = self._task.with_operators(operators).with_rows(self._as_set(train))
        # A row that counts several times may have been written out, with its copies in a run.
        written = self._task.rows_given.rows
        places = test if written is None else written.searchsorted(test)
        return predict_rows(task, learn(task, self._settings), self._as_set(test))[places]

    def _as_set(self, rows: NDArray[np.intp]) -> Bitset:
        mask = np.zeros(self._n_rows, np.bool_)
        mask[rows] = True
        written = self._task.rows_given.rows
        return pack(mask if written is None else mask[written])


def predict_rows(task: Task, theory: Theory, rows: Bitset) -> NDArray[np.intp]:
    """Return a class for every row of the table. Only those in `rows` are meant."""

    def fires(rule: BinnedRule) -> NDArray[np.bool_]:
        return unpack(covered_rows(task.data.codes, rule.body, rows), task.n_rows)

    rules = in_decision_order(task, theory)
    if theory.has_points:
        scores = np.repeat(np.array(theory.base_points)[:, None], task.n_rows, axis=1)
        for rule in rules:
            scores[rule.head] += rule.points * fires(rule)
        return np.asarray(scores.argmax(axis=0))
    predictions = np.full(task.n_rows, theory.default)
    for rule in reversed(rules):
        predictions[fires(rule)] = rule.head
    return predictions
