"""The confusion matrix, and the figures that follow from it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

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
                precision=share(right, predicted),
                recall=share(right, rows),
                f1=share(2 * right, rows + predicted),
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


def cross_count(
    first: NDArray[Any],
    second: NDArray[Any],
    shape: tuple[int, int],
    weights: NDArray[np.float64] | None,
) -> NDArray[np.float64]:
    cells = first.astype(np.intp) * shape[1] + second
    return np.bincount(cells, weights, shape[0] * shape[1]).reshape(shape).astype(np.float64)


def share(part: float, whole: float) -> float | None:
    return part / whole if whole else None
