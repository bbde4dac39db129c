"""Which rule, or which score, decides each row of a table.

A table here holds at least the columns that the rules use, coded by the model's categories.
"""

import operator

import numpy as np
from numpy.typing import NDArray

from rulewright.rules.model import RuleModel
from rulewright.rules.probabilities import rule_probabilities as rule_probabilities
from rulewright.rules.rule import Condition, as_number
from rulewright.tables.table import CODED_KINDS, MISSING, Table

_COMPARE = {
    "<=": operator.le,
    ">": operator.gt,
    "<": operator.lt,
    ">=": operator.ge,
    "=": operator.eq,
    "!=": operator.ne,
}


class Decider:
    def __init__(self, model: RuleModel) -> None:
        self.model = model


def _holds(condition: Condition, table: Table) -> NDArray[np.bool_]:
    at = [column.name for column in table.columns].index(condition.column)
    column, values, op = table.columns[at], table.values[at], condition.op
    coded = column.kind in CODED_KINDS
    missing = values == MISSING if coded else np.isnan(values)
    if op in ("is missing", "is not missing"):
        return missing if op == "is missing" else ~missing
    if not coded or column.kind == "boolean":
        return _COMPARE[op](values, np.float64(as_number(condition.value))) & ~missing
    codes = [column.categories.index(c) for c in condition.categories]
    if op in ("=", "in"):
        return np.isin(values, codes)
    if op in ("!=", "not in"):
        return ~np.isin(values, codes) & ~missing
    return _COMPARE[op](values, codes[0]) & (values >= 0)


def coverage(model: RuleModel, table: Table) -> NDArray[np.bool_]:
    """Whether each rule fires on each row."""
    covered = np.ones((model.n_rules, table.n_rows), bool)
    for row, rule in zip(covered, model.rules, strict=True):
        for condition in rule.conditions:
            row &= _holds(condition, table)
    return covered


def decision_order(model: RuleModel) -> list[int]:
    """The indexes of the rules, in the order in which they are tried."""
    if model.kind != "set":
        return list(range(model.n_rules))
    shares = rule_probabilities(model)
    return sorted(range(model.n_rules), key=lambda at: -shares[at, model.rules[at].head])


def deciding_rules(model: RuleModel, table: Table) -> NDArray[np.intp]:
    """The index of the rule that decides each row of a list or a set; `n_rules` for the default."""
    covered = coverage(model, table)
    decided = np.full(table.n_rows, model.n_rules)
    for at in reversed(decision_order(model)):
        decided[covered[at]] = at
    return decided


def scores(model: RuleModel, table: Table) -> NDArray[np.int64]:
    """Each row's points for each class of a scorecard."""
    total = np.zeros((table.n_rows, len(model.classes)), np.int64) + (model.base_points or 0)
    for rule, covered in zip(model.rules, coverage(model, table), strict=True):
        total[covered, rule.head] += rule.points
    return total


def predict_codes(model: RuleModel, table: Table) -> NDArray[np.intp]:
    """The index of each row's class."""
    if model.kind == "scorecard":
        return scores(model, table).argmax(axis=1)
    heads = np.array([rule.head for rule in (*model.rules, model.default)])
    return heads[deciding_rules(model, table)]
