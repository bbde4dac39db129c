"""Row weights for the search, with costs and class weights counted in."""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulewright.kernels.core.binning import MAX_LEVELS
from rulewright.kernels.core.records import UNIT_WEIGHTS, CostWeights, FloatMatrix, Floats, Ints
from rulewright.tables.convert import TrainingSet
from rulewright.tables.folds import design_effect
from rulewright.tables.target import Target
from rulewright.tables.weights import are_counts, effective_rows, in_rows, is_weighted

# Limits on writing counted rows out. Any table may grow to `MAX_LEVELS` rows.
_MAX_GROWTH = 8
_MAX_ROWS = 500_000
_MAX_CELLS = 20_000_000
_PARTS = 500  # A row that counts more than one such part of the total is divided.


class RowsGiven(NamedTuple):
    """The user's table, whose rows a task may have repeated or left out."""

    n_rows: int  # Those that count for anything.
    effective_rows: float  # The independent rows of equal weight that they are worth.
    rows: NDArray[np.intp] | None = None  # For each row of the task's table, if they differ.
    weighted: bool = False
    ratios: bool = False  # If so, a row is one observation, whatever it weighs.
    design_effect: float = 1.0  # How many times groups overstate the evidence of a task's rows.


class Weighed(NamedTuple):
    training: TrainingSet  # Its weights, if any, are above 0, and 1 is a row.
    rows_given: RowsGiven
    costs: CostWeights


def weigh(training: TrainingSet, target: Target) -> Weighed:
    """Leave out the rows that count for nothing, write out repeated rows, and weigh the rest."""
    table, labels, weights = training
    if weights is None and not target.has_costs and table.ties is None:
        rows_given = RowsGiven(table.n_rows, float(table.n_rows))
        return Weighed(training, rows_given, equal_costs(len(labels.classes)))
    weights = np.ones(table.n_rows) if weights is None else in_rows(weights)
    if not target.counted.all():
        weights = weights * target.counted[labels.codes]
    counts = np.bincount(labels.codes, weights, len(target.classes)).astype(np.float64)
    copies = _copies(weights, len(table.columns))
    rows = None if (copies == 1).all() else np.arange(len(copies)).repeat(copies)
    n_rows, counted = int(np.count_nonzero(weights)), are_counts(weights)
    effect = design_effect(training._replace(weights=weights), counted=counted)
    worth = (float(weights.sum()) if counted else effective_rows(weights)) / effect
    rows_given = RowsGiven(n_rows, worth, rows, is_weighted(weights), not counted, effect)
    if rows is not None:
        table, labels, _ = training.take(rows)
        weights = _divided(weights, copies)
    weights = UNIT_WEIGHTS if (weights == 1).all() else np.array(weights)
    training = TrainingSet(table, labels, weights if len(weights) else None)
    if not target.has_costs and not len(weights):
        return Weighed(training, rows_given, equal_costs(len(counts)))
    return Weighed(training, rows_given, cost_weights(target.costs, counts, labels.codes, weights))


def _copies(weights: Floats, n_columns: int) -> NDArray[np.intp]:
    """How often each row is written out.

    Counted rows are repeated where that is cheap. Then folds, samples and ties cannot tell them
    from a table that was written out, in any learner. Otherwise only the heaviest are divided, so
    that every fold has a part of them.
    """
    n_rows, total = np.count_nonzero(weights), weights.sum()
    room = _MAX_CELLS // max(n_columns, 1)
    if n_rows == total or n_rows + _PARTS > room or not are_counts(weights):
        return (weights > 0).astype(np.intp)
    if total <= min(max(MAX_LEVELS, _MAX_GROWTH * n_rows), _MAX_ROWS, room):
        return weights.astype(np.intp)
    return np.asarray(np.ceil(weights / np.ceil(total / _PARTS)), np.intp)


def _divided(weights: Floats, copies: NDArray[np.intp]) -> Floats:
    """Share each row's weight among its copies. Whole weights stay whole."""
    whole, parts = weights.repeat(copies), copies.repeat(copies)
    place = np.arange(len(whole)) - (copies.cumsum() - copies).repeat(copies)
    return np.where(parts > 1, (whole + place) // parts, whole)


@cache
def equal_costs(n_classes: int) -> CostWeights:
    ones = np.ones(n_classes)
    return CostWeights(1 - np.eye(n_classes), ones, UNIT_WEIGHTS[None], ones, ones)


def cost_weights(costs: FloatMatrix, counts: Floats, labels: Ints, weights: Floats) -> CostWeights:
    """Weigh rows with these labels and weights, which add up to `counts` for each class."""
    size = len(costs)
    costs = costs - costs.diagonal()[:, None]
    misses = costs.sum(axis=1) / (size - 1) if size > 1 else np.ones(1)
    scale = counts.sum() / (counts @ misses)
    costs, misses = np.ascontiguousarray(costs * scale), misses * scale
    by_head = costs + np.diag(misses)
    alike = np.allclose(by_head, misses[:, None], rtol=1e-12, atol=0)
    row_weights = (misses[None] if alike else by_head.T).take(labels, axis=1)
    if len(weights):
        row_weights *= weights
    rows_per_n = np.array([1 / (dearest or np.inf) for dearest in costs.max(axis=0).tolist()])
    return CostWeights(costs, misses, row_weights, 1 / misses, rows_per_n)
