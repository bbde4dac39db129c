"""What a model says of its rules holds on new rows."""

import numpy as np
import polars as pl
import pytest

import rulewright as rw
from rulewright.rules.text.lexer import number_text

pytestmark = pytest.mark.filterwarnings("ignore::rulewright.RulewrightWarning")


def loans(seed, size=600, shift=0.0):
    rng = np.random.default_rng(seed)
    X = pl.DataFrame(rng.normal(size=(size, 8)).round(2), schema=list("abcdefgh"))
    logit = (1.2 * X["a"] + 0.8 * X["b"] - 0.5 * X["c"] + shift).to_numpy()
    return X, np.where(rng.random(size) < 1 / (1 + np.exp(-logit)), "bad", "good")


NEW = loans(99, 20_000)
LEARNERS = {
    "default": rw.RuleClassifier,
    "tuned": lambda: rw.TunedRuleClassifier(trials=3),
    "ripper": rw.RipperClassifier,
    "irep": rw.IREPClassifier,
    "boosted": rw.BoostedRuleClassifier,
}


@pytest.mark.parametrize("learner", LEARNERS)
def test_the_probability_of_an_answer_is_how_often_it_is_right(learner):
    gaps = []
    for seed in range(12):
        answers = LEARNERS[learner]().fit(*loans(seed)).explain(NEW[0])
        gaps.append(
            answers["probability"].mean() - (answers["prediction"].to_numpy() == NEW[1]).mean()
        )
    assert abs(np.mean(gaps)) < 0.04


def test_intervals_cover():
    covered = []
    for seed in range(25):
        model = rw.RuleClassifier().fit(*loans(seed)).model_
        ends = model.to_table().select("precision_low", "precision_high").rows()
        for rule, (low, high) in zip(model.recount(*NEW).every_rule, ends, strict=True):
            covered.append(low <= rule.counts[rule.head] / sum(rule.counts) <= high)
    assert np.mean(covered) > 0.9


@pytest.mark.parametrize(
    "kind", [rw.RuleClassifier, rw.BoostedRuleClassifier, rw.PointsTableClassifier]
)
def test_costs_and_cuts_move_only_the_prediction(kind):
    X, y = loans(0, 3000)
    model = kind(cost={"bad": 6}).fit(X, y).model_
    assert model.predict_proba(NEW[0])[:, 0].mean() == pytest.approx(0.5, abs=0.03)
    assert (model.predict(NEW[0]) == "bad").mean() > 0.7
    cut = rw.space.best_cut(model, X, y, cost={"good": 3})
    assert (cut.predict(X) != model.predict(X)).mean() > 0.2
    for again in (cut, rw.parse_rules(str(cut))):
        assert again.predict_proba(X) == pytest.approx(model.predict_proba(X), abs=1e-3)


def edited(model, at):
    """Its text, with the first threshold of one rule moved."""
    lines = str(model).splitlines()
    place = [i for i, line in enumerate(lines) if line.startswith("IF")][at]
    old = number_text(model.rules[at].conditions[0].value)
    lines[place] = lines[place].replace(
        f" {old} ", f" {model.rules[at].conditions[0].value + 0.05} ", 1
    )
    return rw.parse_rules("\n".join(lines))


def test_an_edited_rule_and_those_after_it_lose_their_figures_until_they_are_recounted():
    X, y = loans(1, 2000)
    model = rw.TunedRuleClassifier(trials=3).fit(X, y).model_
    changed = edited(model, 1)
    assert changed.rules[0] == model.rules[0]
    assert all(rule[2] == () and rule.rate is None for rule in changed.every_rule[1:])
    with pytest.raises(rw.RulewrightError, match=r"Rule 2 .*has no counts"):
        changed.predict_proba(X)
    told = changed.explain(X)
    assert (told["probability"].is_null() == (told["rule"] != 1)).all()
    on_training, on_new = changed.recount(X, y).rules[1], changed.recount(*NEW).rules[1]
    assert on_training.rate < on_training.counts[on_training.head] / sum(on_training.counts) - 0.01
    assert on_new.rate is None


def test_an_edited_scorecard_has_no_rates_until_it_is_recounted():
    X, y = loans(1)
    changed = edited(rw.BoostedRuleClassifier().fit(X, y).model_, 0)
    assert changed.rules[0].counts == () and changed.rules[1].counts
    for model in (changed, rw.parse_rules(str(changed))):
        with pytest.raises(rw.RulewrightError, match="edited by hand"):
            model.rate(X)
    assert changed.recount(*NEW).rate(NEW[0]).mean() == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize("kind", [rw.RipperClassifier, rw.BoostedRuleClassifier])
def test_a_cut_on_the_training_rows_keeps_its_floor(kind):
    precisions = []
    for seed in range(10):
        X, y = loans(seed)
        cut = rw.space.best_cut(kind().fit(X, y).model_, X, y, min_precision=0.62, positive="bad")
        precisions.append((NEW[1] == "bad")[cut.predict(NEW[0]) == "bad"].mean())
    assert np.mean(precisions) >= 0.62 and np.quantile(precisions, 0.2) > 0.61


def test_boosting_finds_nothing_in_a_small_table_of_noise():
    rng = np.random.default_rng(0)
    fits = [
        rw.BoostedRuleClassifier().fit(rng.random((60, 6)), rng.random(60) < 0.3) for _ in range(10)
    ]
    assert sum(fit.model_.n_rules > 0 for fit in fits) <= 1


def test_a_rare_event_is_ranked_by_default_and_predicted_by_least_cost():
    (X, y), (new, truth) = loans(0, 5000, -4), loans(1, 20_000, -4)
    model = rw.RuleClassifier().fit(X, y).model_
    assert model.evaluate(new, truth).performance.roc_area > 0.78 and model.n_conditions <= 20
    assert ((model.rate(new) > 0.5) == (model.predict(new) == "bad")).all()
    shuffled = np.random.default_rng(0).permutation(y)
    assert rw.RuleClassifier().fit(X, shuffled).model_.n_rules == 0


def test_rules_that_fade_with_time_promise_less():
    X, y = loans(0, 3000)
    late = np.arange(3000) >= 1500
    y = np.where(late, np.random.default_rng(0).permutation(y), y)
    blind, timed = (
        rw.RuleClassifier().fit(X, y, **given) for given in ({}, {"time": np.arange(3000)})
    )
    assert timed.explain(X)["probability"].mean() < blind.explain(X)["probability"].mean() - 0.02


def test_the_rates_of_subgroups_allow_for_the_search():
    rng, gaps = np.random.default_rng(0), []
    for _ in range(8):
        X, y = rng.random((400, 6)), rng.random(400) < 0.3
        assert len(rw.subgroups(X, y, k=3, max_conditions=2)) == 0
        gaps += [one.rate - y.mean() for one in rw.subgroups(X, y, k=3, max_conditions=2, alpha=1)]
    assert np.mean(gaps) < 0.03
