import math
import random
import sqlite3
import struct
from dataclasses import replace
from datetime import date, datetime

import polars as pl
import pytest

from rulewright.errors import RulewrightError
from rulewright.rules.rule import Condition, Rule
from rulewright.tables.table import Column
from tests.databases import DIALECTS, connect
from tests.rules.export.cases import expected, long_model, one_test, other_types
from tests.rules.strategies import KINDS, awkward_rows, random_model


@pytest.fixture(scope="module", params=DIALECTS)
def database(request):
    with connect(request.param) as opened:
        if opened.dialect != "sqlite":
            opened.execute("SET TimeZone = 'Pacific/Auckland'")  # It must make no difference.
        yield opened


@pytest.fixture
def sqlite():
    with connect("sqlite") as opened:
        yield opened


def check(database, model, frame, output="prediction", at=None):
    label = None if at is None else model.classes[at]
    got = database.select(model.to_sql(database.dialect, output=output, label=label))
    want = expected(model, frame, output, at)
    if output == "prediction" and database.dialect == "sqlite":
        want = [str(label) if isinstance(label, date) else label for label in want]
    assert got == want, str(model)


@pytest.mark.parametrize("kind", KINDS)
def test_every_output_agrees_with_the_model(database, kind):
    for seed in range(25):
        model = random_model(seed, kind)
        frame = awkward_rows(model, seed)
        database.load(frame)
        for output in ("prediction", "probability", "rule"):
            check(database, model, frame, output)
        check(database, model, frame, "probability", seed % len(model.classes))


@other_types
def test_a_column_of_another_type_is_read_as_predict_reads_it(database, model, frame):
    zoned = getattr(frame["x"].dtype, "time_zone", None)
    database.load(frame, {"x": "TIMESTAMPTZ"} if zoned else None)
    check(database, model, frame)


def test_thresholds_keep_their_last_bit(database):
    rng = random.Random(0)
    anywhere = [struct.unpack("d", rng.randbytes(8))[0] for _ in range(150)]
    numbers = [*filter(math.isfinite, anywhere), *(rng.uniform(0, 1000) for _ in range(150))]
    rules = tuple(Rule((Condition("x", "=", number),), 1) for number in numbers)
    model = replace(long_model("list", 0, 2), rules=rules)
    database.load(pl.DataFrame({"x": numbers}))
    got = database.select(model.to_sql(database.dialect, output="rule"))
    assert got == list(range(1, len(numbers) + 1))


@pytest.mark.parametrize(
    ("kind", "n_rules", "n_classes", "output"),
    [
        ("scorecard", 1050, 1, "probability"),
        ("scorecard", 130, 130, "prediction"),
        ("scorecard", 130, 130, "probability"),
    ],
)
def test_large_models_stay_within_the_limits(database, kind, n_rules, n_classes, output):
    model, frame = long_model(kind, n_rules, n_classes), pl.DataFrame({"x": [0.0, 129.0, -1.0]})
    database.load(frame)
    check(database, model, frame, output)


@pytest.mark.parametrize("at", [None, 0])
def test_huge_scores_do_not_overflow(database, at):
    model, frame = long_model("scorecard", 3, 3, points=90_000), pl.DataFrame({"x": [0.0, 2.0]})
    database.load(frame)
    check(database, model, frame, "probability", at)


def test_an_absent_column_is_an_error_and_not_a_string(database):
    database.load(pl.DataFrame({"other": ["a"]}))
    model = one_test(Column("colour", "categorical", ("a", "b")), "!=", "a")
    with pytest.raises(Exception, match="colour"):
        database.select(model.to_sql(database.dialect))


def test_sqlite_reads_numbers_that_were_imported_as_text(sqlite):
    sqlite.load(pl.DataFrame({"x": ["9", "10.5", ""]}))
    assert sqlite.select(one_test(Column("x", "numeric"), "<=", 10.0).to_sql()) == [
        "yes",
        "no",
        "no",
    ]


@pytest.mark.parametrize(
    ("kind", "value", "cell"),
    [
        ("numeric", 1.0, "1,5"),
        ("boolean", True, "maybe"),
        ("date", date(2020, 1, 1), "01/02/2020"),
        ("datetime", datetime(2020, 1, 1), 1577836800),
    ],
)
def test_sqlite_stops_at_a_value_that_it_would_misread(sqlite, kind, value, cell):
    sqlite.load(pl.DataFrame({"x": [cell]}))
    with pytest.raises(sqlite3.OperationalError, match=f"in column x: {cell}"):
        sqlite.select(one_test(Column("x", kind), "=", value).to_sql())


def test_names_that_a_database_confuses_are_refused():
    model = one_test(Column("Age", "numeric"), ">", 1.0)
    model = replace(model, columns=(*model.columns, Column("age", "numeric")))
    with pytest.raises(RulewrightError, match="cannot tell the columns 'Age' and 'age' apart"):
        model.to_sql("duckdb")
    assert '"Age"' in model.to_sql("postgresql")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"dialect": "postgres"}, "Did you mean 'postgresql'"),
        ({"output": "rules"}, "Did you mean 'rule'"),
        ({"output": "probability", "label": "yess"}, "Did you mean 'yes'"),
        ({"label": "yes"}, "Ask for the output 'probability'"),
    ],
)
def test_mistakes_name_the_cure(arguments, message):
    with pytest.raises(RulewrightError, match=message):
        one_test(Column("x", "numeric"), ">", 1.0).to_sql(**arguments)
