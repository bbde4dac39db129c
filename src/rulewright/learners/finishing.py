"""From a theory over codes to a model in the user's own names and values."""

from collections.abc import Mapping
from itertools import groupby
from typing import Any

import numpy as np

from rulewright.learners.preparing import OPERATORS
from rulewright.learners.sharpening import Gaps, sharpen
from rulewright.learners.task import BinnedRule, Task, Theory
from rulewright.learners.thresholds import roundest_moment, shortest_decimal
from rulewright.rules.model import RuleModel
from rulewright.rules.rule import Condition, Rule, Value
from rulewright.search.cover import EQUALS, IS_MISSING
from rulewright.search.rows import Floats, Ints

_SPELLED: dict[int, Any] = {code: name for name, code in OPERATORS.items()}


def finish(task: Task, theory: Theory, origin: Mapping[str, Any]) -> RuleModel:
    """Build the model. On a large table this adjusts the task's codes, so it comes last."""
    theory, gaps = sharpen(task, theory)
    counted, left = count_rules(task, theory)
    rules = tuple(
        Rule(conditions(task, rule.body, gaps), rule.head, tuple(counts.tolist()), rule.points)
        for rule, counts in counted
    )
    weights = task.stakes.class_weights.tolist()
    return RuleModel(
        theory.kind,
        rules,
        Rule((), theory.default, tuple(left.tolist())),
        classes=class_labels(task),
        columns=task.bins.table.columns,
        target=task.labels.name,
        class_counts=tuple(task.counts(task.rows).tolist()),
        class_weights=tuple(w / min(weights) for w in weights) if len(set(weights)) > 1 else (),
        base_points=theory.base_points,
        origin=origin,
    )


def class_labels(task: Task) -> tuple[Any, ...]:
    classes = task.labels.classes
    if classes.dtype == "datetime64[ns]":  # As Python values, these would be whole numbers.
        classes = classes.astype("datetime64[us]")
    return tuple(classes.tolist())


def count_rules(task: Task, theory: Theory) -> tuple[list[tuple[BinnedRule, Floats]], Floats]:
    """Count each rule's rows and those left over. Rules that cover too few are dropped."""
    counted = []
    left = task.rows
    for rule in theory.rules:
        counts = task.counts(rule.covers & left if theory.kind == "list" else rule.covers)
        coverage = sum(counts.tolist())
        if coverage > 0 and coverage >= task.min_coverage * (1 - 1e-12):
            counted.append((rule, counts))
            left = left & ~rule.covers
    return counted, task.counts(left)


def conditions(task: Task, body: Ints, gaps: Gaps) -> tuple[Condition, ...]:
    """Spell a body. The tests of one column stand together, so that an interval reads as one."""
    lines = body.tolist()
    columns = [line[0] for line in lines]
    lines.sort(key=lambda line: (columns.index(line[0]), -line[1], line[2]))
    spelled = []
    for (j, operator), group in groupby(lines, lambda line: line[:2]):
        name = task.bins.table.columns[j].name
        values = [
            None if operator >= IS_MISSING else _value(task, j, code, gaps) for _, _, code in group
        ]
        if operator == EQUALS and (len(values) > 1 or not task.layout[j, 0] >> EQUALS & 1):
            spelled.append(Condition(name, "in", tuple(map(str, values))))
        else:
            spelled += [Condition(name, _SPELLED[operator], value) for value in values]
    return tuple(spelled)


def _value(task: Task, j: int, code: int, gaps: Gaps) -> Value:
    column = task.bins.table.columns[j]
    if column.kind == "boolean":
        return code == 2
    if j not in task.bins.scales:
        return column.categories[code - 1]
    levels, level_codes, _, single = task.bins.scales[j]
    at = int(level_codes.searchsorted(code, "right"))
    low, high = gaps.get((j, code)) or (
        levels.item(at - 1) if at else -np.inf,
        levels.item(at) if at < len(levels) else np.inf,
    )
    if column.kind != "numeric":
        return roundest_moment(low, high, column.kind == "date")
    if single:
        # A float32 shows as 0.2 and is a little more. The threshold must suit both readings.
        low, high = max(low, float(str(np.float32(low)))), min(high, float(str(np.float32(high))))
    return shortest_decimal(float(low), float(high))
