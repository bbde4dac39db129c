"""What a model says holds on new rows, where weights, groups, time, directions and cuts meet."""

import numpy as np
import polars as pl
import pytest

import rulewright as rw

pytestmark = pytest.mark.filterwarnings("ignore::rulewright.RulewrightWarning")
DIRECTIONS = {"positive": "bad", "increasing": ["debt"], "decreasing": ["age"]}


def loans(seed, n=3000, young=0.3):
    rng = np.random.default_rng(seed)
    debt, age = rng.integers(100, size=n), rng.integers(18, 80, n)
    risk = np.select([debt > 90, age < 24], [0.6, young], 0.03)
    X = pl.DataFrame({"debt": debt, "age": age, "income": rng.normal(3000, 800, n).round(1)})
    return X, np.where(rng.random(n) < risk, "bad", "good")


@pytest.fixture
def file(tmp_path):
    def written(text):
        (path := tmp_path / "counts.csv").write_text(text)
        return path

    return written


def grouped(seed, young=0.3):
    X, y = loans(seed, 20_000, young)
    cells = X.select(high=pl.col("debt") > 90, young=pl.col("age") < 24, y=y)
    return cells.group_by(pl.all()).len("n").sort(pl.all()).write_csv()


@pytest.mark.parametrize("name", ["model.json", "model.rules"])
def test_a_table_of_counts_is_checked_as_its_rows_are(cli, file, tmp_path, name):
    model, weight = tmp_path / name, ("--weight", "n")
    flags = "--target", "y", *weight, "--weights-as", "counts", "--out", model
    assert cli("fit", file(grouped(0)), *flags).code == 0
    tables = grouped(0), grouped(1), grouped(2, young=0.03)
    assert [cli("score", model, file(one), *weight, "--check").code for one in tables] == [2, 0, 1]


def test_the_check_asks_what_whole_weights_are(cli, file, tmp_path):
    X, y = loans(0)
    X = X.select(high=pl.col("debt") > 90, young=pl.col("age") < 24)
    rw.RuleClassifier().fit(X, pl.Series("y", y)).model_.save(model := tmp_path / "model.json")
    check = "score", model, file(grouped(2, young=0.03)), "--weight", "n", "--check"
    assert "--weights-as" in cli(*check).err
    assert cli(*check, "--weights-as", "counts").code == 1


def test_a_rule_that_ends_takes_nothing_from_one_that_lasts():
    (X, y), (later, y_later) = loans(0, young=0.7), loans(1, young=0.03)
    fitted = rw.RuleClassifier().fit(pl.concat([X, later]), [*y, *y_later], time=np.arange(6000))
    X, _ = loans(2)
    rates, high, young = fitted.model_.rate(X, "bad"), X["debt"] > 90, X["age"] < 24
    assert rates[high.to_numpy()].mean() == pytest.approx(0.6, abs=0.08)
    assert rates[(young & ~high).to_numpy()].mean() < 0.1


@pytest.mark.parametrize("seed", range(3))
def test_cuts_on_new_rows_keep_the_directions(seed):
    fitted = rw.RuleClassifier(**DIRECTIONS).fit(*loans(seed)).model_
    for model in fitted, rw.parse_rules(str(fitted)):
        for aim in {"review": 0.15}, {"review": 0.3}, {"cost": {"bad": 30}}:
            assert not rw.space.best_cut(model, *loans(50), **aim).check_directions(**DIRECTIONS)


def test_a_points_table_finds_nothing_in_the_noise_of_customers():
    rng = np.random.default_rng(0)
    customer = rng.integers(150, size=3000)
    X, y = rng.normal(size=(150, 2))[customer], (rng.random(150) < 0.3)[customer]
    X = np.column_stack([X, rng.random(3000)])
    assert rw.PointsTableClassifier().fit(X, y).model_.rules
    assert not rw.PointsTableClassifier().fit(X, y, groups=customer).model_.rules


@pytest.mark.parametrize("learner", [rw.BoostedRuleClassifier, rw.PointsTableClassifier])
def test_a_scorecard_fails_when_a_risk_that_it_does_not_flag_ends(learner):
    model = learner().fit(*loans(0)).model_
    assert not model.evaluate(*loans(1)).fails
    assert model.evaluate(*loans(2, young=0.03)).fails


@pytest.mark.parametrize("round_to", [None, "auto"])
@pytest.mark.parametrize("seed", range(2))
def test_the_rules_of_a_rare_event_print_the_cuts_that_were_counted(seed, round_to):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(20_000, 2))
    y = rng.random(20_000) < 0.02 + 0.7 * (X[:, 0] > 1.3) + 0.25 * (X[:, 1] > 1)
    model = rw.RuleClassifier(cost=3, round_to=round_to).fit(X, y).model_
    assert model.positive is not None
    assert [r.counts for r in model.recount(X, y).rules] == [r.counts for r in model.rules]
