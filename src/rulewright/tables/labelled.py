"""The rows of a file that have a label, column by column, and the notes on how they were read."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rulewright.errors import RulewrightError
from rulewright.tables.batches import labels_as
from rulewright.tables.cells import Cells, Spelling
from rulewright.tables.frames import as_weights
from rulewright.tables.gathering import Gathered
from rulewright.tables.identifiers import counts_rows, is_key, is_unique_text
from rulewright.tables.judging import as_text, judge, read_numbers
from rulewright.tables.options import ReadOptions, counted, find_column, listing
from rulewright.tables.source import Source
from rulewright.tables.table import Column

Weights = NDArray[np.float64] | None


class LabelledRows:
    """Read the labels first, because they decide which rows are left."""

    def __init__(
        self,
        source: Source,
        options: ReadOptions,
        target: str | None,
        weight: str | None,
        needed: Sequence[str] | None = None,
    ) -> None:
        self.source = source
        self.spelling = Spelling(source, options)
        self.remarks: list[str] = []
        self._weight = weight and find_column(weight, source.names, "the weights")
        self._named = target and find_column(target, source.names, "the target")
        chosen = {self._named, self._weight, *(needed or ())}
        if needed is None or not target:
            chosen.update(set(source.names).difference(options.ignore))
        self.gathered = Gathered(source, [name for name in source.names if name in chosen])
        others = [name for name in self.gathered.names if name != self._weight]
        if not others or (self._named and self._named == self._weight):
            raise RulewrightError("No column is left to be the target. Name one with --target.")
        self.target = self._named or others[-1]
        self._features = [name for name in others if name != self.target]
        if not source.typed:
            self._leave_out_total()

    def _leave_out_total(self) -> None:
        first = self.gathered.cells(self.gathered.names[0])
        if first.name != self.target and first.ends_in_total():
            self.remarks.append(f"Left out {first.unit} {first.lines[-1]:,}, which holds totals.")
            self.gathered.keep_rows(pl.Series(first.lines != first.lines[-1]))

    def read_labels(self, classes: Sequence[Any] | None = None) -> pl.Series:
        cells = self.gathered.cells(self.target)
        self.spelling.can_wait = False
        if classes is None:
            labels = _as_classes(cells._replace(text=judge(cells, self.spelling, keep_words=True)))
        else:
            labels = labels_as(cells, classes, self.spelling)
        if labels.null_count() == len(labels):
            raise RulewrightError(
                f"The target {self.target!r} is empty in every row. Name another with --target."
            )
        if labels.null_count():
            line = cells.lines[labels.is_null().arg_true()[0]]
            self.remarks.append(
                f"Left out {counted(labels.null_count(), 'row')} with no label "
                f"(the first is {cells.unit} {line:,})."
            )
            self.gathered.keep_rows(labels.is_not_null())
        return labels.drop_nulls().alias(self.target)

    def read_weights(self) -> Weights:
        weights = self.gathered.weights
        if self._weight:
            cells = self.gathered.cells(self._weight)
            numbers = read_numbers(cells, self.spelling).cast(pl.Float64)
            wrong = ~(numbers.is_finite() & (numbers >= 0)).fill_null(False)
            if wrong.any():
                raise RulewrightError(
                    f"Weights cannot be negative or missing, but column {self._weight!r} has "
                    f"{cells.first(wrong)}. Mend it, or give the row a weight of 0."
                )
            instead = "" if weights is None else ", in place of the file's own weights"
            self.remarks.append(f"Rows are weighted by {self._weight!r}{instead}.")
            weights = numbers.to_numpy()
        elif weights is not None:
            self.remarks.append("Rows are weighted as the file says.")
        return as_weights(weights, len(self.gathered.lines))

    def features(self) -> Iterator[pl.Series]:
        """The typed columns, but for identifiers, in no fixed order."""
        options = self.spelling.options
        vouched = {*options.categorical, *options.numeric, *options.ordered}
        identifiers = []
        for name, series in self.spelling.in_two_rounds(
            lambda name: judge(self.gathered.cells(name), self.spelling), self._features
        ):
            if name not in vouched and self._is_identifier(name, series):
                identifiers.append(name)
            else:
                yield series.alias(name)
        if identifiers:
            self.remarks.append(
                f"Left out what looks like an identifier: {listing(identifiers)}. "
                "To learn from it, name it in --categorical or --numeric."
            )
        if len(identifiers) == len(self._features):
            raise RulewrightError(
                f"{self.source.name} has no column to learn from besides the target "
                f"{self.target!r}. {' '.join(self.remarks[-1:]) if identifiers else _ONE_COLUMN}"
            )

    def _is_identifier(self, name: str, series: pl.Series) -> bool:
        dtype = series.dtype
        if dtype in (pl.String, pl.Categorical):
            return is_unique_text(series.drop_nulls().n_unique(), series.count())
        if not (dtype.is_integer() or dtype.is_float()):
            return False
        values = series.to_numpy()
        if is_key(name, values):
            return True
        if counts_rows(values):
            self.spelling.warn(name, "{} counts the rows. If it is an identifier, give --ignore.")
        return False

    def notes(self, columns: Sequence[Column], classes: NDArray[Any]) -> list[str]:
        kinds = Counter(column.kind for column in columns)
        rows = counted(len(self.gathered.lines), "row")
        taken = "" if self._named else " (the last column)"
        return [
            f"Read {', '.join([self.source.name, *self.source.facts])}: {rows}.",
            f"Target: {self.target!r}{taken}, with {counted(len(classes), 'class')}: "
            f"{listing(classes.tolist(), 6)}.",
            f"Columns: {', '.join(f'{n:,} {kind}' for kind, n in kinds.most_common())}.",
            *self.spelling.facts(),
            *self.remarks,
            *self.spelling.doubts(),
        ]

    def to_remember(self) -> dict[str, Any]:
        reading = self.spelling.to_remember()
        if not self.source.has_header:
            # Columns are known only by their places, which shift if one is taken out.
            width = len(self.source.names)
            ends_in_target = self.target == self.source.names[-1]
            reading["widths"] = [width, width - 1] if ends_in_target else [width]
        return reading


_ONE_COLUMN = "If its columns were not told apart, give --delimiter."


def _as_classes(cells: Cells) -> pl.Series:
    labels = cells.text
    if labels.dtype.is_float() or labels.dtype.is_decimal():
        labels = labels.cast(pl.Float64).fill_nan(None)
        whole = labels.cast(pl.Int64, strict=False)
        return whole if whole.cast(pl.Float64).equals(labels) else labels
    plain = labels.dtype.is_integer() or labels.dtype == pl.Boolean
    return labels if plain else as_text(cells).text
