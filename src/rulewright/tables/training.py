"""Read a file to learn from, or to score a model on: columns, labels and weights."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rulewright.files import PathLike
from rulewright.tables.batches import by_model, check_columns
from rulewright.tables.frames import LazyValues, as_labels
from rulewright.tables.from_polars import read_columns
from rulewright.tables.labelled import LabelledRows, Weights
from rulewright.tables.layout import Wishes
from rulewright.tables.memory import bytes_to_learn, check_memory
from rulewright.tables.opening import open_source
from rulewright.tables.options import ReadOptions
from rulewright.tables.reading import check_frame_fits
from rulewright.tables.source import Scratch
from rulewright.tables.table import Column, Labels, Table


class Training(NamedTuple):
    name: str
    table: Table
    labels: Labels
    weights: Weights
    notes: list[str]
    reading: dict[str, Any]  # For a model's origin["reading"]: see `ReadOptions.remembering`.


class Labelled(NamedTuple):
    X: pl.DataFrame
    y: pl.Series
    weights: Weights
    notes: list[str]


def read_training(
    source: PathLike,
    *,
    target: str | None = None,
    weight: str | None = None,
    options: ReadOptions,
) -> Training:
    """Read a file one column at a time. The columns of a large one stay on disk."""
    with open_source(source, options, _wishes(target)) as opened:
        options = options.resolved(opened.names)
        n_columns = len(opened.names) - len(options.ignore) - 1
        check_memory(
            bytes_to_learn(opened.n_rows, n_columns),
            f"Learning from {opened.name} (about {opened.n_rows:,} rows of {n_columns:,} columns)",
            "Learn from a sample of its rows, or leave columns out with --ignore.",
        )
        rows = LabelledRows(opened, options, target, weight)
        labels = as_labels(rows.read_labels())
        weights = rows.read_weights()
        store = _Store(on_disk=rows.gathered.is_large)
        for series in rows.features():
            store.add(*read_columns([series])[0])
    table = store.table(opened.names, len(labels.codes))
    notes = rows.notes(table.columns, labels.classes)
    return Training(opened.name, table, labels, weights, notes, rows.to_remember())


def read_frame_and_target(
    source: PathLike,
    *,
    target: str | None = None,
    weight: str | None = None,
    options: ReadOptions,
) -> Labelled:
    """What `read_training` reads, as a polars frame and series."""
    with open_source(source, options, _wishes(target)) as opened:
        check_frame_fits(opened)
        rows = LabelledRows(opened, options.resolved(opened.names), target, weight)
        y = rows.read_labels()
        classes = as_labels(y).classes
        weights = rows.read_weights()
        features = {series.name: series for series in rows.features()}
    X = pl.DataFrame({name: features[name] for name in opened.names if name in features})
    columns = [read_columns([series])[0][0] for series in X]
    return Labelled(X, y, weights, rows.notes(columns, classes))


def read_labelled(
    source: PathLike,
    columns: Sequence[Column],
    target: str | None,
    classes: Sequence[Any],
    *,
    weight: str | None = None,
    options: ReadOptions,
    or_last: bool = False,
) -> Labelled:
    """Read `columns` by a model's types, and the labels as the type of its `classes`."""
    wanted = {column.name: column for column in columns}
    with open_source(source, options, _wishes(target, *wanted)) as opened:
        check_columns(opened, list(wanted), options)
        check_frame_fits(opened)
        if or_last and target not in opened.names and opened.names[-1] not in wanted:
            target = None
        rows = LabelledRows(opened, options.resolved(opened.names), target, weight, list(wanted))
        if target is None:
            rows.remarks.append(f"Target: {rows.target!r} (the last column).")
        y = rows.read_labels(classes)
        weights = rows.read_weights()
        typed = dict(
            rows.spelling.in_two_rounds(
                lambda name: by_model(rows.gathered.cells(name), wanted[name], rows.spelling),
                wanted,
            )
        )
    # A frame with no columns would have no rows.
    X = pl.DataFrame({name: typed[name] for name in wanted} or [y])
    return Labelled(X, y, weights, rows.remarks + rows.spelling.doubts())


def _wishes(*names: str | None) -> Wishes:
    return Wishes(frozenset(name for name in names if name))


class _Store:
    """Typed columns, in memory or each in a file of its own."""

    def __init__(self, *, on_disk: bool) -> None:
        self._scratch = Scratch() if on_disk else None
        self._columns: dict[str, tuple[Column, Any]] = {}

    def add(self, column: Column, values: NDArray[Any]) -> None:
        if self._scratch is None:
            self._columns[column.name] = column, values
        else:
            file = f"{len(self._columns)}.npy"
            np.save(self._scratch.folder / file, values)
            self._columns[column.name] = column, file

    def table(self, order: Sequence[str], n_rows: int) -> Table:
        columns, held = zip(*(self._columns[n] for n in order if n in self._columns), strict=True)
        if (scratch := self._scratch) is None:
            return Table(columns, held, n_rows, screened=True)
        values = LazyValues(lambda index: np.load(scratch.folder / held[index]), len(held))
        return Table(columns, values, n_rows, screened=True)
