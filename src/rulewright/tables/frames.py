"""From the user's frames and arrays to typed tables, labels and weights."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rulewright.errors import RulewrightError
from rulewright.tables.conforming import conform
from rulewright.tables.containers import made_up_names, open_container
from rulewright.tables.labels import as_labels, as_weights
from rulewright.tables.limits import check_width
from rulewright.tables.table import Column, Table

__all__ = ["LazyValues", "as_labels", "as_table", "as_weights", "check_names", "conform", "take"]

# An array of whole numbers with more cells than this becomes floats one column at a time.
_LARGE = 10_000_000


class LazyValues(Sequence[NDArray[Any]]):
    """Columns that are loaded each time they are asked for, and never kept."""

    def __init__(self, load: Callable[[int], NDArray[Any]], n_columns: int) -> None:
        self._load = load
        self._indexes = range(n_columns)

    def __len__(self) -> int:
        return len(self._indexes)

    @overload
    def __getitem__(self, index: int) -> NDArray[Any]: ...
    @overload
    def __getitem__(self, index: slice) -> list[NDArray[Any]]: ...
    def __getitem__(self, index: int | slice) -> NDArray[Any] | list[NDArray[Any]]:
        if isinstance(index, slice):
            return list(map(self._load, self._indexes[index]))
        return self._load(self._indexes[index])

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)  # Another process cannot count on the source.


def as_table(X: Any) -> Table:
    """Type the columns of a frame, an array or a list of rows. Floats are not copied."""
    if isinstance(X, Table):
        return X
    names, n_rows, read, named = open_container(X)
    shape = (n_rows, len(names))
    if not n_rows:
        raise RulewrightError(
            f"The table has no rows: found 0 sample(s) (shape={shape}) while a minimum of 1 "
            "is required."
        )
    if not names:
        raise RulewrightError(
            f"The table has no columns: found 0 feature(s) (shape={shape}) while a minimum of 1 "
            "is required."
        )
    check_width(len(names))
    check_names(names)
    if type(X) is np.ndarray and X.dtype.kind in "iu" and X.size > _LARGE:
        numeric = tuple(Column(name, "numeric") for name in made_up_names(len(names)))
        return Table(numeric, LazyValues(lambda i: read([i])[0][1], len(names)), n_rows, named)
    columns, values = zip(*read(range(len(names))), strict=True)
    return Table(columns, values, n_rows, named)


def check_names(names: Sequence[str]) -> None:
    if len(set(names)) < len(names):
        name, count = Counter(names).most_common(1)[0]
        raise RulewrightError(
            f"Duplicate column name: {count} columns are called {name!r}. Rename or remove one."
        )


def take(
    table: Table, rows: ArrayLike | slice | None = None, columns: Iterable[int] | None = None
) -> Table:
    """A subset of rows (indexes, a mask or a slice) and of column indexes. Categories stay."""
    indexes = range(len(table.columns)) if columns is None else list(columns)
    chosen: Any = slice(None) if rows is None else rows
    if isinstance(chosen, slice):
        n_rows = len(range(table.n_rows)[chosen])
    else:
        chosen = np.asarray(chosen)
        chosen = np.flatnonzero(chosen) if chosen.dtype == bool else chosen.astype(np.intp)
        n_rows = len(chosen)
    values = LazyValues(lambda index: table.values[indexes[index]][chosen], len(indexes))
    return Table(
        tuple(table.columns[index] for index in indexes),
        values if isinstance(table.values, LazyValues) else list(values),
        n_rows,
        table.named,
        table.screened,
    )
