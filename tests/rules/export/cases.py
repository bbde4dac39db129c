"""Models and rows on which every export is held equal to `predict`."""

import math
from datetime import UTC, date, datetime

import polars as pl
import pytest

from rulewright.rules.labels import plain_labels
from rulewright.rules.model import RuleModel
from rulewright.rules.rule import Condition, Rule
from rulewright.tables.table import Column


def expected(model, frame, output="prediction", at=None):
    """What an export must give. `at` is the index of the class whose probability is asked for."""
    if output == "probability":
        shares = model.predict_proba(frame)
        return pytest.approx(list(shares.max(axis=1) if at is None else shares[:, at]), abs=1e-9)
    if output == "rule":
        return model.explain(frame)["rule"].to_list()
    return list(plain_labels(model.predict(frame)))


def one_test(column, op, value=None):
    """A model that says "yes" where one condition holds."""
    rule = Rule((Condition(column.name, op, value),), 1)
    return RuleModel("list", (rule,), Rule((), 0), ("no", "yes"), (column,))


def long_model(kind, n_rules, n_classes, points=5):
    """Rule i fires on x = i alone."""
    rules = tuple(
        Rule((Condition("x", "=", float(i)),), i % n_classes, points=(kind == "scorecard") * points)
        for i in range(n_rules)
    )
    base = (0,) * n_classes if kind == "scorecard" else ()
    classes, columns = tuple(range(n_classes)), (Column("x", "numeric"),)
    return RuleModel(kind, rules, Rule((), 0), classes, columns, base_points=base)


_NUMBER, _FLAG = Column("x", "numeric"), Column("x", "boolean")
_DAY, _MOMENT = Column("x", "date"), Column("x", "datetime")
_CODES = Column("x", "categorical", ("007", "1.50", "12"))
_WORDS = Column("x", "categorical", ("no", "yes"))
_NOON = datetime(2020, 2, 29, 12)

# A column that is stored as another type than the model learned, and a test of it.
_OTHER_TYPES = {
    "nan above": (_NUMBER, ">", 1.0, [2.0, math.nan, 0.0]),
    "nan differs": (_NUMBER, "!=", 1.0, [2.0, math.nan, 1.0]),
    "nan missing": (_NUMBER, "is missing", None, [2.0, math.nan]),
    "float32": (_NUMBER, "<=", 0.1, pl.Series([0.1, 0.09], dtype=pl.Float32)),
    "integers": (_NUMBER, ">", 2.5, [2, 3, None]),
    "large integers": (_NUMBER, ">", 2.0**53, [2**53 + 1, 2**53 + 2]),
    "codes as integers": (_CODES, "in", ("007", "12"), [7, 12, 8, None]),
    "codes as floats": (_CODES, "!=", "1.50", [1.5, 7.0, 9.0, math.nan, None]),
    "codes missing": (_CODES, "is missing", None, [1.5, 9.0, math.nan, None]),
    "codes as text": (_CODES, "=", "007", ["007", "12", None]),
    "words as booleans": (_WORDS, "=", "yes", [True, False, None]),
    "booleans as integers": (_FLAG, "=", False, [0, 1, None]),
    "booleans as words": (_FLAG, "=", True, ["yes", "No", "TRUE", None]),
    "dates with times": (_DAY, "<=", _NOON.date(), [_NOON, datetime(2020, 3, 1), None]),
    "moments as dates": (_MOMENT, ">", _NOON, [_NOON.date(), date(2020, 3, 1), None]),
    "zones": (_MOMENT, "<=", _NOON, [_NOON.replace(hour=h, tzinfo=UTC) for h in (11, 12, 13)]),
}
other_types = pytest.mark.parametrize(
    ("model", "frame"),
    [
        pytest.param(one_test(column, op, value), pl.DataFrame({"x": cells}), id=name)
        for name, (column, op, value, cells) in _OTHER_TYPES.items()
    ],
)
