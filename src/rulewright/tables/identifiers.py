"""Find columns that name rows instead of describing them."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulewright.tables.table import MISSING, Column, Table

# In a smaller table, distinct values in every row are no surprise.
_LEAST_ROWS = 20
_NAMED_AS_KEY = re.compile(
    r"(?i:(^|[\W_])(id|key|uuid|guid|index|idx|no|nr|num|number|row|rowid)\W*$|^id[\W_]|^unnamed)"
    r"|[a-z](Id|ID|Key|No|Nr|Number)$|^$"
)


def identifier_columns(table: Table) -> list[int]:
    """Text that hardly ever repeats, row counters, and unique whole numbers named like keys."""
    if table.n_rows < _LEAST_ROWS:
        return []
    return [
        index
        for index, column in enumerate(table.columns)
        if (column.kind == "categorical" and _is_unique_text(table, index))
        or (column.kind == "numeric" and _is_key(column, table.values[index], table.named))
    ]


def _is_unique_text(table: Table, index: int) -> bool:
    if len(table.columns[index].categories) < _LEAST_ROWS:
        return False
    codes = table.values[index]
    known = codes[codes != MISSING]
    distinct = np.count_nonzero(np.bincount(known))
    return bool(distinct >= max(_LEAST_ROWS, 0.9 * len(known)))


def _is_key(column: Column, values: NDArray[Any], named: bool) -> bool:
    first, second, last = values.item(0), values.item(1), values.item(-1)
    if first == second or not (first.is_integer() and last.is_integer()):
        return False
    if _NAMED_AS_KEY.search(column.name):
        return bool((values == np.floor(values)).all() and len(np.unique(values)) == len(values))
    # A counter starts at 0 or 1. It may skip a few rows that were left out.
    counts_rows = named and first in (0, 1) and len(values) <= last - first + 1 <= 1.1 * len(values)
    return bool(counts_rows and (np.diff(values) >= 1).all())
