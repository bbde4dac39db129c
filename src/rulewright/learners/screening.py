"""Setting aside the least promising columns of a very wide table."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from rulewright.learners.task import Task
from rulewright.learners.threads import run_all
from rulewright.search.counting import BINS, OPERATORS, SHIFT
from rulewright.search.rows import Floats, unpack

_CELLS_A_BLOCK = 1 << 17


def screen(task: Task, max_columns: int) -> Task:
    """Return a task that offers only the columns whose best single test says most of a class."""
    if len(task.layout) <= max_columns:
        return task
    offered = np.flatnonzero(task.layout[:, OPERATORS])
    n_rows = task.bins.table.n_rows
    weights = np.where(unpack(task.rows, n_rows), task.weights if len(task.weights) else 1.0, 0.0)
    size = max(1, _CELLS_A_BLOCK // n_rows)
    blocks = [offered[start : start + size] for start in range(0, len(offered), size)]
    scores = run_all(lambda block: _best_chi_squared(task, block, weights), blocks, task.n_jobs)
    layout = task.layout.copy()
    ranks = np.argsort(-np.concatenate([np.empty(0), *scores]), kind="stable")
    layout[offered[ranks[max_columns:]], OPERATORS] = 0
    return replace(task, layout=layout)


def _best_chi_squared(task: Task, columns: NDArray[np.intp], weights: Floats) -> Floats:
    """Of each column, over its bins and the thresholds between them, and over the classes."""
    n_bins, n_classes = task.layout[columns, BINS], len(task.classes)
    starts = n_bins.cumsum() - n_bins
    bins = task.bins.codes[columns, : len(weights)] >> task.layout[columns, SHIFT, None]
    cells = (bins + starts[:, None]) * n_classes + task.labels.codes
    counts = np.bincount(cells.ravel(), np.tile(weights, len(columns)), n_bins.sum() * n_classes)
    shares = counts.reshape(-1, n_classes) / weights.sum()
    priors, sizes = shares[: n_bins[0]].sum(axis=0), shares.sum(axis=1)
    surplus = shares - sizes[:, None] * priors
    best = np.zeros(len(sizes))
    # A column's surpluses add up to 0 and its sizes to 1, so one running sum serves all columns.
    for lead, size in ((surplus, sizes), (surplus.cumsum(axis=0), sizes.cumsum() % 1)):
        spread = (size * (1 - size))[:, None] * (priors * (1 - priors)) + 1e-12
        best = np.maximum(best, (lead * lead / spread).max(axis=1))
    return np.maximum.reduceat(best, starts)
