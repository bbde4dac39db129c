"""Applying a model to a file."""

from collections.abc import Callable, Iterator, Sequence

import polars as pl

from rulewright.io.reader import Reader
from rulewright.rules import predict as predicting
from rulewright.rules.decisions import decision_of
from rulewright.rules.labels import class_index
from rulewright.rules.model import RuleModel
from rulewright.rules.predict import CategoryWatch, model_table, pointing_to_lines, reasons, totals
from rulewright.runtime.errors import RulewrightError
from rulewright.tables.columns import category_text


def predict_file(
    model: RuleModel,
    reader: Reader,
    *,
    keep: Sequence[str] = (),
    explain: bool = False,
    proba: bool = False,
    rate: bool = False,
    positive: str | None = None,
    total: bool = False,
    n_reasons: int | None = None,
    show_progress: Callable[[float], None],
) -> Iterator[pl.DataFrame]:
    """Yield the `keep` columns as written, and then `prediction` and what else was asked for."""
    watch = CategoryWatch(model)
    rated = _rated_classes(model, positive) if rate else []
    if positive is not None and not (rate or total or n_reasons is not None):
        raise RulewrightError("--positive is for --rate, --total or --reasons. Give one of them.")
    with pointing_to_lines(model):
        for X, kept, share in reader.batches(model, keep):
            answers = _answers(model, X, watch, explain, proba, rated)
            if total:
                answers = answers.with_columns(
                    total=totals(model, X, positive, CategoryWatch(model))
                )
            if n_reasons is not None:
                answers = answers.hstack(
                    reasons(model, X, positive, n_reasons, CategoryWatch(model))
                )
            if clash := next((name for name in kept.columns if name in answers.columns), None):
                raise RulewrightError(
                    f"Cannot keep column {clash!r}, because the output has its own column of that "
                    "name. Rename it in the file."
                )
            yield pl.DataFrame([*kept, *answers])
            show_progress(share)
    watch.report()


def _rated_classes(model: RuleModel, positive: str | None) -> list[int]:
    decision_of(model).check_counted()
    return list(range(len(model.classes))) if positive is None else [class_index(model, positive)]


def _answers(
    model: RuleModel,
    X: pl.DataFrame,
    watch: CategoryWatch,
    explain: bool,
    proba: bool,
    rated: list[int],
) -> pl.DataFrame:
    table = model_table(model, X, watch)
    # The categories have been looked at, and must not be counted again.
    silent = CategoryWatch(model)
    if explain:
        answers = predicting.explain(model, table, silent)
    else:
        answers = pl.DataFrame({"prediction": predicting.predict(model, table, silent).tolist()})
    names, columns = list(map(category_text, model.classes)), answers.get_columns()
    if proba:
        shares = predicting.predict_proba(model, table, silent)
        columns += map(pl.Series, [f"probability_{name}" for name in names], shares.T)
    if rated:
        rates = decision_of(model).rates(table)
        columns += [pl.Series(f"rate_{names[at]}", rates[:, at]) for at in rated]
    return pl.DataFrame(columns)
