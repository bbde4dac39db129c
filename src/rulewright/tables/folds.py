"""Rows that belong together or follow each other, and the folds that heed that."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulewright.runtime.errors import RulewrightError, suggest
from rulewright.tables.convert import TrainingSet, as_table
from rulewright.tables.labels import stratified_folds
from rulewright.tables.table import CODED_KINDS, Table, Ties


class Fold(NamedTuple):
    """Two masks of the rows. Where time has an order, some rows are in neither."""

    train: NDArray[np.bool_]
    test: NDArray[np.bool_]


def read_ties(table: Table, groups: Any, time: Any = None) -> Ties | None:
    """Each of the two is a column's name, a value for each row, or None."""
    if groups is None and time is None:
        return None
    return Ties(_ranks(table, groups, "group"), _ranks(table, time, "time"))


def _ranks(table: Table, given: Any, what: str) -> NDArray[np.intp] | None:
    if given is None:
        return None
    index, names = 0, [column.name for column in table.columns]
    if isinstance(given, str):
        if given not in names:
            raise RulewrightError(
                f"Unknown column {given!r} for the {what}s.{suggest(given, names)}"
            )
        index = names.index(given)
    elif hasattr(given, "__len__") and len(given) == table.n_rows:
        table = as_table({what: given})
    else:
        raise RulewrightError(f"Give the {what}s as a column's name, or one for each row.")
    kind, values = table.columns[index].kind, table.values[index]
    if (values < 0 if kind in CODED_KINDS else np.isnan(values)).any():
        raise RulewrightError(f"Some rows have no {what}. Fill it in, or leave those rows out.")
    if what == "time" and kind == "categorical":
        raise RulewrightError(
            "The times are text, which has no order. Give dates, numbers or ordered categories."
        )
    distinct, ranks = np.unique(values, return_inverse=True)
    if len(distinct) < 2:
        raise RulewrightError(f"All rows have one {what}. Give two or more {what}s, or none.")
    return ranks


def deal_folds(
    classes: NDArray[np.int32], ties: Ties | None, n_folds: int, seed: int, every_row: bool = False
) -> list[Fold]:
    """Stratified folds that divide no group. Too few groups or times give fewer folds.

    With times, the later half of the rows is tested, the latest first, and only earlier rows are
    learned from. If `every_row` must be tested, each stretch of time is tested on all the others.
    """
    groups, times = ties or Ties()
    if groups is not None:
        units = np.unique(groups, return_inverse=True)[1]
        dealt = stratified_folds(rarest_class(classes, units), n_folds, seed)[units]
    elif times is not None:
        dealt = _stretches(times, n_folds)
    else:
        dealt = stratified_folds(classes, n_folds, seed)
    folds = [Fold(dealt != fold, dealt == fold) for fold in range(n_folds)]
    if times is not None and not every_row:
        stretch = _stretches(times, 2 * n_folds)
        start = min(max(n_folds, stretch.min() + 1), stretch.max())
        if groups is None:
            folds = [Fold(stretch < at, stretch == at) for at in range(start, 2 * n_folds)][::-1]
        else:
            folds = [Fold(a & (stretch < start), b & (stretch >= start)) for a, b in folds]
    return [fold for fold in folds if fold.train.any() and fold.test.any()]


def _stretches(times: NDArray[np.intp], n_stretches: int) -> NDArray[np.int32]:
    """Of about equally many rows. Rows of one time stay together."""
    sizes = np.bincount(times)
    middles = (sizes.cumsum() - sizes / 2) / len(times)
    return np.asarray((middles * n_stretches).astype(np.int32)[times])


def rarest_class(classes: NDArray[Any], units: NDArray[Any]) -> NDArray[np.int32]:
    """Of each group, as a rank. Groups with a rare class are then spread over the folds."""
    ranks = np.bincount(classes).argsort(kind="stable").argsort()
    rarest = np.full(units.max() + 1, len(ranks))
    np.minimum.at(rarest, units, ranks[classes])
    return rarest.astype(np.int32)


def design_effect(training: TrainingSet, *, counted: bool) -> float:
    """How many times more the classes' shares vary than if the rows of a group were independent.

    A row's residual is its class, one-hot, less the shares. The square of each group's sum of them
    is set against the squares of each row's. A `counted` row is as many rows as it weighs.
    """
    table, labels, weights = training
    if table.ties is None or (groups := table.ties.groups) is None:
        return 1.0
    weights = np.ones(table.n_rows) if weights is None else weights
    shares = training.class_counts() / weights.sum()
    own, alike, sizes = shares[labels.codes], shares @ shares, np.bincount(groups, weights)
    cells = np.unique(groups * len(shares) + labels.codes, return_inverse=True)[1]
    of_groups = (np.bincount(cells, weights) ** 2).sum() + alike * sizes @ sizes
    of_groups -= 2 * sizes @ np.bincount(groups, weights * own)
    of_rows = (weights if counted else weights**2) @ (1 - 2 * own + alike)
    # The shares were fitted to these same groups, which hides one group's worth.
    hidden = 1 - sizes @ sizes / sizes.sum() ** 2
    return max(float(of_groups / (of_rows * hidden)), 1.0) if min(of_rows, hidden) > 1e-9 else 1.0
