"""How a way of learning does on rows that it has not seen."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from rulewright.errors import RulewrightError
from rulewright.learners.checks import seed_from, whole_number
from rulewright.learners.costs import cost_matrix
from rulewright.learners.fitting import Settings
from rulewright.learners.lessons import Fit, Lesson, with_stakes_of
from rulewright.rules.deciding import predict_codes
from rulewright.search.rows import Floats
from rulewright.tables.folds import stratified_folds


class Validation(NamedTuple):
    classes: list[Any]
    confusions: Floats  # The weight of the test rows, for each [fold, true, predicted].
    n_rules: float  # These two are means over the folds.
    n_conditions: float
    costs: Floats | None  # Of each [true, predicted] pair, if the user gave any.

    def summary(self) -> dict[str, Any]:
        """The figures, as plain values. Each row counts once, in the fold that tested it."""
        confusion = self.confusions.sum(axis=0)
        sizes = confusion.sum(axis=1)
        recalls = confusion.diagonal()[sizes > 0] / sizes[sizes > 0]
        figures = {
            "folds": len(self.confusions),
            "accuracy": float(confusion.trace() / sizes.sum()),
            "fold_accuracies": [float(fold.trace() / fold.sum()) for fold in self.confusions],
            "balanced_accuracy": float(recalls.mean()),
            "majority_accuracy": float(sizes.max() / sizes.sum()),
            "n_rules": self.n_rules,
            "n_conditions": self.n_conditions,
            "classes": self.classes,
            "confusion": confusion.tolist(),
        }
        if self.costs is not None:
            constant = sizes @ self.costs / sizes.sum()
            figures["cost"] = float((confusion * self.costs).sum() / sizes.sum())
            figures["cheapest_class"] = self.classes[constant.argmin()]
            figures["cheapest_class_cost"] = float(constant.min())
        return figures


def cross_validate(
    fit: Fit,
    lesson: Lesson,
    settings: Settings,
    n_folds: int,
    show_progress: Callable[[float], None] = lambda share: None,
) -> Validation:
    """Test `fit` on stratified folds. Whatever it chooses, it chooses without the test rows."""
    if lesson.weights is not None and not lesson.weights.all():
        lesson = lesson.take(lesson.weights > 0)
    table, labels, _ = lesson
    if whole_number("The number of folds", n_folds, 2) > table.n_rows:
        raise RulewrightError(
            f"Cannot split {table.n_rows:,} rows into {n_folds:,} folds. Ask for fewer folds."
        )
    classes, size = labels.classes.tolist(), len(labels.classes)
    cost = settings.get("cost")
    costs = None if cost is None else cost_matrix(cost, classes, lesson.class_counts())
    settings = with_stakes_of(lesson, settings)
    folds = stratified_folds(labels.codes, n_folds, seed_from(settings.get("random_state")))
    confusions, sizes = [], []
    for fold in range(n_folds):

        def show(share: float, done: int = fold) -> None:
            show_progress((done + share) / n_folds)

        model = fit(lesson.take(folds != fold), settings, show)
        test = lesson.take(folds == fold)
        pairs = test.labels.codes * size + predict_codes(model, test.table)
        confusions.append(np.bincount(pairs, test.weights, size * size).reshape(size, size))
        sizes.append((model.n_rules, model.n_conditions))
    n_rules, n_conditions = np.mean(sizes, axis=0).tolist()
    return Validation(classes, np.array(confusions, np.float64), n_rules, n_conditions, costs)
