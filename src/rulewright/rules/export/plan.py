"""What all exports share: rules reduced to a few kinds of test, and what each rule answers."""

import math
from collections.abc import Iterable
from datetime import date
from typing import Any, NamedTuple

import numpy as np

from rulewright.errors import RulewrightError, check_choice, listing, suggest
from rulewright.rules.labels import plain_labels
from rulewright.rules.points_table import bands_of, points_per_logit
from rulewright.rules.predictor import decision_order, rule_probabilities
from rulewright.rules.rates import Calibration, calibration, rule_rates, usual_class
from rulewright.rules.rule import (
    MISSING_OPS,
    Condition,
    Label,
    Rule,
    Rules,
    naive_utc,
    used_columns,
)
from rulewright.tables.align import align, exact_number_of
from rulewright.tables.columns import BOOLEAN_WORDS, boolean_of, category_text
from rulewright.tables.table import Column, Table

OUTPUTS = ("prediction", "probability", "rule", "rate", "total")
DEFAULT_RULE = 0
# exp() of this is neither 0 nor infinite, and a sum of thousands is still finite.
WIDEST_LOGIT = 600
# What a column of booleans may hold, in lower case.
TRUTHS = {word: boolean_of(word) for word in ("1", "1.0", "0", "0.0", *BOOLEAN_WORDS)}


class Test(NamedTuple):
    """A condition in its simplest form.

    Categories, also ordered ones, take "in" and "not in" with a tuple. A boolean takes "=". A
    number is compared with a float, and a date with a datetime in UTC.
    """

    column: Column
    op: str
    value: Any = None


class Branch(NamedTuple):
    """A rule of a list or a set, and what it answers for the rows that it decides."""

    number: int
    tests: list[Test]
    label: Label
    shares: list[float]  # Of each class: probabilities, or rates if those were asked for.
    head: int
    note: str

    def answer(self, output: str, wanted: int | None) -> Label:
        if output in ("probability", "rate"):
            return self.shares[self.head if wanted is None else wanted]
        return self.number if output == "rule" else self.label


class Term(NamedTuple):
    """A rule of a scorecard."""

    number: int
    tests: list[Test]
    points: int
    note: str = ""


class Score(NamedTuple):
    """One class of a scorecard: its base points, and its rules."""

    label: Label
    base: int
    # At most one term of a group fires. In a points table, a group is the bands of a column.
    groups: list[list[Term]]

    @property
    def terms(self) -> list[Term]:
        return sorted((term for group in self.groups for term in group), key=lambda t: t.number)

    @property
    def bounds(self) -> tuple[int, int]:
        """No row has fewer points than the first, or more than the second."""
        # One band of a column always holds, whereas a rule by itself may not.
        choices = [[t.points for t in group] + [0] * (len(group) == 1) for group in self.groups]
        return self.base + sum(map(min, choices)), self.base + sum(map(max, choices))

    @property
    def strongest_first(self) -> list[Term]:
        """If this class wins, the first of these that fires is the deciding rule."""
        gains = [term for term in self.terms if term.points > 0]
        return sorted(gains, key=lambda term: -term.points)


class Codes(NamedTuple):
    """The numbers and the booleans that stand for categories in a column that is not text."""

    # None if the column cannot come as numbers. An id of 2⁵³ or more is an int, never a float.
    numbers: dict[float, str] | None
    truths: dict[bool, str]

    def numbers_of(self, categories: Iterable[str]) -> list[float]:
        return [
            number for number, category in (self.numbers or {}).items() if category in categories
        ]

    def with_truths_as_numbers(self) -> "Codes":
        """For a database whose booleans are 0 and 1."""
        truths = {float(boolean): category for boolean, category in self.truths.items()}
        return Codes(self.numbers or truths or self.numbers, {})

    def truths_of(self, categories: Iterable[str]) -> list[bool]:
        return [boolean for boolean, category in self.truths.items() if category in categories]


def branches(model: Rules, output: str = "prediction") -> list[Branch]:
    """The rules in the order in which they are tried. The last has no tests, so it always fires."""
    columns, labels = columns_by_name(model), plain_labels(model.classes)
    rules = (*model.rules, model.default)
    shares = (rule_rates if output == "rate" else rule_probabilities)(model).tolist()
    found = []
    for at in (*decision_order(model), model.n_rules):
        rule, number = rules[at], at + 1 if at < model.n_rules else DEFAULT_RULE
        tests = tests_of(rule.conditions, columns)
        found.append(Branch(number, tests, labels[rule.head], shares[at], rule.head, note_of(rule)))
        if not tests:
            break
    return found


def scores(model: Rules) -> list[Score]:
    columns, labels = columns_by_name(model), plain_labels(model.classes)
    bases = [int(points) for points in model.base_points or (0,) * len(labels)]
    terms = [
        Term(number, tests_of(rule.conditions, columns), int(rule.points), note_of(rule))
        for number, rule in enumerate(model.rules, 1)
    ]
    groups: list[list[list[Term]]] = [[] for _ in labels]
    for group in bands_of(model).values() if model.scale else ([at] for at in range(len(terms))):
        groups[model.rules[group[0]].head].append([terms[at] for at in group])
    return list(map(Score, labels, bases, groups))


