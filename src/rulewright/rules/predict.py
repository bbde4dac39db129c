"""A model's answers for the user's own frames and arrays.

Each function gives its notice about categories at once, unless it is handed a `CategoryWatch`,
which gathers one notice over many batches.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from rulewright.rules.decisions import decision_of
from rulewright.rules.decisions.reasons import check_reason_count, first_reasons
from rulewright.rules.frames import frame_kind, like_rows
from rulewright.rules.labels import class_index, named_class, plain_labels
from rulewright.rules.privacy import twins
from rulewright.rules.rule import Rules, rule_numbers, rule_place
from rulewright.runtime.errors import RulewrightError, counted, first_few, notify, suggest
from rulewright.tables.align import AbsentColumnError, align
from rulewright.tables.columns import category_text, fold
from rulewright.tables.convert import made_up_names, open_container
from rulewright.tables.table import UNSEEN, Column, Table

if TYPE_CHECKING:
    import polars as pl

_SHOWN = 5
# The search for the nearest name compares every pair.
_MOST_COMPARED = 200


class CategoryWatch:
    """Gathers the categories that a model and its data do not share, for one notice."""

    def __init__(self, model: Rules) -> None:
        self._model = model
        self._unseen: dict[str, dict[str, None]] = {}
        self._rows: Counter[str] = Counter()
        self._met: set[tuple[str, str]] = set()

    def look(self, X: Any, table: Table) -> None:
        for column, codes in zip(table.columns, table.values, strict=True):
            if not (column.categories or column.others) or not table.n_rows:
                continue
            if codes.min() == UNSEEN:
                rows = codes == UNSEEN
                self._rows[column.name] += int(rows.sum())
                found = _given_categories(self._model, X, column, rows)
                self._unseen.setdefault(column.name, {}).update(dict.fromkeys(found))
            if self._model.from_text:
                met = np.bincount(codes[codes >= 0]).nonzero()[0]
                self._met.update((column.name, column.categories[code]) for code in met)

    def report(self) -> None:
        if not self._rows:
            return
        sentences = list(self._misspellings()) if self._model.from_text else []
        listed = [
            f"{column.name!r} ({evidence})"
            for column in decision_of(self._model).columns
            if column.name in self._rows and (evidence := self._evidence(column))
        ]
        if listed:
            sentences.append(
                "Unseen categories, which the model was not trained on, are in "
                f"{first_few(listed, _SHOWN)}. "
                "They pass only the tests !=, not in and is not missing."
            )
        if sentences:
            notify(" ".join(sentences))

    def _evidence(self, column: Column) -> str:
        """What shows that some of a column's unlisted categories are new, if anything does."""
        unlisted = self._unseen[column.name]
        # Rule text lists all the categories of an ordered column, and of no other.
        if self._model.from_text and column.kind != "ordered":
            return ""
        if not column.others:
            rows, examples = counted(self._rows[column.name], "row"), _examples(unlisted)
            return f"{rows}: {examples}" if examples else rows
        # The model would list any other spelling of a category that a rule names.
        tests = (test for rule in self._model.rules for test in rule.conditions)
        named = {name for test in tests if test.column == column.name for name in test.categories}
        if respelt := twins(unlisted, named):
            return _examples(respelt)
        # By folded text, as reading the training file may have merged spellings.
        n_new = len(set(map(fold, unlisted))) - column.others
        return f"at least {n_new:,} new" if n_new > 0 else ""

    def _misspellings(self) -> Iterator[str]:
        """Categories that a rule names and no row has, where some row has one much like it."""
        absent: dict[tuple[str, str], int] = {}
        for at, rule in enumerate(self._model.rules):
            for test in rule.conditions:
                for category in test.categories:
                    if (test.column, category) not in self._met:
                        absent.setdefault((test.column, category), at)
        for (name, category), at in list(absent.items())[:_MOST_COMPARED]:
            if nearest := suggest(category, self._unseen.get(name, ())):
                place = rule_place(self._model, at)
                yield f"No row has {category!r} in {name!r}, which {place} tests.{nearest}"


def _examples(categories: Iterable[str]) -> str:
    return first_few(map(repr, categories), _SHOWN)


def model_table(model: Rules, X: Any, watch: CategoryWatch | None = None) -> Table:
    """The columns of X that the rules use, coded by the model's categories."""
    trained = _text_columns(model, X) if model.from_text else model.columns
    with pointing_to_lines(model):
        table = align(X, decision_of(model).columns, trained)
    watching = watch or CategoryWatch(model)
    watching.look(X, table)
    if watch is None:
        watching.report()
    return table


@contextmanager
def pointing_to_lines(model: Rules) -> Iterator[None]:
    """In rule text, a column that the data lacks may be a misspelling, so name its line."""
    try:
        yield
    except AbsentColumnError as error:
        for line, rule in zip(model.lines, model.rules, strict=False):
            if any(condition.column == error.column for condition in rule.conditions):
                raise RulewrightError(f"Line {line} of the rules: {error}") from None
        raise


