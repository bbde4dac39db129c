"""Conditions and rules: plain values that know nothing of how they were learned."""

from datetime import UTC, date, datetime, timedelta
from typing import Literal, NamedTuple

# Learners make the first seven. The last three are for rules written by hand.
Op = Literal["<=", ">", "=", "!=", "in", "is missing", "is not missing", "<", ">=", "not in"]
Value = float | str | bool | date | datetime | tuple[str, ...] | None
Label = str | int | float | bool | date | datetime

ORDER_OPS = frozenset({"<=", ">", "<", ">="})
SET_OPS = frozenset({"in", "not in"})
MISSING_OPS = frozenset({"is missing", "is not missing"})

_EPOCH = datetime(1970, 1, 1)


class Condition(NamedTuple):
    """A test of one column.

    A missing value fails all but "is missing". A category that the model has never seen passes
    "!=", "not in" and "is not missing", and nothing else. Numbers compare as float64.
    """

    column: str
    op: Op
    value: Value = None

    @property
    def size(self) -> int:
        """A set test counts one for each value that it lists."""
        return len(self.value) if isinstance(self.value, tuple) else 1

    @property
    def categories(self) -> tuple[str, ...]:
        """The categories that the test names."""
        if isinstance(self.value, tuple):
            return self.value
        return (self.value,) if isinstance(self.value, str) else ()


class Rule(NamedTuple):
    """IF all the conditions hold THEN the class `head`, an index into the model's classes.

    `counts` holds the sample-weighted training rows of each class: in a list those that the rule
    decides, in a set or a scorecard all that it covers. It is empty if they were never counted.
    """

    conditions: tuple[Condition, ...]
    head: int
    counts: tuple[float, ...] = ()
    points: int = 0  # Scorecards only. Whole, so that every export sums them exactly.


def naive_utc(moment: date) -> datetime:
    """A date as its midnight, and a moment with a time zone as the same moment in UTC."""
    if not isinstance(moment, datetime):
        return datetime(moment.year, moment.month, moment.day)
    return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment


def as_number(value: Value) -> float:
    """A threshold as a table holds it: dates are microseconds since 1970."""
    if isinstance(value, date):
        return float((naive_utc(value) - _EPOCH) // timedelta(microseconds=1))
    assert value is not None and not isinstance(value, str | tuple)
    return float(value)
