"""A model's answers for the user's own frames and arrays.

Each function gives its notice about categories at once, unless it is handed a `CategoryWatch`,
which gathers one notice over many batches.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from rulewright.rules.deciding import (
    coverage_blocks,
    deciding_rules,
    predict_codes,
    rule_numbers,
    scores,
)
from rulewright.rules.inputs import CategoryWatch, model_table
from rulewright.rules.labels import plain_labels
from rulewright.rules.model import RuleModel
from rulewright.rules.printing import rule_texts
from rulewright.rules.probabilities import score_probabilities
from rulewright.tables.table import Table

if TYPE_CHECKING:
    import polars as pl


def predict(model: RuleModel, X: Any, watch: CategoryWatch | None = None) -> NDArray[Any]:
    return model._decider.labels.take(predict_codes(model, model_table(model, X, watch)))


def predict_proba(
    model: RuleModel, X: Any, watch: CategoryWatch | None = None
) -> NDArray[np.float64]:
    return _probabilities(model, model_table(model, X, watch))


def explain(model: RuleModel, X: Any, watch: CategoryWatch | None = None) -> pl.DataFrame:
    """Each row's `prediction` and its `probability`, and the deciding `rule` and its `text`.

    Rules count from 1, and 0 is the default rule. A scorecard adds `fired`: every rule that fires.
    """
    import polars as pl

    table = model_table(model, X, watch)
    shares = _probabilities(model, table)
    decided = deciding_rules(model, table)
    columns = {
        "prediction": pl.Series(plain_labels(model.classes)).gather(shares.argmax(axis=1)),
        "probability": shares.max(axis=1),
        "rule": rule_numbers(model).take(decided),
        "text": pl.Series(rule_texts(model)).gather(decided),
    }
    if model.kind == "scorecard":
        columns["fired"] = _fired_texts(model, table)
    return pl.DataFrame(columns)


def _probabilities(model: RuleModel, table: Table) -> NDArray[np.float64]:
    if model.kind == "scorecard":
        return score_probabilities(scores(model, table))
    return model._decider.probabilities.take(deciding_rules(model, table), axis=0)


def _fired_texts(model: RuleModel, table: Table) -> pl.Series:
    """The numbers of the rules that fire, as text, so that a CSV file can hold them."""
    import polars as pl

    numbers = np.array([str(at + 1) for at in range(model.n_rules)], object)
    texts = [
        " ".join(numbers[row]) for _, fired in coverage_blocks(model, table) for row in fired.T
    ]
    return pl.Series(texts, dtype=pl.String)
