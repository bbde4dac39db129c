import warnings
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import rulewright as rw
from rulewright import RulewrightError, RulewrightWarning, parse_rules
from rulewright.rules.origin import Origin

pytestmark = pytest.mark.filterwarnings("error::rulewright.RulewrightWarning")
X = {"x": [0, 1, 2]}
TILTED = """
TARGET y [bad: 100, good: 900]
WEIGHTS [bad: 6]
IF x = 0 THEN bad [100 rows | bad: 23, good: 77]
IF x = 1 THEN bad [100 rows | good: 100]
ELSE good [800 rows | bad: 77, good: 723]
"""
SEGMENTS = """
TARGET y [bad: 3, good: 7]
IF x = 0 THEN bad [4 rows | bad: 2, good: 2]
IF x = 1 THEN good [2 rows | bad: 1, good: 1]
ELSE good [4 rows | good: 4]
"""


def sample(n=4000, seed=0):
    rng = np.random.default_rng(seed)
    a, b = rng.random((2, n)) < 0.3
    rates = 1 / (1 + np.exp(3 - 2 * a - 1.5 * b))
    return pl.DataFrame({"a": a, "b": b}), np.where(rng.random(n) < rates, "bad", "good"), rates


def test_neither_costs_nor_heads_tilt_a_rate():
    model = parse_rules(TILTED)
    assert model.rate(X, "bad") == pytest.approx([0.23, 0, 0.096], abs=0.003)
    assert model.rate(X) + model.rate(X, "good") == pytest.approx(1)
    assert (model.predict_proba(X)[:, 0] == model.rate(X, "bad")).all()


def test_probabilities_that_are_rates_give_no_notice():
    model = parse_rules("TARGET y [a: 9, b: 3]\nELSE a [12 rows | a: 9, b: 3]")
    assert model.predict_proba(X)[:, 1] == pytest.approx(model.rate(X, "b"))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("IF x = 0 THEN bad\nELSE good", "This model has no counts"),
        ("BASE bad +0, good +5\nIF x = 0 THEN bad +9", "This model has no counts"),
        (TILTED.replace(" [100 rows | good: 100]", ""), r"Rule 2 \(line 5\) has no counts"),
    ],
)
def test_no_counts_give_no_rate(text, cause):
    with pytest.raises(RulewrightError, match=cause):
        parse_rules(text).rate(X, "bad")


def test_a_sets_rate_is_of_the_rows_that_a_rule_decides(tmp_path):
    rows, y = {"x": [2] * 800 + [1] * 200 + [0] * 1000}, ["b"] * 900 + ["a"] * 1100
    parse_rules("RULE SET\nIF x > 1 THEN b\nIF x > 0 THEN b\nELSE a").recount(rows, y).save(
        tmp_path / "m.json"
    )
    model = rw.load(tmp_path / "m.json")
    assert model.rate(X, "b") == pytest.approx([0, 0.5, 1], abs=0.002)
    for lacking in (parse_rules(str(model)), replace(model, rules=model.rules[::-1])):
        with pytest.warns(RulewrightWarning, match="does not record"):
            assert lacking.rate(X, "b")[1] == pytest.approx(0.9, abs=0.002)


@pytest.mark.parametrize(
    "learner",
    [
        rw.BoostedRuleClassifier(cost={"bad": 8}),
        rw.BoostedRuleClassifier(class_weight="balanced"),
        rw.RuleClassifier(strategy="set", cost={"bad": 8}),
    ],
)
def test_learned_rates_are_true_under_costs(learner):
    rows, y, _ = sample()
    rates = learner.fit(rows, y).rate(rows, "bad")
    for rate in np.unique(rates):
        assert (y[rates == rate] == "bad").mean() == pytest.approx(rate, abs=0.04)


def test_a_cost_matrix_does_not_tilt_a_scorecards_rates():
    rows, y, _ = sample()
    y = np.where((y == "good") & (np.arange(len(y)) % 3 == 0), "fair", y)
    model = rw.BoostedRuleClassifier(cost=[[0, 2, 9], [1, 0, 1], [3, 1, 0]]).fit(rows, y).model_
    for label in model.classes:
        assert model.rate(rows, label).mean() == pytest.approx((y == label).mean(), abs=0.002)


def test_a_cut_leaves_a_scorecards_rates_as_they_were():
    rows, y, _ = sample()
    model = rw.BoostedRuleClassifier().fit(rows, y).model_
    cut = rw.space.best_cut(model, rows, y, cost=9)
    assert cut.base_points != model.base_points
    assert cut.rate(rows) == pytest.approx(model.rate(rows))
    as_released = replace(
        model, base_points=cut.base_points, provenance=Origin(cut=cut.provenance.cut)
    )
    assert as_released.rate(rows) == pytest.approx(model.rate(rows))
    with warnings.catch_warnings(action="ignore"):
        assert parse_rules(str(cut)).rate(rows) == pytest.approx(model.rate(rows), rel=1e-4)


def test_recounting_reads_points_of_any_scale():
    rows, y, rates = sample(20_000)
    model = parse_rules("BASE bad +0, good +1\nIF a = true THEN bad +4\nIF b = true THEN bad +3")
    counted = model.recount(rows, y)
    assert counted.rate(rows, "bad") == pytest.approx(rates, abs=0.02)
    assert (parse_rules(str(counted)).rate(rows, "bad") == counted.rate(rows, "bad")).all()


def test_a_corrected_rate_stands_until_its_rows_change():
    plain = parse_rules(SEGMENTS)
    rules = tuple(rule._replace(rate=0.3) for rule in plain.rules)
    model = parse_rules(str(replace(plain, rules=rules, positive=0)))
    assert model.rate(X)[0] == model.predict_proba(X)[0, 0] == 0.3
    assert model.explain(X).row(0)[:2] == ("bad", 0.3)
    rows, y = {"x": [0] * 4 + [1] * 2 + [2] * 4}, ["bad", "good"] * 3 + ["good"] * 4
    assert [rule.rate for rule in model.recount(rows, y).rules] == [0.3, 0.3]
    y[5] = "bad"
    assert [rule.rate for rule in model.recount(rows, y).rules] == [0.3, None]


def test_predict_writes_rates(cli, tmp_path):
    (tmp_path / "m.rules").write_text(TILTED)
    (tmp_path / "d.csv").write_text("x\n0\n")
    command = "predict", tmp_path / "m.rules", tmp_path / "d.csv", "--rate"
    assert cli(*command).out.startswith("prediction,rate_bad,rate_good\nbad,0.227")
    assert cli(*command, "--positive", "bad").out.startswith("prediction,rate_bad\n")
