"""The class that a list of two classes describes: the one with rules, and not the default.

Nobody asks why a loan was granted. A refusal whose only reason is `ELSE` is of no use.
"""

from dataclasses import replace
from math import sqrt

import numpy as np

from rulewright.kernels.lists.optimize import ScoredList
from rulewright.learning.task import Task
from rulewright.tables.classes import positive_class

_RARE_SHARE = 0.4
_STANDARD_ERRORS = 2.0
_CLEAR_SHARE = 0.03  # Among many rows the least difference is significant.


def class_to_describe(task: Task) -> int | None:
    """Of two classes, the one that costs more to miss, or else one that is rare."""
    if len(task.classes) != 2 or not (counts := task.counts(task.rows).tolist())[0] * counts[1]:
        return None
    first, second = task.costs.class_weights.tolist()
    if first != second:
        return int(second > first)
    return positive_class(counts) if min(counts) <= _RARE_SHARE * sum(counts) else None


def clear_margin(task: Task, errors: float) -> float:
    """How much more a list must cost than one with these errors, to be clearly worse."""
    # Each class makes about half of the cost, in errors of its own weight.
    first, second = task.costs.class_weights.tolist()
    standard_error = sqrt(errors * ((first + second) / 2))
    return max(_STANDARD_ERRORS * standard_error, _CLEAR_SHARE * errors)


def labelled_by(task: Task, scored: ScoredList) -> Task:
    """Return a task whose classes are a list's predictions, to learn that list in other words."""
    classes, heads = np.zeros_like(task.classes), [*scored.rules.heads, scored.rules.default]
    for head, rows in zip(heads, task.decided(scored.covers), strict=True):
        classes[head] |= rows
    return replace(task, classes=classes)
