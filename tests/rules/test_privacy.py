"""A model holds only the values that its rules need, and still reads new rows rightly."""

import pickle
import warnings

import numpy as np
import polars as pl
import pytest

import rulewright as rw

LEARNERS = {
    "list": rw.RuleClassifier,
    "tuned": lambda: rw.TunedRuleClassifier(trials=3),
    "ripper": rw.RipperClassifier,
    "scorecard": lambda: rw.BoostedRuleClassifier(max_rules=2, max_conditions=2),
}


def patients(n_rows=900):
    random = np.random.default_rng(0)
    agent, debt = random.integers(0, 10, n_rows), random.integers(0, 100, n_rows)
    X = pl.DataFrame(
        {
            "email": [f"person{row}@example.org" for row in range(n_rows)],
            "diagnosis": random.choice(["asthma", "gout"], n_rows),
            "agent": [f"Agent-{number}" for number in agent],
            "debt": debt,
        }
    )
    return X, np.where((agent == 3) | (debt > 80), "bad", "good")


@pytest.mark.filterwarnings("ignore::rulewright.RulewrightWarning")
@pytest.mark.parametrize("learner", LEARNERS)
def test_nothing_that_is_stored_holds_an_unneeded_value(learner, tmp_path):
    X, y = patients()
    fitted = LEARNERS[learner]().fit(X, y, protected="diagnosis")
    model = fitted.model_
    model.save(tmp_path / "model.json")
    texts = [
        (tmp_path / "model.json").read_text(),
        pickle.dumps(fitted).decode("latin-1"),
        *(str(model), model.to_python(), model.to_pmml()),
        *(model.to_sql(dialect) for dialect in ("sqlite", "snowflake", "sqlserver")),
        rw.views.model_report(model, X.drop("diagnosis"), y),
    ]
    for text in texts:
        assert "Agent-3" in text
        assert [word for word in ("example.org", "asthma", "Agent-4") if word in text] == []


@pytest.mark.filterwarnings("ignore::rulewright.RulewrightWarning")
def test_subgroups_keep_only_what_their_rules_name():
    X, y = patients()
    assert b"Agent-4" not in pickle.dumps(rw.subgroups(X, y, k=2, max_conditions=1))


def learned(values, bad):
    column = np.repeat(values, 40)
    return rw.RuleClassifier(operators=["="]).fit({"code": column}, column == bad).model_


def notices(model, values):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model.predict({"code": values})
    return " ".join(str(one.message) for one in caught)


def test_unseen_categories_are_noticed_only_where_that_is_certain():
    model = learned(["car", "boat", "bike"], "car")
    assert model.columns[0].categories == ("car",)
    assert notices(model, ["car", "boat", "bike"]) == ""
    assert "'code' (at least 2 new)" in notices(model, ["a", "b", "c", "d"])
    assert "'code' ('CAR')" in notices(model, ["CAR", "boat"])


@pytest.mark.parametrize(
    ("trained", "bad", "cells"),
    [
        (["Aa", "AA", "x"], "Aa", ["AA", "Aa"]),
        (["Inc.", "Inc", "x"], "Inc.", ["Inc", "Inc."]),
        (["07", "7", "x"], "07", ["7", "07"]),
    ],
)
def test_a_twin_is_not_taken_for_the_category_that_a_rule_names(trained, bad, cells, cli, tmp_path):
    learned(trained, bad).save(tmp_path / "model.json")
    (tmp_path / "rows.csv").write_text("code,n\n" + "".join(f"{cell},1\n" for cell in cells))
    out = cli("predict", tmp_path / "model.json", tmp_path / "rows.csv").out
    assert out.split() == ["prediction", "false", "true"]


def test_numbers_are_taken_only_where_training_had_some():
    assert not learned(["1", "2", "more"], "more").predict({"code": [1, 2]}).any()
    with pytest.raises(rw.RulewrightError, match="holds numbers"):
        learned(["few", "some", "more"], "more").predict({"code": [1, 2]})


def test_booleans_still_stand_for_yes_and_no():
    model = learned(["yes", "no", "maybe"], "maybe")
    assert not model.predict({"code": [True, False]}).any()
