"""What each learner learns on a few seeded tables, so that no change alters it unnoticed.

After a change that is meant to, run `python -m tests.learners.test_pinned` and read the diff.
"""

import warnings
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import rulewright as rw

PINNED = Path(__file__).parents[1] / "fixtures" / "learned"

LEARNERS = {
    "list": lambda **given: rw.RuleClassifier(**given),
    "set": lambda **given: rw.RuleClassifier(strategy="set", **given),
    "concept": lambda **given: rw.RuleClassifier(strategy="concept", positive="bad", **given),
    "best-first": lambda **given: rw.RuleClassifier(class_order="best", **given),
    "beam": lambda **given: rw.RuleClassifier(beam_width=3, **given),
    "plain": lambda **given: rw.RuleClassifier("laplace", simplify=False, max_rules=6, **given),
    "boosted": lambda **given: rw.BoostedRuleClassifier(max_rules=10, **given),
    "ripper": lambda **given: rw.RipperClassifier(**given),
    "irep": lambda **given: rw.IREPClassifier(**given),
    "cn2": lambda **given: rw.CN2Classifier(max_rules=6, **given),
    "cn2-unordered": lambda **given: rw.CN2Classifier(ordered=False, max_rules=6, **given),
    "foil": lambda **given: rw.FoilClassifier(max_rules=6, **given),
}
CASES = ["three-classes", "weights", "costs", "long"]
RISKS = {"debt": -1, "income": 1}
GIVEN = {
    "list": "R1: IF age > 77 THEN bad",
    "set": "RULE SET\nIF age > 77 THEN bad",
    "scorecard": "IF age > 60 THEN bad +40",
}


def fitting(learner, n_rows=1500, n_classes=2, weighted=False, **arguments):
    def fit():
        X, y = loans(n_rows, n_classes)
        weights = np.random.default_rng(0).uniform(0.2, 3, n_rows) if weighted else None
        return learner.fit(X, y, weights, **arguments).model_

    return fit


# What the pairs of a learner and a case leave out.
OTHERS = {
    "segments.ranked": fitting(rw.SegmentClassifier("bad")),
    "segments.review": fitting(rw.SegmentClassifier(review=0.1, round_to="auto")),
    "segments.floor": fitting(rw.SegmentClassifier(min_precision=0.8), weighted=True),
    "segments.value": fitting(rw.SegmentClassifier(review=0.1, value="income"), n_classes=3),
    "points.plain": fitting(rw.BoostedRuleClassifier(max_conditions=1)),
    "points.policy": fitting(
        rw.BoostedRuleClassifier(max_conditions=1, monotonic_cst=RISKS, round_to="auto", cost=3)
    ),
    "capped.list": fitting(rw.RuleClassifier(max_total_conditions=5), n_classes=3),
    "capped.directions": fitting(rw.RuleClassifier(max_total_conditions=3, monotonic_cst=RISKS)),
    "capped.scorecard": fitting(rw.BoostedRuleClassifier(max_total_conditions=5)),
    "stopped.list": fitting(rw.RuleClassifier(stop="pr < 0.9", min_coverage=40), n_classes=3),
    "tuned.list": fitting(rw.TunedRuleClassifier(trials=6), n_classes=3),
    "tuned.given": fitting(rw.TunedRuleClassifier(trials=6, cost=3), start_from=GIVEN["list"]),
    "given.list": fitting(rw.RuleClassifier(min_coverage=30), start_from=GIVEN["list"]),
    "given.set": fitting(rw.RuleClassifier(max_rules=4), start_from=GIVEN["set"]),
    "given.scorecard": fitting(
        rw.BoostedRuleClassifier(max_rules=6), start_from=GIVEN["scorecard"]
    ),
    "large.list": fitting(rw.RuleClassifier(), 260_000, 3),
    "large.set": fitting(rw.RuleClassifier(strategy="set", cost=3), 260_000, weighted=True),
    "large.scorecard": fitting(rw.BoostedRuleClassifier(max_rules=5), 260_000),
    "large.points": fitting(rw.BoostedRuleClassifier(max_conditions=1), 260_000),
    "large.segments": fitting(rw.SegmentClassifier(review=0.05), 260_000),
}


@cache
def loans(n_rows, n_classes):
    random = np.random.default_rng(n_rows + n_classes)
    income = random.lognormal(7, 0.5, n_rows).round(3)
    age = random.integers(18, 80, n_rows)
    home = random.choice(["own", "rent", "family", "council", "other"], n_rows)
    debt = np.where(random.random(n_rows) < 0.1, np.nan, random.random(n_rows).round(5))
    y = np.where((income < 900) & np.isin(home, ["rent", "other"]) | (debt > 0.85), "bad", "good")
    if n_classes == 3:
        y = np.where((y == "good") & (age > 40) & (age < 58), "fair", y)
    y = np.where(random.random(n_rows) < 0.08, random.permutation(y), y)
    return pl.DataFrame({"income": income, "age": age, "home": home, "debt": debt}), y


def learned(learner, case):
    X, y = loans(33_000 if case == "long" else 500, 3 if case == "three-classes" else 2)
    weights = np.random.default_rng(0).uniform(0.2, 3, len(y)) if case == "weights" else None
    given = {"cost": {"bad": 4}} if case == "costs" else {}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", rw.RulewrightWarning)
        return f"{LEARNERS[learner](**given).fit(X, y, weights).model_}\n"


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("learner", LEARNERS)
def test_a_learner_learns_what_is_pinned(learner, case):
    assert learned(learner, case) == (PINNED / f"{learner}.{case}.txt").read_text("utf-8")


def learned_other(name):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", rw.RulewrightWarning)
        return f"{OTHERS[name]()}\n"


@pytest.mark.parametrize("name", OTHERS)
def test_another_kind_of_fit_learns_what_is_pinned(name):
    assert learned_other(name) == (PINNED / f"{name}.txt").read_text("utf-8")


if __name__ == "__main__":
    PINNED.mkdir(exist_ok=True)
    for learner in LEARNERS:
        for case in CASES:
            (PINNED / f"{learner}.{case}.txt").write_text(learned(learner, case), "utf-8")

    for name in OTHERS:
        (PINNED / f"{name}.txt").write_text(learned_other(name), "utf-8")
