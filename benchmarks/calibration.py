"""Whether what a model says holds on new rows: its intervals, its rates, and the check.

Each two-class set is split at random, into 1,000 training rows and into halves. The other rows are
the test.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np

import rulewright as rw
from benchmarks.reporting import print_table

LEARNERS = {
    "default": rw.RuleClassifier,
    "tuned": lambda: rw.TunedRuleClassifier(trials=12),
    "set": lambda: rw.RuleClassifier(strategy="set"),
    "segments": lambda: rw.SegmentClassifier(review=0.1),
    "boosted": rw.BoostedRuleClassifier,
    "points": rw.PointsTableClassifier,
    "ripper": rw.RipperClassifier,
    "irep": rw.IREPClassifier,
    "cn2": rw.CN2Classifier,
    "foil": rw.FoilClassifier,
}
LEAST_ROWS = 20  # Of a rule among the test rows, and of the flagged ones.
DECAYED_ROWS = 100


def splits(folder, seed):
    for path in sorted([*folder.glob("*.arff"), *folder.glob("rare/*.parquet")]):
        table = rw.read_table(path).sample(fraction=1, shuffle=True, seed=seed)
        if table[:, -1].n_unique() == 2:
            for size in {min(1000, len(table) // 2), len(table) // 2}:
                yield [
                    (part[:, :-1], part[:, -1].to_numpy()) for part in (table[:size], table[size:])
                ]


def covered(model, X, y):
    """For each rule, whether its interval holds the test rate."""
    if model.scale:  # Its bands have no intervals.
        return []
    table, new = model.to_table(), model.recount(X, y)
    ends = zip(table["precision_low"], table["precision_high"], strict=True)
    rules = new.rules if model.base_points else (*new.rules, new.default)
    return [
        low - 1e-9 <= rule.counts[rule.head] / sum(rule.counts) <= high + 1e-9
        for rule, (low, high) in zip(rules, ends, strict=False)
        if low is not None and sum(rule.counts) >= LEAST_ROWS
    ]


def check_fails(model, X, y, by=None):
    return [model.evaluate(X, y, by).fails]


def decayed(model, X, y, event, rng):
    """Whether the check fails once the first rule for the event has the base rate, on 100 rows."""
    heads = [model.classes[rule.head] for rule in model.rules]
    if model.base_points or event not in heads:
        return []
    inside = (model.explain(X)["rule"] == heads.index(event) + 1).to_numpy()
    if inside.sum() < DECAYED_ROWS:
        return []
    kept = rng.random(len(y)) < DECAYED_ROWS / inside.sum()
    return check_fails(model, X.filter(kept), np.where(inside, rng.permutation(y), y)[kept])


def doubled(model, X, y, flagged, rng):
    """Whether the check fails once twice the share of the rows is flagged."""
    share = flagged.mean()
    if flagged.sum() < DECAYED_ROWS or share > 0.4:
        return []
    kept = flagged | (rng.random(len(y)) < (0.5 - share) / (1 - share))
    return check_fails(model, X.filter(kept), y[kept])


def measure(learner, training, test, rng):
    model, (X, y) = learner().fit(*training).model_, test
    event = model.evaluate(X, y).positive
    flagged = model.predict(X) == event
    gap = model.rate(X, event)[flagged] - (y[flagged] == event)
    return {
        "intervals that cover": covered(model, X, y),
        "flagged rate, said less true": [gap.mean()] if len(gap) >= LEAST_ROWS else [],
        "false alarms": check_fails(model, X, y),
        "with 12 groups": check_fails(model, X, y, rng.integers(12, size=len(y))),
        "decay found": decayed(model, X, y, event, rng),
        "doubled queue found": doubled(model, X, y, flagged, rng),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="ARFF files, and Parquet files in rare/")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1])
    parser.add_argument("--learners", nargs="+", choices=LEARNERS, default=list(LEARNERS))
    options = parser.parse_args()
    warnings.simplefilter("ignore", rw.RulewrightWarning)
    pairs = [pair for seed in options.seeds for pair in splits(options.folder, seed)]
    rows = []
    for name in options.learners:
        rng = np.random.default_rng(0)
        fits = [measure(LEARNERS[name], *pair, rng) for pair in pairs]
        pooled = {figure: [x for fit in fits for x in fit[figure]] for figure in fits[0]}
        rows.append(
            [name, *(f"{100 * np.mean(x):.1f} ({len(x):,})" if x else "" for x in pooled.values())]
        )
    print_table("Calibration, in % (and cases)", ["learner", *fits[0]], rows)


if __name__ == "__main__":
    main()
