"""Saying `=` in place of `!=` where a concept is none the worse for it."""

import numpy as np

from rulewright.learners.covering import uncovered
from rulewright.learners.task import BinnedRule, Task, Theory
from rulewright.search.counting import OPERATORS
from rulewright.search.cover import COLUMN, DIFFERS, EQUALS, OPERATOR
from rulewright.search.rows import Rows, unpack


def with_plain_tests(task: Task, concept: Theory) -> Theory:
    """The search likes `!=`, which covers more. Other rules often cover that surplus anyway."""
    rules = list(concept.rules)
    for at, rule in enumerate(concept.rules):
        for line in np.flatnonzero(rule.body[:, OPERATOR] == DIFFERS).tolist():
            own = rules[at].covers & uncovered(task, rules[:at] + rules[at + 1 :])
            rules[at] = _narrowed(task, rules[at], line, own) or rules[at]
    return concept._replace(rules=rules)


def _narrowed(task: Task, rule: BinnedRule, line: int, own: Rows) -> BinnedRule | None:
    """The rule with `=` in this line, if the rows that it alone covers share one category."""
    columns, n_rows = rule.body[:, COLUMN].tolist(), task.bins.table.n_rows
    column = columns[line]
    categories = np.unique(task.bins.codes[column, :n_rows][unpack(own, n_rows)])
    allowed = task.layout[column, OPERATORS] >> EQUALS & 1
    if len(categories) != 1 or columns.count(column) > 1 or not allowed:
        return None
    body = rule.body.copy()
    body[line] = column, EQUALS, categories[0]
    covers = task.covers(body)
    wide_enough = task.counts(covers & own).sum() >= task.min_coverage
    return rule._replace(body=body, covers=covers) if wide_enough else None
