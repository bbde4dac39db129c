"""A short digest of the training rows, by which a model knows them again."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulewright.rules.labels import LabelIndex, plain_labels
from rulewright.rules.origin import Fingerprint
from rulewright.rules.rule import AnyRules, Rules, used_columns
from rulewright.tables.align import align, own_column
from rulewright.tables.labels import as_labels
from rulewright.tables.table import Column, Labels, Table

# A few columns tell two samples apart, and cost a fit next to nothing.
_HASHED_COLUMNS = 2
_BLOCK_ROWS = 8192  # Small enough to stay in the cache.
_FACTORS = np.array([0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB], np.uint64)[
    :, None
]
_HALF = np.uint64(32)


def with_fingerprint(model: AnyRules, table: Table, labels: Labels) -> AnyRules:
    """The model, remembering in its origin that it was learned from these rows."""
    names, all_names = hashed_columns(model), [column.name for column in table.columns]
    values = [table.values[all_names.index(name)] for name in names]
    return _remembering(model, names, _digest(table.n_rows, sum_of_hashes(labels.codes, values)))


def hashed_columns(model: Rules) -> list[str]:
    return [column.name for column in used_columns(model)[:_HASHED_COLUMNS]]


def with_digest(model: AnyRules, n_rows: int, hashes: int) -> AnyRules:
    return _remembering(model, hashed_columns(model), _digest(n_rows, hashes))


def _remembering(model: AnyRules, columns: list[str], digest: str) -> AnyRules:
    fingerprint = Fingerprint(tuple(columns), digest)
    return model.noting(fingerprint=fingerprint)


def is_training_data(model: Rules, X: Any, y: Any) -> bool | None:
    """Whether these are the training rows, all of them and no others, in any order.

    None means that the model does not say, as one read from rule text does not.
    """
    if (fingerprint := model.provenance.fingerprint) is None:
        return None
    names = fingerprint.columns
    columns = [column for column in used_columns(model) if column.name in names]
    if len(columns) != len(names) or len(names) > _HASHED_COLUMNS:
        return None
    labels, index = as_labels(y), LabelIndex(model.classes)
    found = [index.find(label) for label in plain_labels(labels.classes)]
    if None in found:
        return False
    codes = np.array(found).take(labels.codes)
    full = [_as_trained(model, column, X) for column in columns]
    digest = _digest(len(codes), sum_of_hashes(codes, align(X, full, model.columns).values))
    if digest == fingerprint.digest:
        return True
    is_as_long = fingerprint.digest.startswith(f"{len(codes)}-")
    return None if is_as_long and any(column.others for column in full) else False


def _as_trained(model: Rules, column: Column, X: Any) -> Column:
    """The digest is of codes among all the training categories, which only those rows can give."""
    if not column.others:
        return column
    given = own_column(X, column, model.columns)
    is_alike = len(given.categories) == len(column.categories) + column.others
    return given._replace(name=column.name) if is_alike else column


def _digest(n_rows: int, hashes: int) -> str:
    return f"{n_rows}-{hashes % 2**64:016x}"


def sum_of_hashes(codes: NDArray[Any], columns: Iterable[NDArray[Any]]) -> int:
    """The sum of a hash of each row, which no order of the rows changes."""
    arrays, total = list(columns), 0
    for start in range(0, len(codes), _BLOCK_ROWS):
        block = slice(start, start + _BLOCK_ROWS)
        cells = np.array([codes[block], *(values[block] for values in arrays)], np.float64)
        # Equal values get equal bits, whatever their width: there is one zero, and one NaN.
        cells += 0.0
        np.putmask(cells, np.isnan(cells), np.nan)
        bits = cells.view(np.uint64)
        bits ^= bits >> _HALF
        bits *= _FACTORS[: len(bits)]
        rows = np.add.reduce(bits)
        total += np.add.reduce(rows ^ (rows >> _HALF)).item()
    return total
