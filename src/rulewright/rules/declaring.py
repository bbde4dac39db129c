"""The lines of a printout that say what its conditions alone would not show."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime

from rulewright.rules.model import RuleModel, used_columns
from rulewright.rules.rule import MISSING_OPS, ORDER_OPS, Condition
from rulewright.rules.spelling import name_text
from rulewright.tables.conforming import number_of
from rulewright.tables.table import Column
from rulewright.tables.words import MISSING_WORDS, fold, truth_of


def declarations(model: RuleModel) -> Iterator[str]:
    reading = model.origin.get("reading")
    missing = reading.get("missing") if isinstance(reading, Mapping) else None
    if missing and isinstance(missing, list | tuple):
        words = ", ".join(name_text(str(word)) for word in missing)
        yield f"MISSING {words}  # in a data file, also read as missing"
    tests: dict[str, list[Condition]] = {}
    for rule in model.rules:
        for condition in rule.conditions:
            tests.setdefault(condition.column, []).append(condition)
    for column in sorted(used_columns(model)):
        if kind := _unshown_kind(column, tests[column.name]):
            yield f"COLUMN {name_text(column.name)} {kind}"


def _unshown_kind(column: Column, tests: Sequence[Condition]) -> str:
    ops = {test.op for test in tests}
    if column.kind == "ordered" and ops & ORDER_OPS:
        return "ordered " + " < ".join(map(name_text, column.categories))
    if column.kind in ("categorical", "ordered"):
        others = _easily_mistaken(column, {name for test in tests for name in test.categories})
        return "categorical " + ", ".join(map(name_text, others)) if others else ""
    timed = any(isinstance(test.value, datetime) for test in tests)
    return column.kind if ops <= MISSING_OPS or timed != (column.kind == "datetime") else ""


def _easily_mistaken(column: Column, tested: set[str]) -> list[str]:
    """Untested categories that a file reader would take for a tested one, or for missing."""
    taken = {meaning for category in tested for meaning in _meanings(category)}
    return sorted(
        category
        for category in set(column.categories) - tested
        if fold(category) in MISSING_WORDS or not taken.isdisjoint(_meanings(category))
    )


def _meanings(category: str) -> set[str | float | None]:
    return {fold(category), number_of(category), truth_of(category)} - {None}
