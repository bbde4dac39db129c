"""A model's mistakes as the outcome: its predictions, set against the true classes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulewright.rules.labels import LabelIndex, plain_labels
from rulewright.runtime.errors import RulewrightError, counted, listing, notify, suggest
from rulewright.tables.convert import take
from rulewright.tables.labels import as_labels
from rulewright.tables.table import CODED_KINDS, Labels, Table

_CURE = "Give the predicted class of each row, and not a score or a probability."


def error_labels(table: Table, labels: Labels, predictions: Any) -> tuple[Table, Labels]:
    """Return the table without the predictions' column, and "right" or "wrong" for each row."""
    if isinstance(predictions, str):
        names = [column.name for column in table.columns]
        if predictions not in names:
            raise RulewrightError(
                f"The predictions are to be in the column {predictions!r}, which is not among "
                f"those beside the target {labels.name!r}.{suggest(predictions, names)}"
            )
        at = names.index(predictions)
        predictions = _cells(table, at)
        table = take(table, columns=[j for j in range(len(names)) if j != at])
    try:
        predicted = as_labels(predictions)
    except RulewrightError as error:
        raise RulewrightError(f"The predictions have gaps, or are no classes. {_CURE}") from error
    if len(predicted.codes) != table.n_rows:
        raise RulewrightError(
            f"X has {table.n_rows:,} rows, but there are {len(predicted.codes):,} predictions. "
            "Give one for each row."
        )
    index, values = LabelIndex(plain_labels(labels.classes)), plain_labels(predicted.classes)
    found = [index.find(value) for value in values]
    codes = np.array([-1 if k is None else k for k in found])[predicted.codes]
    if strange := [value for value, k in zip(values, found, strict=True) if k is None]:
        n_rows = int((codes < 0).sum())
        cause = (
            f"The predictions of {counted(n_rows, 'row')} are none of the classes "
            f"({listing(plain_labels(labels.classes))}), but {listing(strange)}."
        )
        if 2 * n_rows > table.n_rows:
            raise RulewrightError(f"{cause} {_CURE}")
        notify(f"{cause} They count as wrong.")
    wrong = (codes != labels.codes).astype(np.int32)
    return table, Labels(np.array(["right", "wrong"], object), wrong, "prediction")


def _cells(table: Table, at: int) -> NDArray[Any]:
    column, values = table.columns[at], table.values[at]
    if column.kind in CODED_KINDS:
        # The code of a missing value is -1, which picks the last.
        return np.array([*(column.categories or (False, True)), None], object).take(values)
    return values if column.kind == "numeric" else values.astype("datetime64[us]")
