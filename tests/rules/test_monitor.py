from datetime import date, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from rulewright import RulewrightError, RulewrightWarning, parse_rules
from rulewright.views.model.checks import check_remarks

BODIES = "IF x = 0 THEN bad\nIF x = 1 THEN bad\nIF x = 2 THEN bad\nIF x = 3 THEN bad\n"
RATES = np.array([0.4, 0.4, 0.3, 0.4, 0.04])
SHARES = np.array([0.05, 0.05, 0.05, 0.001, 0.849])


def sample(rates=RATES, shares=SHARES, n=5000, seed=1):
    rng = np.random.default_rng(seed)
    x = rng.choice(5, n, p=shares / shares.sum())
    return pl.DataFrame({"x": x}), np.where(rng.random(n) < np.take(rates, x), "bad", "good")


def trained(title="RULE LIST"):
    return parse_rules(f"{title}\n{BODIES}ELSE good").recount(*sample(n=40_000, seed=0))


MODEL = trained()


def verdicts(group):
    return [check.verdict for check in group.rules[:-1]]


@pytest.mark.parametrize("title", ["RULE LIST", "RULE SET"])
def test_each_rule_gets_its_verdict(title):
    result = trained(title).evaluate(*sample([0.4, 0.18, 0.04, 0.4, 0.04]))
    assert verdicts(result.overall) == ["holds", "weaker", "gone", "too few rows"]
    assert [check.rule for _, check in result.failures] == [2, 3]


def test_the_figures_are_those_of_the_rows():
    X, y = sample()
    row = MODEL.evaluate(X, y).to_frame().row(1, named=True)
    events = y[X["x"].to_numpy() == 1] == "bad"
    assert (row["rows"], row["events"]) == (len(events), events.sum())
    assert row["lift"] == pytest.approx(events.mean() / (y == "bad").mean())
    assert row["low"] < row["rate"] == pytest.approx(events.mean())
    assert row["train_rate"] == MODEL.rules[1].counts[0] / row["train_rows"]


@pytest.mark.parametrize("factor", [0.4, 2])
def test_a_moving_base_rate_is_not_decay(factor):
    assert not MODEL.evaluate(*sample(RATES * factor, n=50_000)).failures


def test_more_risky_rows_are_not_decay():
    assert not MODEL.evaluate(*sample(shares=SHARES * [6, 6, 1, 1, 1], n=50_000)).failures


def test_a_rule_that_stops_firing_is_gone():
    assert verdicts(MODEL.evaluate(*sample(shares=SHARES * [0, 1, 1, 1, 1])).overall)[0] == "gone"


def test_unchanged_rows_seldom_fail_in_any_group():
    by = np.arange(3000) % 12
    assert sum(bool(MODEL.evaluate(*sample(n=3000, seed=s), by).failures) for s in range(40)) <= 3


def test_groups_tell_decay_from_the_base_rate():
    months = {"Jan": RATES, "Feb": RATES / 2, "Mar": [0.04, *RATES[1:]]}
    parts = [sample(rates) for rates in months.values()]
    X = pl.concat(x.with_columns(month=pl.lit(m)) for m, (x, _) in zip(months, parts, strict=True))
    result = MODEL.evaluate(X, np.concatenate([y for _, y in parts]), "month")
    assert [group.group for group in result.groups] == list(months)
    assert [verdicts(group)[0] for group in result.groups] == ["holds", "holds", "gone"]
    assert len(result.to_frame()) == 15 and result.to_frame()["rows"].sum() == len(X)


def test_grouping_by_a_tested_column_blames_no_rule_that_has_the_rows():
    groups = MODEL.evaluate(*sample(), "x").groups
    assert [verdicts(groups[at])[at] for at in range(3)] == ["holds"] * 3


def test_with_no_labels_the_verdict_is_on_how_often_a_rule_fires():
    X, _ = sample(shares=SHARES * [3, 0.3, 1, 0.5, 1], n=4000)
    result = MODEL.evaluate(X)
    assert verdicts(result.overall) == ["more often", "less often", "steady", "too few rows"]
    assert result.to_frame()["rate"].null_count() == 5


@pytest.mark.parametrize("unit", [1e-9, 1000, 1e200])
def test_the_unit_of_the_weights_changes_nothing(unit):
    X, y = sample()
    weights = np.arange(len(y)) % 4
    plain, scaled = (MODEL.evaluate(X, y, sample_weight=weights * u).overall for u in (1, unit))
    assert plain.rows == scaled.rows == 3750
    assert scaled.rules[0].low == pytest.approx(plain.rules[0].low)
    assert scaled.performance.roc_area == pytest.approx(plain.performance.roc_area)


