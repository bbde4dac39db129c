"""Rules, and how a model was made, in words for readers who do not program."""

from collections.abc import Iterator, Sequence
from datetime import date
from itertools import groupby
from typing import NamedTuple

from rulewright.rules.model import RuleModel
from rulewright.rules.origin import CutNote
from rulewright.rules.rule import Condition, Rule
from rulewright.rules.text.lexer import number_text
from rulewright.runtime.errors import counted
from rulewright.tables.columns import category_text

KIND_WORDS = {
    "numeric": "numbers",
    "categorical": "categories",
    "ordered": "ordered categories",
    "boolean": "true or false",
    "date": "dates",
    "datetime": "dates and times",
}
_TESTS = {
    "<=": "is at most",
    "<": "is below",
    ">": "is above",
    ">=": "is at least",
    "=": "is",
    "!=": "is not",
    "in": "is one of",
    "not in": "is none of",
    "is missing": "is missing",
    "is not missing": "is filled in",
}
_DATE_TESTS = _TESTS | {"<=": "is no later than", "<": "is before", ">": "is after"}
_DATE_TESTS[">="] = "is no earlier than"
_KINDS = {"list": "An ordered list", "set": "An unordered set", "scorecard": "A scorecard"}
_SETTINGS = {
    "max_rules": "Most rules allowed",
    "max_conditions": "Most conditions in a rule",
    "min_coverage": "Least rows for a rule",
    "cost": "Costs of mistakes",
    "class_weight": "Weights of the classes",
    "columns": "Columns allowed",
    "positive": "Rules learned for",
    "random_state": "Random seed",
}


class Phrase(NamedTuple):
    words: str
    values: list[str]
    quoted: bool  # A category such as "<0" would otherwise read as part of the sentence.


def clauses(rule: Rule) -> list[tuple[str, list[Phrase]]]:
    """Each column that a rule tests, and what must hold of it."""
    groups = groupby(rule.conditions, lambda condition: condition.column)
    return [(column, list(map(_phrase, tests))) for column, tests in groups]


def _phrase(condition: Condition) -> Phrase:
    _, op, value = condition
    if categories := condition.categories:
        single = {"in": "is", "not in": "is not"} if len(categories) == 1 else {}
        return Phrase((_TESTS | single)[op], list(categories), True)
    words = (_DATE_TESTS if isinstance(value, date) else _TESTS)[op]
    text = number_text(value) if isinstance(value, float) else category_text(value)
    return Phrase(words, [] if value is None else [text], False)


def model_facts(model: RuleModel, class_names: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Facts about how a model was made. A model file may lack any of them."""
    origin = model.provenance
    size = f"{counted(model.n_rules, 'rule')}, with {counted(model.n_conditions, 'condition')}"
    table = f"A points table of {counted(model.n_rules, 'band')}"
    yield "Model", table if model.scale else f"{_KINDS[model.kind]} of {size}"
    if model.from_text and not origin.learner:
        yield "Source", "Rule text, which can be edited by hand and does not say how it was made"
    facts = {
        "Training data": origin.data,
        "Training rows": origin.rows,
        "Protected columns, which the learner did not see": origin.protected,
        "Learner": origin.learner,
        "Rules given by hand, which come first": origin.expert_rules,
        "Settings tried, of which the best was kept": origin.trials,
    }
    yield from ((title, _plain(fact)) for title, fact in facts.items() if fact)
    named = dict(zip(map(str, model.classes), class_names, strict=False))
    for name, given in origin.settings.items():
        value = named.get(str(given), given) if name == "positive" else given
        yield _SETTINGS.get(name, name.replace("_", " ").capitalize()), _plain(value)
    if model.class_weights:
        pairs = zip(class_names, model.class_weights, strict=False)
        weights = [f"{label}: {_plain(weight)}" for label, weight in pairs]
        yield "How much a row of each class counts", _plain(weights)
    if origin.selection:
        yield "Columns chosen first by", origin.selection.method
    if origin.cut:
        yield "Adjusted after learning", _cut_words(origin.cut)
    if origin.version:
        yield "Learned with", f"Rulewright {origin.version}"


def _cut_words(cut: CutNote) -> str:
    if cut.cost is not None:
        return f"To be cheapest when a missed {cut.positive} costs {_plain(cut.cost)} false alarms"
    limits = {
        "at most {:.3g}% of the rows": cut.review,
        "at a precision of {:.3g}%": cut.min_precision,
    }
    return "To flag " + ", ".join(words.format(100 * x) for words, x in limits.items() if x)


def _plain(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int | float):
        return f"{value:,}" if isinstance(value, int) else f"{value:,.6g}"
    return ", ".join(map(_plain, value)) if isinstance(value, list | tuple) else str(value)
