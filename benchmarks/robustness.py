"""What a noise column with many values costs, and whether shuffled labels give rules."""

import argparse
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import rulewright as rw
from benchmarks.datasets import N_FOLDS, folds_of
from benchmarks.reporting import Report
from rulewright.learning.binning.categories import without_noise_columns
from rulewright.learning.binning.prepare import prepare
from rulewright.learning.settings import Settings
from rulewright.tables.convert import TrainingSet, as_table
from rulewright.tables.labels import as_labels

LEARNERS = {
    "default": rw.RuleClassifier,
    "boosted": rw.BoostedRuleClassifier,
    "tuned": partial(rw.TunedRuleClassifier, trials=2),
}
STAKES = [{}, {"cost": {1: 4}}, {"cost": {1: 19}}, {"class_weight": "balanced"}]
STRATEGIES = [{}, {"strategy": "set"}, {"strategy": "concept", "positive": 1}]
SHUFFLES = 10


def is_screened_out(X, y):
    """Whether the last column is left out of the search."""
    return not without_noise_columns(
        prepare(TrainingSet(as_table(X), as_labels(y)), Settings())
    ).operators[-1]


def points_lost(learner, path):
    """To a column of random categories, with a third as many as there are rows.

    Once a fold whose column is screened out has given the same rules with and without it, further
    such folds are not fitted. The tuned learner counts the column in its work, so it fits them all.
    """
    make, lost, was_same = LEARNERS[learner], [], False
    for seed, fold in enumerate(folds_of(path)):
        n_rows = len(fold.train) + len(fold.test)
        noise = np.random.default_rng(seed).integers(0, n_rows // 3, n_rows).astype(str)
        X = fold.X.assign(noise=pd.Categorical(noise[fold.train]))
        X_test = fold.X_test.assign(noise=pd.Categorical(noise[fold.test]))
        screened = learner != "tuned" and is_screened_out(X, fold.y)
        if screened and was_same:
            continue
        clean, noisy = make().fit(fold.X, fold.y), make().fit(X, fold.y)
        lost.append(clean.score(fold.X_test, fold.y_test) - noisy.score(X_test, fold.y_test))
        was_same |= screened and clean.model_.rules == noisy.model_.rules and not lost[-1]
    return 100 * float(sum(lost)) / N_FOLDS


def noise_column(report, learner, paths):
    lost = {path.stem: points_lost(learner, path) for path in paths}
    report.add(part="column", learner=learner, lost=lost)
    what, worst = f"{learner}: points lost to a noise column", max(lost, key=lost.get)
    whole = len(paths) == 24
    report.target(f"{what}, mean", float(np.mean(list(lost.values()))), "≤", 0.3, whole=whole)
    report.target(f"{what}, most", lost[worst], "≤", 2, detail=worst, whole=whole)


def shuffled_labels(report, learner, paths):
    strategies = STRATEGIES if learner == "default" else [{}]
    with_rules = {}
    for path in paths:
        table = rw.read_table(path)
        X, y = table.drop("event"), table["event"].to_numpy()
        shuffles = [np.random.default_rng(seed).permutation(y) for seed in range(SHUFFLES)]
        for settings in (stakes | strategy for stakes in STAKES for strategy in strategies):
            models = (LEARNERS[learner](**settings).fit(X, labels).model_ for labels in shuffles)
            with_rules[f"{path.stem} {settings}"] = sum(model.n_rules > 0 for model in models)
    report.add(part="labels", learner=learner, with_rules=with_rules)
    what = f"{learner}: most of {SHUFFLES} shuffles with a rule, over sets and settings"
    detail = f"{sum(with_rules.values())} of {SHUFFLES * len(with_rules)} in all"
    report.target(what, max(with_rules.values()), "≤", 1, detail=detail, whole=len(paths) == 8)


def main():
    parts = {"column": (noise_column, "*.arff"), "labels": (shuffled_labels, "rare/*.parquet")}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the suite's, with the rare events in rare/")
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--learners", nargs="+", choices=LEARNERS, default=list(LEARNERS))
    parser.add_argument("--skip", nargs="+", default=[], help="sets to leave out")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    report = Report("robustness")
    for measure, pattern in map(parts.get, options.parts):
        paths = [p for p in sorted(options.folder.glob(pattern)) if p.stem not in options.skip]
        for learner in options.learners:
            measure(report, learner, paths)
    report.finish()


if __name__ == "__main__":
    main()
