"""Giving rules new counts, and so new probabilities, from labelled rows."""

from dataclasses import replace
from typing import Any

from rulewright.errors import RulewrightError
from rulewright.rules.evaluation import Evaluation, evaluate
from rulewright.rules.model import RuleModel


def recount(model: RuleModel, X: Any, y: Any, sample_weight: Any = None) -> RuleModel:
    return with_counts(model, evaluate(model, X, y, sample_weight))


def with_counts(model: RuleModel, evaluation: Evaluation) -> RuleModel:
    """The same rules with an evaluation's counts. Classes that only the data has are added."""
    classes = evaluation.confusion.classes
    added = classes[len(model.classes) :]
    # A scorecard could start to predict the class, and a file holds labels of one type.
    if added and (model.kind == "scorecard" or type(added[0]) is not type(classes[0])):
        raise RulewrightError(
            f"The rules cannot be recounted, because the model has no class {added[0]!r}. "
            "Leave those rows out, or list the class on the TARGET line of the rule text."
        )
    *rules, default = (
        rule._replace(counts=figures.counts)
        for rule, figures in zip((*model.rules, model.default), evaluation.rules, strict=True)
    )
    return replace(
        model,
        rules=tuple(rules),
        default=default,
        classes=(*model.classes, *added),
        class_counts=tuple(figures.rows for figures in evaluation.confusion.by_class),
        class_weights=model.class_weights and (*model.class_weights, *[1.0] * len(added)),
    )
