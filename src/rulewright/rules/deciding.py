"""Which rule, or which score, decides each row of a table.

A table here holds at least the columns that the rules use, coded by the model's categories.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulewright.rules.labels import label_array
from rulewright.rules.matching import Matcher, Values
from rulewright.rules.model import RuleModel, used_columns
from rulewright.rules.probabilities import rule_probabilities
from rulewright.tables.table import Table

# Rules are tried in stages, and decided rows leave between them. The first stage is short because
# early rules cover most rows. A few rows are not worth the calls that more stages take.
_FIRST_STAGE = 12
_LONGEST_STAGE = 128
_FEW_ROWS = 2_000
_BLOCK_CELLS = 1 << 22

Stage = tuple[list[int], Matcher]


class Decider:
    """What a model works out once, for all its predictions."""

    def __init__(self, model: RuleModel) -> None:
        self._model = model
        self._stages: dict[int, list[Stage]] = {}
        self.columns = used_columns(model)
        self.labels = label_array(model.classes)
        self.heads = np.array([rule.head for rule in (*model.rules, model.default)], np.intp)

    @cached_property
    def probabilities(self) -> NDArray[np.float64]:
        return rule_probabilities(self._model)

    def stages(self, first_size: int = _LONGEST_STAGE) -> list[Stage]:
        """The rules in the order tried, in groups that double in size."""
        if first_size not in self._stages:
            columns = {column.name: column for column in self.columns}
            stages, waiting, size = [], decision_order(self._model), first_size
            while waiting:
                group, waiting = waiting[:size], waiting[size:]
                stages.append((group, Matcher([self._model.rules[at] for at in group], columns)))
                size = min(2 * size, _LONGEST_STAGE)
            self._stages[first_size] = stages
        return self._stages[first_size]

    def values(self, table: Table) -> Values:
        places = {column.name: at for at, column in enumerate(table.columns)}
        return {column.name: table.values[places[column.name]] for column in self.columns}


def decision_order(model: RuleModel) -> list[int]:
    """The indexes of the rules, in the order in which they are tried."""
    if model.kind != "set":
        return list(range(model.n_rules))
    shares = model._decider.probabilities
    return sorted(range(model.n_rules), key=lambda at: -shares[at, model.rules[at].head])


def rule_numbers(model: RuleModel) -> NDArray[np.int64]:
    """What users call each rule: 1, 2, …, and last 0 for the default rule."""
    return np.roll(np.arange(model.n_rules + 1, dtype=np.int64), -1)


def coverage_blocks(model: RuleModel, table: Table) -> Iterator[tuple[slice, NDArray[np.bool_]]]:
    """Whether each rule fires on each row, a block of rows at a time, so that memory is bounded."""
    values = model._decider.values(table)
    step = max(64, _BLOCK_CELLS // max(1, model.n_rules))
    for start in range(0, table.n_rows, step):
        rows = slice(start, min(start + step, table.n_rows))
        part = {name: column[rows] for name, column in values.items()}
        fired = np.empty((model.n_rules, rows.stop - start), np.bool_)
        for group, matcher in model._decider.stages():
            for block in matcher.blocks(fired.shape[1]):
                fired[group, block] = matcher.fired(part, block)
        yield rows, fired


def deciding_rules(model: RuleModel, table: Table) -> NDArray[np.intp]:
    """The index of the rule that decides each row, or `n_rules` for the default rule.

    In a scorecard it is the rule that fires and adds most points to the winning class.
    """
    if model.kind == "scorecard":
        return _strongest_rules(model, table)
    values = model._decider.values(table)
    stages = model._decider.stages(_FIRST_STAGE if table.n_rows > _FEW_ROWS else _LONGEST_STAGE)
    decided = np.full(table.n_rows, model.n_rules, np.intp)
    left: NDArray[np.intp] | None = None  # None is all rows, which slices reach faster.
    for group, matcher in stages:
        first = np.empty(table.n_rows if left is None else len(left), np.uint8)
        for block in matcher.blocks(len(first)):
            first[block] = matcher.first_fired(values, block if left is None else left[block])
        outcomes = np.array([*group, model.n_rules], np.intp)
        undecided = np.flatnonzero(first == len(group))
        if left is None:
            decided, left = outcomes.take(first), undecided
        else:
            decided[left], left = outcomes.take(first), left[undecided]
    return decided


def scores(model: RuleModel, table: Table) -> NDArray[np.int64]:
    """Each row's points for each class of a scorecard."""
    values = model._decider.values(table)
    total = np.zeros((table.n_rows, len(model.classes)), np.int64)
    total += model.base_points or 0
    for group, matcher in model._decider.stages():
        # Floats multiply far faster than integers, and hold these sums exactly.
        points: NDArray[Any] = np.zeros((len(model.classes), len(group)))
        for place, at in enumerate(group):
            points[model.rules[at].head, place] = model.rules[at].points
        if np.abs(points).sum() < 2**24:
            points = points.astype(np.float32)
        for block in matcher.blocks(table.n_rows):
            fired = matcher.fired(values, block).view(np.uint8).astype(points.dtype)
            total[block] += (points @ fired).T.astype(np.int64)
    return total


def predict_codes(model: RuleModel, table: Table) -> NDArray[np.intp]:
    """The index of each row's class."""
    if model.kind == "scorecard":
        return np.asarray(scores(model, table).argmax(axis=1))
    return model._decider.heads.take(deciding_rules(model, table))


def _strongest_rules(model: RuleModel, table: Table) -> NDArray[np.intp]:
    winners = predict_codes(model, table)
    adding = [at for at, rule in enumerate(model.rules) if rule.points > 0]
    adding.sort(key=lambda at: -model.rules[at].points)
    decided = np.full(table.n_rows, model.n_rules, np.intp)
    for rows, fired in coverage_blocks(model, table):
        for at in reversed(adding):
            decided[rows][fired[at] & (winners[rows] == model.rules[at].head)] = at
    return decided
