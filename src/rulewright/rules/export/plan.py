"""What all exports share: what is asked for, and how a column may spell its values."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from rulewright.rules.decisions import decision_of
from rulewright.rules.decisions.expression import Test
from rulewright.rules.labels import plain_labels, usual_class
from rulewright.rules.rule import (
    MISSING_OPS,
    Rules,
    used_columns,
)
from rulewright.runtime.errors import RulewrightError, check_choice, listing, suggest
from rulewright.tables.align import align, exact_number_of
from rulewright.tables.columns import BOOLEAN_WORDS, boolean_of, category_text
from rulewright.tables.table import Column, Table

OUTPUTS = ("prediction", "probability", "rule", "rate", "total")
# exp() of this is neither 0 nor infinite, and a sum of thousands is still finite.
WIDEST_LOGIT = 600
# What a column of booleans may hold, in lower case.
TRUTHS = {word: boolean_of(word) for word in ("1", "1.0", "0", "0.0", *BOOLEAN_WORDS)}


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


def wanted_class(
    model: Rules, output: str, label: object, outputs: Iterable[str] = OUTPUTS
) -> int | None:
    """Check what was asked for, and return the index of the class that it is about, if any."""
    check_choice("output", output, outputs)
    if output == "total" and not decision_of(model).has_points:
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


def without_infinity(test: Test) -> Test:
    """The same test, for a column that cannot hold an infinity. "in" nothing always fails."""
    column, op, value = test
    if not isinstance(value, float) or math.isfinite(value):
        return test
    if op == "!=" or op.startswith("<" if value > 0 else ">"):
        return Test(column, "is not missing")
    return Test(column, "in", ())
