"""The one count of a model's rules on labelled rows. Tallies of the parts of a table add up."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulewright.rules.assess.labelled import LabelledTable
from rulewright.rules.decisions import decision_of
from rulewright.rules.rule import Rules

Floats = NDArray[np.float64]

_FEW_CLASSES = 32  # Up to so many, counting the bits of each is quicker than a pass for each rule.


class Tally(NamedTuple):
    """Weighted rows by [rule, class], with the default rule last."""

    counts: Floats  # As `Rule.counts` holds them.
    decided: Floats  # Of the rows that each rule decides. Empty for a scorecard.
    values: Floats  # For each rule, the amounts of the positive rows that it decides.
    class_counts: Floats
    predicted: Floats  # The rows that a scorecard puts in each class. Empty for other models.

    def plus(self, other: "Tally") -> "Tally":
        return Tally(*(own + more for own, more in zip(self, other, strict=True)))


def tally(model: Rules, rows: LabelledTable, values: Floats | None = None) -> Tally:
    decision, shape = decision_of(model), (model.n_rules + 1, len(rows.classes))
    decided, predicted, amounts = np.empty(0), np.empty(0), np.zeros(shape[0])
    if decision.has_points:
        predicted = np.zeros(shape[1]) + np.bincount(
            decision.predict(rows.table), rows.given_weights, shape[1]
        )
    else:
        deciding = decision.decide(rows.table)
        decided = cross_count(deciding, rows.true, shape, rows.given_weights)
        if values is not None:
            caught = values * rows.weights * (rows.true == model.positive)
            amounts += np.bincount(deciding, caught, shape[0])
    counts = decided if decision.counts_decided_rows else covered(model, rows)
    sizes = np.bincount(rows.true, rows.given_weights, shape[1]).astype(np.float64)
    return Tally(counts, decided, amounts, sizes, predicted)


def covered(model: Rules, rows: LabelledTable) -> Floats:
    """The rows of each class that each rule fires on, and last those that none does."""
    n_classes, weights = len(rows.classes), rows.given_weights
    counts = np.zeros((model.n_rules + 1, n_classes))
    for block, hits in _with_default(model, rows):
        true = rows.true[block]
        if weights is None and n_classes <= _FEW_CLASSES:
            bits = np.packbits(hits, axis=1)
            for k in range(n_classes):
                counts[:, k] += np.bitwise_count(bits & np.packbits(true == k)).sum(axis=1)
            continue
        for own, inside in zip(counts, map(np.flatnonzero, hits), strict=True):
            each = None if weights is None else weights[block][inside]
            own += np.bincount(true[inside], each, n_classes)
    return counts


def rows_of_rules(model: Rules, rows: LabelledTable) -> Iterator[tuple[int, NDArray[np.intp]]]:
    """Each rule's index with the rows that it counts, which may come in several parts."""
    if (decision := decision_of(model)).counts_decided_rows:
        yield from enumerate(members_of(decision.decide(rows.table), model.n_rules + 1))
        return
    for block, hits in _with_default(model, rows):
        for at, own in enumerate(hits):
            yield at, block.start + np.flatnonzero(own)


def _with_default(model: Rules, rows: LabelledTable) -> Iterator[tuple[slice, NDArray[np.bool_]]]:
    for block, fired in decision_of(model).coverage(rows.table):
        yield block, np.vstack([fired, ~fired.any(axis=0)])


def cross_count(
    first: NDArray[Any], second: NDArray[Any], shape: tuple[int, int], weights: Floats | None
) -> Floats:
    cells = first.astype(np.intp, copy=False) * shape[1] + second
    return np.bincount(cells, weights, shape[0] * shape[1]).reshape(shape).astype(np.float64)


def members_of(codes: NDArray[np.intp], n_codes: int) -> list[NDArray[np.intp]]:
    """The rows that have each code."""
    ends = np.bincount(codes, minlength=n_codes).cumsum()
    return np.split(np.argsort(codes, kind="stable"), ends[:-1])