def test_dates_are_taken_by_period():
    X, y = sample(n=400)
    days = [date(2024, 1, 1) + timedelta(day) for day in range(399)]
    X = X.with_columns(opened=pl.Series([*days, None]))
    groups = MODEL.evaluate(X, y, "opened:year").groups
    assert [(g.group, g.rows) for g in groups] == [("2024", 366), ("2025", 33), (None, 1)]
    with pytest.warns(RulewrightWarning, match="by month"):
        assert MODEL.evaluate(X, y, "opened").groups[1].group == "2024-02"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"by": "xx"}, "Did you mean 'x'"),
        ({"by": "x:month"}, "holds no dates"),
        ({"by": [1, 2]}, "Give one for each row"),
        ({"by": np.arange(5000)}, "limit is 1,000 groups"),
        ({"value": ["a"] * 5000}, "must be an amount"),
        ({"positive": "bda"}, "Did you mean 'bad'"),
    ],
)
def test_bad_requests_are_refused(options, cause):
    with pytest.raises(RulewrightError, match=cause):
        MODEL.evaluate(*sample(), **options)


def test_the_value_caught_is_summed_over_the_events():
    X, y = sample()
    first = MODEL.evaluate(X, y, value=np.full(len(y), 7.0)).overall.rules[0]
    assert first.value == 7 * first.events


def test_answers_come_in_the_callers_kind_of_frame():
    X = pd.DataFrame({"x": [0, 4, 1]}, index=["c", "a", "c"])
    for answer in (MODEL.explain(X, like_input=True), MODEL.transform(X)):
        assert answer.index.equals(X.index)
    assert MODEL.transform(X)["rule_2"].tolist() == [0, 0, 1]
    assert isinstance(MODEL.explain(X), pl.DataFrame)
    frame = MODEL.evaluate(X, by=pd.qcut(X["x"], 2)).to_frame()
    assert isinstance(frame, pd.DataFrame) and frame["group"].nunique() == 2
    assert isinstance(MODEL.evaluate(pa.table({"x": [0]})).to_frame(), pa.Table)


@pytest.mark.parametrize("title", ["RULE LIST", "RULE SET"])
def test_no_rule_fails_in_a_group_that_its_own_test_rules_out(title):
    X, y = sample(n=40_000, seed=0)
    model = trained(title)
    assert model.evaluate(X, y, by="x").failures == model.evaluate(X, by="x").failures == []


def test_the_rest_gets_no_verdict_on_its_rate():
    assert MODEL.evaluate(*sample([0.04] * 5)).overall.rules[-1].verdict is None


def test_only_rules_that_should_catch_something_are_said_to_catch_nothing():
    X, y = sample([0.4, 0, 0.3, 0.4, 0.04])
    model = parse_rules("IF x = 0 THEN bad\nIF x = 1 THEN good\nIF x = 9 THEN bad\nELSE good")
    remarks = check_remarks(model.recount(X, y).evaluate(*sample([0, 0, 0.3, 0.4, 0.04])))
    assert remarks[-1] == "1 rule of 3 caught nothing: 1."


def test_the_value_of_the_flagged_rows_is_their_share_of_the_events_amounts():
    X, y = sample()
    x = X["x"].to_numpy()
    amounts = (x + 1.0) * (y == "bad")
    found = MODEL.evaluate(X, y, value=x + 1.0).performance
    assert found.flagged_value == pytest.approx(amounts[x < 4].sum() / amounts.sum())


def test_labels_whose_index_is_in_another_order_get_a_notice():
    X, y = pd.DataFrame({"x": [0, 4, 1]}), pd.Series(["bad", "good", "bad"])
    with pytest.warns(RulewrightWarning, match="another order"):
        MODEL.evaluate(X, y.sort_values())
    assert MODEL.evaluate(X, y.set_axis([7, 8, 9])).accuracy == 1


def test_rounded_weights_still_add_up_to_all_the_events():
    model = parse_rules(
        "RULE LIST (format 2)\nTARGET y [bad: 249.232, good: 900]\nPOSITIVE bad\n"
        "IF x > 0 THEN bad [weight 192.656 | bad: 92.6562, good: 100]\n"
        "ELSE good [weight 956.575 | bad: 156.575, good: 800]"
    )
    assert "100%" in str(model).splitlines()[-1]


def test_recounted_values_do_not_depend_on_the_scale_of_ratios():
    X, y = pl.DataFrame({"x": [0, 1], "amount": [10, 30]}), ["bad", "bad"]
    model = parse_rules("POSITIVE bad\nVALUE amount\nIF x = 0 THEN bad\nELSE good")
    assert model.recount(X, y, [0.1, 0.1]).rules[0].value == 10
