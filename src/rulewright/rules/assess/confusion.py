"""Rows by their true and their predicted class, and the figures that follow."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulewright.rules.assess.tally import cross_count
from rulewright.rules.labels import plain_labels
from rulewright.rules.rule import Label


class ClassFigures(NamedTuple):
    """A share is None where no row defines it."""

    label: Label
    rows: float
    predicted: float
    precision: float | None
    recall: float | None
    f1: float | None


class Confusion(NamedTuple):
    classes: tuple[Label, ...]
    matrix: NDArray[np.float64]  # Weighted rows, by true class and then by predicted class.

    @property
    def rows(self) -> float:
        return float(self.matrix.sum())

    @property
    def accuracy(self) -> float:
        return float(self.matrix.trace()) / self.rows

    @property
    def balanced_accuracy(self) -> float:
        """The mean recall of the classes that occur."""
        recalls = [figures.recall for figures in self.by_class if figures.recall is not None]
        return sum(recalls) / len(recalls)

    @property
    def majority_accuracy(self) -> float:
        """The accuracy of always naming the largest class."""
        return float(self.matrix.sum(axis=1).max()) / self.rows

    @property
    def by_class(self) -> list[ClassFigures]:
        totals = self.matrix.sum(axis=1), self.matrix.sum(axis=0), self.matrix.diagonal()
        return [
            ClassFigures(
                label,
                rows,
                predicted,
                precision=ratio(right, predicted),
                recall=ratio(right, rows),
                f1=ratio(2 * right, rows + predicted),
            )
            for label, (rows, predicted, right) in zip(
                self.classes, np.transpose(totals).tolist(), strict=True
            )
        ]


def confusion_of(
    classes: Sequence[Label] | NDArray[Any],
    true: NDArray[Any],
    predicted: NDArray[Any],
    weights: NDArray[np.float64] | None = None,
) -> Confusion:
    """Count rows by their true and predicted classes, both given as indexes into `classes`."""
    size = len(classes)
    return Confusion(plain_labels(classes), cross_count(true, predicted, (size, size), weights))


def ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None