def softmax_of(model: Rules, output: str) -> Calibration:
    """How a scorecard's points become its rates, or else its probabilities."""
    if output == "rate":
        return calibration(model)
    return Calibration(1 / points_per_logit(model), (0.0,) * len(model.classes))


def total_of(model: Rules, wanted: int | None) -> tuple[int, int | None]:
    """The class whose points make the total, and the class, if any, whose points come off it."""
    assert wanted is not None
    if model.scale and model.positive is not None:
        return 1 - model.positive, None
    return wanted, 1 - wanted if len(model.classes) == 2 else None


def note_of(rule: Rule) -> str:
    """A rule's name and comment, on one line and with nothing that cannot be printed."""
    return printable(": ".join(filter(None, (rule.name, rule.comment))))


def printable(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)


def heading(number: int, note: str) -> str:
    """What a comment calls a rule."""
    called = "default rule" if number == DEFAULT_RULE else f"rule {number}"
    return f"{called}, {note}" if note else called


def wanted_class(
    model: Rules, output: str, label: object, outputs: Iterable[str] = OUTPUTS
) -> int | None:
    """Check what was asked for, and return the index of the class that it is about, if any."""
    check_choice("output", output, outputs)
    if output == "total" and model.kind != "scorecard":
        raise RulewrightError(
            f"Only a scorecard has a total, and this is a {model.kind}. Ask for the output 'rate'."
        )
    labels = plain_labels(model.classes)
    if label is None and output in ("prediction", "probability", "rule"):
        return None
    if label is None:
        if (usual := usual_class(model)) is None:
            raise RulewrightError(
                f"Name the class whose {output} you want, with --positive or label=: "
                f"{listing(labels, 10)}."
            )
        return usual
    if output in ("prediction", "rule"):
        raise RulewrightError(
            "A label chooses the class whose probability or rate is given. Ask for the output "
            "'probability' or 'rate', or leave the label out."
        )
    if label in labels:
        return labels.index(label)
    texts, text = [category_text(known) for known in labels], category_text(label)
    for spellings in (texts, [str(known) for known in labels]):
        if text in spellings:
            return spellings.index(text)
    raise RulewrightError(
        f"The model has no class {label!r}.{suggest(text, texts)} "
        f"Choose from: {', '.join(map(repr, labels))}."
    )


def codes_of(column: Column) -> Codes:
    """Ask `align`, so that an export reads 7 as "007", or true as "yes", just where it does."""
    numbers = {x for x in map(exact_number_of, column.categories) if x is not None and x == x}
    ids = sorted(number for number in numbers if isinstance(number, int))
    numeric = Column(column.name, "numeric")
    known = _categories_of(column, numeric, sorted(numbers.difference(ids)), np.float64)
    known |= _categories_of(column, numeric, ids, object)
    return Codes(
        known if known or column.other_numbers else None,
        _categories_of(column, Column(column.name, "boolean"), [False, True], np.int8),
    )


def _categories_of(column: Column, given: Column, values: list[Any], dtype: type) -> dict[Any, str]:
    if not values or not column.categories:
        return {}
    try:
        read = align(Table((given,), [np.array(values, dtype)], len(values)), [column])
    except RulewrightError:
        return {}
    pairs = zip(values, read.values[0], strict=True)
    return {value: column.categories[code] for value, code in pairs if code >= 0}


def columns_by_name(model: Rules) -> dict[str, Column]:
    return {column.name: column for column in used_columns(model)}


def indicator_columns(model: Rules) -> set[str]:
    """The numeric columns that the rules test only as they would a column of 0 and 1."""
    tests = (test for rule in model.rules for test in rule.conditions)
    measured = {t.column for t in tests if t.op not in MISSING_OPS and t.value not in (0, 0.5, 1)}
    return {column.name for column in used_columns(model) if column.kind == "numeric"} - measured


def tests_of(conditions: Iterable[Condition], columns: dict[str, Column]) -> list[Test]:
    return [_test(condition, columns[condition.column]) for condition in conditions]


def without_infinity(test: Test) -> Test:
    """The same test, for a column that cannot hold an infinity. "in" nothing always fails."""
    column, op, value = test
    if not isinstance(value, float) or math.isfinite(value):
        return test
    if op == "!=" or op.startswith("<" if value > 0 else ">"):
        return Test(column, "is not missing")
    return Test(column, "in", ())


def _test(condition: Condition, column: Column) -> Test:
    _, op, value = condition
    if op in MISSING_OPS:
        return Test(column, op)
    if column.kind == "boolean":
        return Test(column, "=", bool(value) == (op == "="))
    if isinstance(value, date):
        return Test(column, op, naive_utc(value))
    if not isinstance(value, str | tuple):
        assert value is not None
        return Test(column, op, float(value))
    if op in ("=", "in", "!=", "not in"):
        return Test(column, "in" if op in ("=", "in") else "not in", condition.categories)
    at = column.categories.index(condition.categories[0]) + (op in ("<=", ">"))
    return Test(column, "in", column.categories[:at] if "<" in op else column.categories[at:])
