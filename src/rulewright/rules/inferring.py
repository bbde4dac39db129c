"""Giving types to the columns and conditions of a draft."""

from collections.abc import Iterable, Sequence
from datetime import date, datetime

from rulewright.errors import suggest
from rulewright.rules.checking import OPS_OF_KIND
from rulewright.rules.grammar import Draft, DraftColumn, DraftCondition
from rulewright.rules.rule import MISSING_OPS, ORDER_OPS, SET_OPS, Condition, Value
from rulewright.rules.spelling import MISSING_WORDS, name_text
from rulewright.rules.tokens import Token, mistake
from rulewright.tables.table import Column, Kind
from rulewright.tables.words import truth_of

_KIND_OF_TYPE: dict[type, Kind] = {
    int: "numeric",
    float: "numeric",
    bool: "boolean",
    date: "date",
    datetime: "datetime",
    str: "categorical",
}
_EXAMPLES = {
    "numeric": "a number, such as 1234.5",
    "boolean": "true or false",
    "date": "a date, such as 2024-12-31",
    "datetime": "a date or a moment, such as 2024-12-31T23:59",
}


class Schema:
    """The columns of a draft: as they are known to be, or else as its text shows them."""

    def __init__(self, draft: Draft, known: Sequence[Column] | None) -> None:
        self.columns = _written_columns(draft) if known is None else tuple(known)
        self._by_name = {column.name: column for column in self.columns}
        self._categories = {column.name: frozenset(column.categories) for column in self.columns}

    def condition(self, draft: DraftCondition) -> Condition:
        name, op, values = draft
        if name.text not in self._by_name:
            nearest = suggest(name.text, self._by_name) or " Check the name."
            raise mistake(name.line, f"there is no column {name.shown}.{nearest}")
        column = self._by_name[name.text]
        if op not in OPS_OF_KIND[column.kind]:
            raise mistake(name.line, self._wrong_test(draft, column))
        if op in SET_OPS:
            return Condition(column.name, op, tuple(self._category(v, column) for v in values))
        if op in MISSING_OPS:
            return Condition(column.name, op)
        return Condition(column.name, op, self._value(values[0], column))

    def _wrong_test(self, draft: DraftCondition, column: Column) -> str:
        start = f"{draft.op!r} cannot test {draft.column.shown}, which is {column.kind}"
        if column.kind != "categorical":
            return f"{start}. Use =, with one rule for each value."
        ordered = (other.name for other in self.columns if other.kind == "ordered")
        return (
            f"{start}.{suggest(column.name, ordered)} Compare with a number (1234.5) or a date "
            f"(2024-12-31) in place of {draft.values[0].shown}, or use 'in', or give the order of "
            f"the categories: COLUMN {name_text(column.name)} ordered low < mid < high"
        )

    def _value(self, token: Token, column: Column) -> Value:
        if column.kind in ("categorical", "ordered"):
            return self._category(token, column)
        value = token.value
        if column.kind == "numeric" and type(value) in (int, float):
            return float(token.text)
        if column.kind == "boolean" and (truth := truth_of(token.text)) is not None:
            return truth
        if column.kind in ("date", "datetime") and isinstance(value, date):
            return value
        _refuse_missing_word(token)
        raise mistake(
            token.line,
            f"{column.name!r} is {column.kind}, so it cannot be compared with {token.shown}. "
            f"Write {_EXAMPLES[column.kind]}, without quotes.",
        )

    def _category(self, token: Token, column: Column) -> str:
        _refuse_missing_word(token)
        if token.text not in self._categories[column.name]:
            nearest = suggest(token.text, column.categories) or _some(column.categories)
            message = f"{token.shown} is not a category of {column.name!r}.{nearest}"
            raise mistake(token.line, message)
        return token.text


def _some(categories: Sequence[str]) -> str:
    return f" It has {', '.join(map(repr, categories[:8]))}{', …' if categories[8:] else '.'}"


def _refuse_missing_word(token: Token) -> None:
    if token.key in MISSING_WORDS:
        raise mistake(
            token.line,
            f"to test for a missing value, write 'is missing' or 'is not missing'. "
            f"If {token.shown} is a category, put it in quotes.",
        )


def _written_columns(draft: Draft) -> tuple[Column, ...]:
    declared: dict[str, DraftColumn] = {}
    for column in draft.columns:
        if declared.setdefault(column.name.text, column) is not column:
            raise mistake(column.name.line, f"{column.name.shown} is declared twice. Keep one.")
    tests: dict[str, list[DraftCondition]] = {name: [] for name in declared}
    for rule in draft.rules:
        for condition in rule.conditions:
            tests.setdefault(condition.column.text, []).append(condition)
    return tuple(_column(name, declared.get(name), tests[name]) for name in tests)


def _column(name: str, declared: DraftColumn | None, tests: list[DraftCondition]) -> Column:
    if declared and declared.kind == "ordered":
        categories = _distinct(declared.categories)
        if len(categories) < len(declared.categories):
            raise mistake(declared.name.line, "a category is listed twice. List each once.")
        return Column(name, "ordered", categories)
    kind = declared.kind if declared else _inferred_kind(tests)
    named = [value for test in tests for value in test.values]
    named += declared.categories if declared else ()
    return Column(name, kind, _distinct(named) if kind == "categorical" else ())


def _distinct(tokens: Iterable[Token]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(token.text for token in tokens))


def _inferred_kind(tests: Sequence[DraftCondition]) -> Kind:
    kinds = [(test.op, _KIND_OF_TYPE[type(v.value)]) for test in tests for v in test.values]
    shown = {kind for _, kind in kinds}
    # A threshold is the best evidence. A value that disagrees with it is then the mistake.
    compared = [kind for op, kind in kinds if op in ORDER_OPS and kind != "categorical"]
    if compared:
        return "datetime" if compared[0] == "date" and "datetime" in shown else compared[0]
    if any(op in SET_OPS for op, _ in kinds):
        return "categorical"
    if shown == {"date", "datetime"}:
        return "datetime"
    return shown.pop() if len(shown) == 1 else "categorical"
