"""Labelled rows, for the code that wraps a whole fit: cross-validation and an expert's rules."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulewright.learners.costs import class_weights, cost_matrix
from rulewright.learners.fitting import Settings
from rulewright.rules.model import RuleModel
from rulewright.search.rows import Floats
from rulewright.tables.frames import take
from rulewright.tables.table import Labels, Table


class Lesson(NamedTuple):
    table: Table
    labels: Labels
    weights: Floats | None

    def take(self, rows: NDArray[np.bool_]) -> "Lesson":
        """Some of the rows. Classes and categories keep their codes."""
        labels = self.labels._replace(codes=self.labels.codes[rows])
        weights = None if self.weights is None else self.weights[rows]
        return Lesson(take(self.table, rows), labels, weights)

    def class_counts(self) -> Floats:
        counts = np.bincount(self.labels.codes, self.weights, len(self.labels.classes))
        return counts.astype(np.float64)


# Learns from a lesson under some settings, and reports the share of its work that is done.
Fit = Callable[[Lesson, Settings, Callable[[float], None] | None], RuleModel]


def with_stakes_of(lesson: Lesson, settings: Settings) -> Settings:
    """Spell out a cost ratio and "balanced", which would mean something else on fewer rows."""
    classes, counts = lesson.labels.classes.tolist(), lesson.class_counts()
    spelled = dict(settings)
    if (cost := settings.get("cost")) is not None:
        spelled["cost"] = cost_matrix(cost, classes, counts).tolist()
    if (class_weight := settings.get("class_weight")) is not None:
        weights = class_weights(class_weight, classes, counts).tolist()
        spelled["class_weight"] = dict(zip(classes, weights, strict=True))
    return spelled
