import json
import math
import shutil
from dataclasses import replace
from datetime import date

import polars as pl
import pytest

from rulewright.errors import RulewrightError
from rulewright.tables.table import Column
from tests.rules.export.cases import expected, long_model, one_test, other_types
from tests.rules.strategies import KINDS, awkward_rows, random_model


@pytest.fixture(scope="module")
def score():
    """Score rows with pypmml, and return a list for each output field, in the document's order."""
    pypmml = pytest.importorskip("pypmml")
    if shutil.which("java") is None:
        pytest.skip("pypmml needs java on the PATH")
    pypmml.PMMLContext.getOrCreate(java_opts=["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"])

    def run(model, frame):
        rows = [list(map(as_json, row)) for row in frame.rows()]
        request = json.dumps({"columns": frame.columns, "data": rows})
        answer = json.loads(pypmml.Model.fromString(model.to_pmml()).predict(request))
        return [list(field) for field in zip(*answer["data"], strict=True)]

    yield run
    pypmml.Model.close()


def as_json(value):
    if isinstance(value, float) and not math.isfinite(value):
        return json.dumps(value)
    return value.isoformat() if isinstance(value, date) else value


@pytest.mark.parametrize("kind", KINDS)
def test_an_outside_scorer_agrees_with_the_model(score, kind):
    for seed in range(30):
        model = random_model(seed, kind)
        frame = awkward_rows(model, seed)
        predictions, *others = score(model, frame)
        assert predictions == list(map(as_json, expected(model, frame))), str(model)
        for at in range(len(model.classes)):
            assert others[at] == expected(model, frame, "probability", at), str(model)
        if kind != "scorecard":
            assert list(map(int, others[-1])) == expected(model, frame, "rule")


@other_types
def test_a_column_of_another_type_is_read_as_predict_reads_it(score, model, frame):
    assert score(model, frame)[0] == expected(model, frame)


def test_huge_scores_do_not_overflow(score):
    assert score(long_model("scorecard", 3, 3, points=90_000), pl.DataFrame({"x": [2.0]})) == [
        [2],
        [0],
        [0],
        [1],
    ]


@pytest.mark.parametrize("kind", ["list", "scorecard"])
@pytest.mark.parametrize(
    ("column", "value", "cells"),
    [
        ("date", date(2021, 2, 1), ["2021-02-01", "01/02/2021"]),
        ("boolean", True, ["true", "maybe"]),
    ],
)
def test_a_value_that_would_be_misread_gets_no_prediction(score, kind, column, value, cells):
    model = one_test(Column("x", column), "=", value)
    model = replace(model, kind=kind, rules=(model.rules[0]._replace(points=1),))
    assert score(model, pl.DataFrame({"x": cells}))[0] == ["yes", None]


def test_columns_may_have_the_names_of_the_outputs(score):
    model = replace(one_test(Column("prediction", "numeric"), ">", 1.0), target="rule")
    assert score(model, pl.DataFrame({"prediction": [0.0, 2.0]}))[0] == ["no", "yes"]


def test_text_that_xml_cannot_hold_is_refused():
    with pytest.raises(RulewrightError, match="XML cannot hold"):
        one_test(Column("x", "categorical", ("\x1b",)), "=", "\x1b").to_pmml()
