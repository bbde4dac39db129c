"""Encoding, selecting and fitting, each from training rows alone."""

from collections.abc import Callable
from copy import deepcopy
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.base import clone

from rulewright.contest.classifiers import CheapestClass
from rulewright.contest.learners import Learner
from rulewright.contest.measures import Measure
from rulewright.contest.spaces import Parameters
from rulewright.selection.base import Selector
from rulewright.selection.encoding import Encoder
from rulewright.tables.table import Column, Table

ENCODINGS = ("numbers", "scaled", "frame", "table")


class Encoded(NamedTuple):
    """Training rows as a learner takes them, and the way to make other rows match."""

    X: Any
    codes: NDArray[Any]
    encode: Callable[[Table], Any]


def encode_training(table: Table, codes: NDArray[Any], encoding: str) -> Encoded:
    encode: Callable[[Table], Any]
    if encoding in ("numbers", "scaled"):
        encode = Encoder(table, scale=encoding == "scaled").encode
    else:
        encode = _as_frame if encoding == "frame" else _as_it_is
    return Encoded(encode(table), codes, encode)


def configured(learner: Learner, parameters: Parameters, seed: int) -> Learner:
    """The learner with one setting. Its estimator is unfitted, so a copy does for a slow clone."""
    estimator = deepcopy(learner.estimator)
    if parameters:
        estimator.set_params(**clone(parameters, safe=False))
    _close_seeds(estimator, seed)
    return learner._replace(estimator=estimator)


def fit_learner(learner: Learner, training: Encoded, measure: Measure, seed: int) -> Any:
    estimator = deepcopy(learner.estimator)
    np.random.seed(seed)  # noqa: NPY002
    # A user's estimator is fitted as it was given. A built-in one is told what mistakes cost.
    costs = measure.stakes(training.codes) if learner.built_in else None
    if costs is not None and len(costs) > 1 and learner.encoding == "table":
        estimator.set_params(cost=costs)
    # An estimator may overwrite its input, which later runs need.
    is_shared = isinstance(training.X, np.ndarray) or learner.encoding == "frame"
    X = _copy(training.X) if is_shared and not learner.built_in else training.X
    estimator.fit(X, measure.classes[training.codes])
    if costs is not None and learner.encoding != "table":
        return CheapestClass(estimator, costs)
    return estimator


def select_columns(
    selector: Any, table: Table, y: NDArray[Any], seed: int, **limits: Any
) -> tuple[list[int], bool]:
    """The indexes of the columns kept, and whether time ended the search."""
    selector = clone(selector).set_params(**limits)
    _close_seeds(selector, seed)
    np.random.seed(seed)  # noqa: NPY002
    if isinstance(selector, Selector):
        kept = selector.fit(table, y).get_support(indices=True)
    else:
        # scikit-learn's selectors see a category as several columns. Any of them keeps it whole.
        encoder = Encoder(table)
        kept = np.unique(encoder.sources[selector.fit(encoder.encode(table), y).get_support()])
    return kept.tolist(), not getattr(selector, "finished_", True)


def _close_seeds(estimator: Any, seed: int) -> None:
    """Leave nothing to chance, or a replay would give other errors."""
    unseeded = {
        name: seed
        for name, value in estimator.get_params().items()
        if value is None and name.rpartition("__")[2] == "random_state"
    }
    if unseeded:
        estimator.set_params(**unseeded)


def _copy(X: Any) -> Any:
    return X.clone() if isinstance(X, pl.DataFrame) else X.copy()


def _as_it_is(table: Table) -> Table:
    return table


def _as_frame(table: Table) -> Any:
    """A pandas frame, which most pipelines expect, or a polars one where pandas is absent."""
    cells = {
        column.name: _cells(column, values)
        for column, values in zip(table.columns, table.values, strict=True)
    }
    if find_spec("pandas") is None:
        listed = {name: c.tolist() if c.dtype == object else c for name, c in cells.items()}
        return pl.DataFrame(listed)
    import pandas as pd

    return pd.DataFrame(cells)


def _cells(column: Column, values: NDArray[Any]) -> Any:
    if column.kind == "numeric":
        return values
    if column.kind == "boolean":
        return np.where(values < 0, np.nan, values) if (values < 0).any() else values.astype(bool)
    if column.kind in ("date", "datetime"):
        return values.astype("timedelta64[us]") + np.datetime64(0, "us")
    return np.array([*column.categories, None, None], object)[values]
