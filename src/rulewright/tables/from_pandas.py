"""Typed columns from pandas. Only a pandas object leads here, so the import is free."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from rulewright.tables.columns import (
    Typed,
    from_array,
    from_codes,
    from_levels,
    from_objects,
    refuse_type,
)
from rulewright.tables.table import MISSING, Column


def read_columns(frame: Any, names: Sequence[str], indexes: Sequence[int]) -> list[Typed]:
    # The public way builds a Series for each column, which costs more than all the rest.
    array_at = getattr(frame, "_get_column_array", None) or (lambda i: frame.iloc[:, i].array)
    return [_read(names[index], array_at(index)) for index in indexes]


def categories_of(array: Any) -> list[Any]:
    held = array.dtype.categories.array
    if isinstance(held, pd.arrays.ArrowExtensionArray):
        return held.__arrow_array__().to_pylist()  # type: ignore[no-any-return]
    return held.tolist()  # type: ignore[no-any-return]


def _read(name: str, array: Any) -> Typed:
    if type(array) is np.ndarray:
        return from_array(name, array)
    if isinstance(array, pd.Categorical):
        return _from_categorical(name, array)
    dtype = array.dtype
    if isinstance(dtype, pd.ArrowDtype):
        from rulewright.tables.from_polars import from_arrow_column

        return from_arrow_column(name, array.__arrow_array__())
    if isinstance(dtype, pd.StringDtype | pd.IntervalDtype):
        codes, distinct = array.factorize()
        return from_codes(name, codes, np.asarray(distinct, object).__getitem__)
    if isinstance(dtype, pd.PeriodDtype):
        return from_array(name, np.asarray(array.to_timestamp()))
    if isinstance(dtype, pd.DatetimeTZDtype):
        return from_array(name, np.asarray(array.tz_convert(None)))
    if isinstance(dtype, pd.BooleanDtype):
        flags = array.to_numpy(bool, na_value=False)
        return Column(name, "boolean"), np.where(array.isna(), np.int8(MISSING), flags)
    if dtype.kind in "iuf":
        return Column(name, "numeric"), array.to_numpy(np.float64, na_value=np.nan)
    if dtype.kind in "bmM":
        return from_array(name, np.asarray(array))
    if dtype.kind == "O":
        return from_objects(name, list(array))
    raise refuse_type(name, dtype)


def _from_categorical(name: str, array: Any) -> Typed:
    categories = categories_of(array)
    if array.dtype.ordered:
        return from_levels(name, array.codes, categories)
    return from_codes(name, array.codes, categories.__getitem__, len(categories))
