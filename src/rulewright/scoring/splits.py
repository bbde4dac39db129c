"""Splits of a table's rows into training rows and held-out rows, and samples of the rows."""

from collections.abc import Callable
from functools import partial
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulewright.runtime.checks import whole_number
from rulewright.runtime.errors import RulewrightError
from rulewright.tables.folds import rarest_class
from rulewright.tables.labels import stratified_folds

RowIndexes = NDArray[np.intp]

_CURE = (
    "Give a number of folds, a share to hold out such as 0.3, a scikit-learn splitter, "
    "or a list of (training rows, held-out rows)."
)


class Split(NamedTuple):
    train: RowIndexes
    test: RowIndexes


# Splits some rows of a table, and numbers them by their places among those rows.
Splitter = Callable[[RowIndexes], list[Split]]


def splits_by_fold(folds: NDArray[Any]) -> list[Split]:
    """Hold out each fold once, given each row's fold."""
    return [Split(np.flatnonzero(folds != f), np.flatnonzero(folds == f)) for f in np.unique(folds)]


def wrapper_splitter(
    cv: Any, classes: NDArray[Any], groups: NDArray[Any] | None, seed: int
) -> Splitter:
    """Read a wrapper's `cv`: a number of folds, a share to hold out, a splitter, or splits."""
    if isinstance(cv, Integral):
        whole_number("cv", cv, 2)
    elif not (isinstance(cv, Real) and 0 < float(cv) < 1):
        return partial(_among, given_splits(cv, classes, groups, _CURE), len(classes))

    def split(rows: RowIndexes) -> list[Split]:
        if groups is None:
            return splits_of(_stratified(cv, classes[rows], seed))
        # scikit-learn's splitter, which contests keep for their ledgers, would spend a budget.
        units = np.unique(groups[rows], return_inverse=True)[1]
        return splits_of(_stratified(cv, rarest_class(classes[rows], units), seed)[units])

    def splits_of(folds: NDArray[Any]) -> list[Split]:
        return _two_sided(splits_by_fold(folds)[: None if isinstance(cv, Integral) else 1])

    return split


def _stratified(cv: Any, classes: NDArray[Any], seed: int) -> NDArray[Any]:
    """The fold of each row or group. A share that is held out is the first of two."""
    n = len(classes)
    if isinstance(cv, Integral):
        return stratified_folds(classes, min(int(cv), n), seed)
    # With a fold for each row, the folds number the rows class by class.
    places = stratified_folds(classes, n, seed).astype(np.int64)
    wanted = int(np.clip(round(float(cv) * n), 1, n - 1))
    return np.asarray((places + 1) * wanted // n == places * wanted // n)


def _among(splits: list[Split], n_rows: int, rows: RowIndexes) -> list[Split]:
    if len(rows) == n_rows:
        return splits
    places = np.full(n_rows, -1)
    places[rows] = np.arange(len(rows))
    sides = ((places[train], places[test]) for train, test in splits)
    return _two_sided([Split(train[train >= 0], test[test >= 0]) for train, test in sides])


def _two_sided(splits: list[Split]) -> list[Split]:
    return [split for split in splits if len(split.train) and len(split.test)]


def given_splits(
    given: Any, classes: NDArray[Any], groups: NDArray[Any] | None, cure: str
) -> list[Split]:
    """Read a scikit-learn splitter, a fold for each row, or (training rows, held-out rows)."""
    rows = np.arange(len(classes))
    try:
        is_splitter = hasattr(given, "get_n_splits")
        parts = list(given.split(rows[:, None], classes, groups) if is_splitter else given)
        if len(parts) == len(rows) and np.isscalar(parts[0]):
            splits = splits_by_fold(np.asarray(parts))
        else:
            splits = [Split(rows[np.asarray(a)], rows[np.asarray(b)]) for a, b in parts]
    except (TypeError, ValueError, IndexError) as error:
        raise RulewrightError(
            f"Cannot split the rows into folds: {str(error).rstrip('.')}. {cure}"
        ) from error
    if not splits or len(_two_sided(splits)) < len(splits):
        raise RulewrightError(f"There is no split, or a fold with no training or test rows. {cure}")
    return splits


class RowSampler:
    """Draws samples of some rows, class by class. A larger sample holds every smaller one."""

    def __init__(self, rows: RowIndexes, classes: NDArray[Any], seed: int) -> None:
        self._rows, self._classes = rows, classes[rows]
        self._counts = np.bincount(self._classes)
        self._chances = np.random.default_rng(seed).random(len(rows), np.float32)

    def draw(self, n_rows: int, least: float) -> RowIndexes:
        """About so many rows, and more if that would leave a class fewer than `least`."""
        if n_rows >= len(self._rows):
            return self._rows
        rates = np.maximum(n_rows / len(self._rows), least / np.maximum(self._counts, 1))
        return self._rows.compress(self._chances < rates.astype(np.float32)[self._classes])
