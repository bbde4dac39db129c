"""Learning from a sample of a large table, and bringing the rules back to all its rows."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from rulewright.learners.stakes import one_row, weigh_stakes
from rulewright.learners.task import Task, Theory
from rulewright.learners.threads import run_all
from rulewright.search.rows import UNIT_WEIGHTS, Floats, holds, split_classes, weigh_each

# No class is thinned to less than this share of the sample, so a rare one is whole.
_PROTECTED = 0.1
_ROWS_A_BLOCK = 1 << 18


def thin(task: Task, max_rows: int) -> Task:
    """Return a task with about `max_rows` of the rows, or the same task if it has no more."""
    if task.bins.table.n_rows <= max_rows:
        return task
    sizes = weigh_each(task.rows, task.classes, UNIT_WEIGHTS)
    rate = max_rows / sizes.sum()
    if rate >= 1:
        return task
    rates = np.clip(max_rows * min(_PROTECTED, 1 / len(sizes)) / np.maximum(sizes, 1), rate, 1)
    picked = _draw(task, rates)
    labels = task.labels._replace(codes=task.labels.codes[picked].astype(np.int32, copy=False))
    codes = np.zeros((len(task.bins.codes), -(-len(picked) // 64) * 64), np.uint16)

    def gather(column: int) -> None:
        task.bins.codes[column].take(picked, out=codes[column, : len(picked)], mode="clip")

    run_all(gather, np.flatnonzero(task.layout[:, 0]).tolist(), task.n_jobs)
    weights, stakes = UNIT_WEIGHTS, task.stakes
    # A row weighs as much as the rows that it stands for, in units of the least thinned class.
    stands_for = rates[sizes > 0].max() / rates
    if len(task.weights) or stands_for[sizes > 0].max() > 1:
        weights = stands_for[labels.codes] * (task.weights[picked] if len(task.weights) else 1.0)
    classes, rows = split_classes(labels.codes, len(sizes))
    if len(weights) or len(stakes.row_weights[0]):
        counts = weigh_each(rows, classes, weights)
        stakes = weigh_stakes(stakes.costs, counts, labels.codes, weights, one_row(task.weights))
    return replace(
        task,
        bins=task.bins._replace(table=task.bins.table._replace(n_rows=len(picked)), codes=codes),
        labels=labels,
        rows=rows,
        classes=classes,
        weights=weights,
        stakes=stakes,
        min_coverage=task.min_coverage * rates[sizes > 0].max(),
    )


def on_all_rows(task: Task, theory: Theory) -> Theory:
    covers = run_all(task.covers, [rule.body for rule in theory.rules], task.n_jobs)
    rules = [rule._replace(covers=rows) for rule, rows in zip(theory.rules, covers, strict=True)]
    return theory._replace(rules=rules)


def _draw(task: Task, rates: Floats) -> NDArray[np.intp]:
    """Keep each of the task's rows with the rate of its class."""

    def draw(start: int) -> NDArray[np.intp]:
        labels = task.labels.codes[start : start + _ROWS_A_BLOCK]
        chances = np.random.default_rng([task.seed, start]).random(len(labels))
        rows = start + np.flatnonzero(chances < rates[labels])
        return rows[holds(task.rows, rows.astype(np.uint32))]

    return np.concatenate(
        run_all(draw, range(0, len(task.labels.codes), _ROWS_A_BLOCK), task.n_jobs)
    )
