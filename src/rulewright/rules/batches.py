"""A model's answers for a file, a batch of rows at a time."""

from collections.abc import Callable, Iterator, Sequence

import polars as pl

from rulewright.errors import RulewrightError
from rulewright.files import PathLike
from rulewright.rules import applying
from rulewright.rules.inputs import CategoryWatch, model_table, pointing_to_lines
from rulewright.rules.model import RuleModel, used_columns
from rulewright.tables.batches import read_batches
from rulewright.tables.columns import category_text
from rulewright.tables.options import ReadOptions


def predict_file(
    model: RuleModel,
    source: PathLike,
    *,
    keep: Sequence[str] = (),
    explain: bool = False,
    proba: bool = False,
    options: ReadOptions,
    show_progress: Callable[[float], None],
) -> Iterator[pl.DataFrame]:
    """Yield the `keep` columns as written, and then `prediction` and what else was asked for."""
    watch = CategoryWatch(model)
    with pointing_to_lines(model):
        for X, kept, share in read_batches(
            source,
            used_columns(model),
            features=[column.name for column in model.columns],
            keep=keep,
            options=options.remembering(model.origin),
        ):
            answers = _answers(model, X, watch, explain, proba)
            if clash := next((name for name in kept.columns if name in answers.columns), None):
                raise RulewrightError(
                    f"Cannot keep column {clash!r}, because the output has its own column of that "
                    "name. Rename it in the file."
                )
            yield pl.DataFrame([*kept, *answers])
            show_progress(share)
    watch.report()


def _answers(
    model: RuleModel, X: pl.DataFrame, watch: CategoryWatch, explain: bool, proba: bool
) -> pl.DataFrame:
    table = model_table(model, X, watch)
    # The categories have been looked at, and must not be counted again.
    unheard = CategoryWatch(model)
    if explain:
        answers = applying.explain(model, table, unheard)
    else:
        answers = pl.DataFrame({"prediction": applying.predict(model, table, unheard).tolist()})
    if not proba:
        return answers
    shares = applying.predict_proba(model, table, unheard)
    names = [f"probability_{category_text(label)}" for label in model.classes]
    return pl.DataFrame([*answers, *map(pl.Series, names, shares.T)])
