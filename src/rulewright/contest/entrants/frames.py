"""A typed table as the data frame that a contestant is given."""

from collections.abc import Collection
from importlib.util import find_spec
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.compose import ColumnTransformer, make_column_selector

from rulewright.tables.table import Column, Table


def as_frame(table: Table, categories: Collection[str] = ()) -> Any:
    """A pandas frame, which most pipelines expect, or a polars one where pandas is absent.

    The columns in `categories` get a category type, with the same levels for any rows.
    """
    columns = zip(table.columns, table.values, strict=True)
    if find_spec("pandas") is None:
        return pl.DataFrame([_series(c, values, c.name in categories) for c, values in columns])
    import pandas as pd

    return pd.DataFrame(
        {
            column.name: pd.Categorical.from_codes(
                np.maximum(values, -1), column.categories, ordered=column.kind == "ordered"
            )
            if column.name in categories
            else _cells(column, values)
            for column, values in columns
        }
    )


def category_columns(table: Table, frame: Any = None) -> frozenset[str]:
    """Those that the user's frame typed as categories. A file has no frame, and all its text is."""
    coded = frozenset(c.name for c in table.columns if c.kind in ("categorical", "ordered"))
    if frame is None:
        return coded
    types = getattr(frame, "dtypes", getattr(getattr(frame, "schema", None), "types", ()))
    return coded.intersection(
        column.name
        for column, dtype in zip(table.columns, types, strict=False)
        if str(dtype).lower().startswith(("categor", "enum", "dictionary"))
    )


def picks_text_columns(estimator: Any) -> bool:
    """Whether it picks columns by a text type, and so would pass over categories in silence."""
    parts = (estimator, *estimator.get_params().values())
    pickers = [
        columns
        for part in parts
        if isinstance(part, ColumnTransformer)
        for *_, columns in part.transformers
        if isinstance(columns, make_column_selector)
    ]
    types = repr([(one.dtype_include, one.dtype_exclude) for one in pickers]).lower()
    return "categor" not in types and any(word in types for word in ("object", "str", "'o'"))


def _series(column: Column, values: NDArray[Any], is_category: bool) -> pl.Series:
    cells = _cells(column, values)
    dtype = pl.Enum(column.categories) if is_category else None
    return pl.Series(column.name, cells.tolist() if cells.dtype == object else cells, dtype)


def _cells(column: Column, values: NDArray[Any]) -> Any:
    if column.kind == "numeric":
        return values
    if column.kind == "boolean":
        return np.where(values < 0, np.nan, values) if (values < 0).any() else values.astype(bool)
    if column.kind in ("date", "datetime"):
        return values.astype("timedelta64[us]") + np.datetime64(0, "us")
    return np.array([*column.categories, None, None], object)[values]