def _text_columns(model: Rules, X: Any) -> Sequence[Column]:
    """Rule text has no column order, so an array fits it only by the names x0, x1, …."""
    container = open_container(X)
    if container.named:
        return ()
    for column in decision_of(model).columns:
        if not re.fullmatch(r"x[0-9]+", column.name):
            raise RulewrightError(
                f"The rules test the column {column.name!r}, but the data has no column names, "
                "and rule text does not give their order. Pass a data frame with names."
            )
    return [Column(name, "numeric") for name in made_up_names(len(container.names))]


def _given_categories(model: Rules, X: Any, column: Column, rows: NDArray[np.bool_]) -> list[str]:
    """The distinct values of some rows, as the user spelt them."""
    container = open_container(X)
    names = list(container.names)
    if column.name in names:
        at = names.index(column.name)
    elif container.named:
        return []
    else:
        at = model.columns.index(column)
    [(given, cells)] = container.read([at])
    distinct = np.unique(np.asarray(cells)[rows]).tolist()
    if given.categories:
        return [given.categories[code] for code in distinct if code >= 0]
    enough = distinct[: column.others + _SHOWN + 1]
    return [category_text(value) for value in enough if given.kind == "numeric"]


def predict(model: Rules, X: Any, watch: CategoryWatch | None = None) -> NDArray[Any]:
    decision = decision_of(model)
    return decision.labels.take(decision.predict(model_table(model, X, watch)))


def predict_proba(model: Rules, X: Any, watch: CategoryWatch | None = None) -> NDArray[np.float64]:
    return decision_of(model).rates(model_table(model, X, watch))


def rate(
    model: Rules, X: Any, label: Any = None, watch: CategoryWatch | None = None
) -> NDArray[np.float64]:
    table, head = model_table(model, X, watch), named_class(model, label, "rate")
    return np.ascontiguousarray(decision_of(model).rates(table)[:, head])


def totals(
    model: Rules, X: Any, label: Any = None, watch: CategoryWatch | None = None
) -> NDArray[np.int64]:
    """A points table's total. In another scorecard: a class's points, less the other's of two."""
    head = None if label is None else class_index(model, label)
    return decision_of(model).totals(model_table(model, X, watch), head)


def reasons(
    model: Rules, X: Any, label: Any = None, n: int = 4, watch: CategoryWatch | None = None
) -> pl.DataFrame:
    """The columns `reason_1` to `reason_n`, which are null where a row's reasons run out."""
    import polars as pl

    n = check_reason_count(n)
    order = decision_of(model).reasons(named_class(model, label, "reasons"))
    picked = first_reasons(order, model_table(model, X, watch), n)
    texts = pl.Series([*(reason.text for reason in order), None], dtype=pl.String)
    return pl.DataFrame({f"reason_{k}": texts.gather(row) for k, row in enumerate(picked, 1)})


def explain(model: Rules, X: Any, watch: CategoryWatch | None = None) -> pl.DataFrame:
    """Each row's `prediction` and its `probability`, and the deciding `rule` and its `text`.

    Rules count from 1, and 0 is the default rule. A scorecard adds `fired`: every rule that fires.
    """
    import polars as pl

    table, decision = model_table(model, X, watch), decision_of(model)
    decided, heads = decision.decide(table), decision.predict(table)
    shares = decision.known_rates_of(table)
    columns = {
        "prediction": pl.Series(plain_labels(model.classes)).gather(heads),
        "probability": pl.Series(shares[np.arange(len(heads)), heads], nan_to_null=True),
        "rule": rule_numbers(model).take(decided),
        "text": pl.Series(decision_of(model).texts()).gather(decided),
    }
    if decision.has_points:
        columns["fired"] = _fired_texts(model, table)
    return pl.DataFrame(columns)


def indicator_names(model: Rules) -> list[str]:
    return [f"rule_{number}" for number in range(1, model.n_rules + 1)]


def indicators(model: Rules, X: Any) -> Any:
    """Whether each rule fires on each row, as 0 or 1, in X's kind of frame or as an array."""
    table = model_table(model, X)
    fires = np.empty((table.n_rows, model.n_rules), np.int8)
    for rows, fired in decision_of(model).coverage(table):
        fires[rows] = fired.T
    if frame_kind(X) is None:
        return fires
    import polars as pl

    columns = dict(zip(indicator_names(model), fires.T, strict=True))
    return like_rows(X, pl.DataFrame(columns or None, height=table.n_rows))


def _fired_texts(model: Rules, table: Table) -> pl.Series:
    """The numbers of the rules that fire, as text, so that a CSV file can hold them."""
    import polars as pl

    numbers = np.array([str(at + 1) for at in range(model.n_rules)], object)
    texts = [
        " ".join(numbers[row]) for _, fired in decision_of(model).coverage(table) for row in fired.T
    ]
    return pl.Series(texts, dtype=pl.String)
