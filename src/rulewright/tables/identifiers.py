"""Find columns that name rows instead of describing them."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulewright.runtime.errors import notify
from rulewright.tables.table import Table

# In a smaller table, distinct values in every row are no surprise.
FEW_VALUES = 20
_NAMED_AS_KEY = re.compile(
    r"(?i:(^|[\W_])(id|key|uuid|guid|index|idx|no|nr|num|number|row|rowid)[\W_]*$|^id[\W_]|^unnamed)"
    r"|[a-z](Id|ID|Key|No|Nr|Number)$|^#?$"
)


def identifier_columns(table: Table) -> list[int]:
    """Text that hardly ever repeats, and unique whole numbers that are named like keys.

    A row counter with another name may be a real quantity, such as a day, so it gets only a notice.
    """
    if table.screened:
        return []
    return [index for index in range(len(table.columns)) if is_identifier(table, index)]


def is_identifier(table: Table, index: int) -> bool:
    name, kind, categories, *_ = table.columns[index]
    if kind == "categorical" and len(categories) >= FEW_VALUES:
        codes = table.values[index]
        known = codes[codes >= 0]
        return is_unique_text(int(np.count_nonzero(np.bincount(known))), len(known))
    if kind == "numeric" and table.named:
        values = table.values[index]
        if is_key(name, values):
            return True
        if counts_rows(values):
            notify(f"Column {name!r} counts the rows. If it is an identifier, leave it out.")
    return False


def is_unique_text(n_distinct: int, n_filled: int) -> bool:
    return n_distinct >= max(FEW_VALUES, 0.9 * n_filled)


def is_key(name: str, values: NDArray[Any]) -> bool:
    if len(values) < FEW_VALUES or values.item(0) % 1 or not _NAMED_AS_KEY.search(name):
        return False
    known = values[np.isfinite(values)]
    return not (known % 1).any() and is_unique_text(len(np.unique(known)), len(known))


def counts_rows(values: NDArray[Any]) -> bool:
    """Whole numbers that rise by one from row to row, but for a few rows that were left out."""
    if len(values) < FEW_VALUES:
        return False
    span = values.item(-1) - values.item(0) + 1
    if not len(values) <= span <= 1.1 * len(values):
        return False
    return bool((values[1:] > values[:-1]).all() and (np.floor(values) == values).all())
