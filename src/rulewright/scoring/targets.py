"""The target of any estimator: classes, or amounts."""

from typing import Any

import numpy as np

from rulewright.runtime.errors import RulewrightError, notify
from rulewright.tables.labels import as_labels
from rulewright.tables.table import Labels

_MOST_LIKELY_CLASSES = 20


class Amounts(Labels):
    """A regression's target. `classes` holds its distinct values."""

    __slots__ = ()


def labels_or_amounts(y: Any, task: str | None) -> Labels:
    """With no `task`, numbers are classes wherever they can be."""
    if task == "regression":
        return as_amounts(y)
    try:
        labels = as_labels(y)
    except RulewrightError as error:
        try:
            quantity = as_amounts(y)
        except ValueError:
            raise error from None
        if task is not None:
            raise RulewrightError(
                f"{error} To predict the quantity itself, let only regressors compete."
            ) from None
        return quantity
    n_classes = len(labels.classes)
    if task is None and labels.classes.dtype.kind in "iuf" and n_classes > _MOST_LIKELY_CLASSES:
        notify(
            f"The {n_classes:,} whole numbers in {labels.name!r} are taken as classes. If they are "
            "a quantity, give --task regression (task=)."
        )
    return labels


def as_amounts(y: Any) -> Amounts:
    name = getattr(y, "name", None)
    name = name if isinstance(name, str) and name else "target"
    cells = np.asarray(y)
    if cells.ndim == 0 or cells.shape[1:] not in ((), (1,)):
        raise RulewrightError(
            f"The target has the shape {cells.shape}. Give one column, with a number for each row."
        )
    try:
        has_text = cells.dtype == object and any(isinstance(cell, str) for cell in cells.flat)
        if has_text or cells.dtype.kind not in "biufO":
            raise TypeError
        values = cells.astype(np.float64).ravel()
    except (TypeError, ValueError):
        raise RulewrightError(
            f"The target {name!r} does not hold numbers, which a regression needs. Choose another "
            "target, or use a classifier."
        ) from None
    if len(unusable := np.flatnonzero(~np.isfinite(values))):
        raise RulewrightError(
            f"The target {name!r} is missing or infinite in {len(unusable):,} of its rows, first "
            f"in row {unusable[0]}. Leave those rows out."
        )
    distinct, codes = np.unique(values, return_inverse=True)
    return Amounts(distinct, codes.astype(np.int32), name)
