"""Accuracy at a given size, and for a given time. A run that is cut short goes on where it was.

Budgets are charged in processor time on one thread, so several parts may run side by side.
"""

import argparse
import json
import time
import warnings
from functools import partial
from itertools import pairwise, product
from pathlib import Path

import numpy as np
import pandas as pd

import rulewright as rw
from benchmarks.datasets import N_FOLDS, folds_of
from benchmarks.reporting import Report, print_table, progress
from rulewright.runtime import budget
from rulewright.views.style import BLUE, GREY, INK, PALETTE, new_figure, save_figure

CAPS = (8, 16, 32)
BUDGETS = (0.2, 2, 20)
ENTRANTS = {
    "default": rw.RuleClassifier,
    **{f"cap-{n}": partial(rw.RuleClassifier, max_total_conditions=n) for n in (2, 4, *CAPS)},
    **{f"2s-cap-{n}": partial(rw.TunedRuleClassifier, 2, max_total_conditions=n) for n in CAPS},
    **{f"{seconds}s": partial(rw.TunedRuleClassifier, seconds) for seconds in BUDGETS},
}
TARGETS = {
    **dict(zip((f"cap-{n}" for n in CAPS), (82.3, 85.2, 87.0), strict=True)),
    **dict(zip((f"2s-cap-{n}" for n in CAPS), (83.0, 86.3, 88.3), strict=True)),
    "2s": 89.5,
}
PEERS = {
    "c5.0-rules": "C5.0 rules",
    "licketysplit": "LicketySPLIT",
    "corels": "CORELS",
    "figs": "FIGS",
    "fastriskscore": "FastRiskScore",
}
KEY = ["entrant", "set", "seed", "fold"]


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("folder", type=Path, help="the folder of ARFF files and of the peers' stored figures")
    add("--entrants", nargs="*", choices=ENTRANTS, default=[], help="default: only report")
    add("--sets", nargs="+", metavar="NAME", help="default: all")
    add("--seeds", nargs="+", type=int, default=[0], help="of the folds")
    add("--folds", nargs="+", type=int, choices=range(N_FOLDS), default=range(N_FOLDS))
    stored = Path(__file__).parent / "results" / "small-models.jsonl"
    add("--store", type=Path, default=stored, help="results so far; delete it after a change")
    add("--picture", type=Path, metavar="FILE", help="draw accuracy against size, beside the peers")
    return parser.parse_args()


def measure(entrant, fold):
    began = time.process_time()
    fitted = ENTRANTS[entrant]().fit(fold.X, fold.y)
    seconds = time.process_time() - began

    def accuracy(model):
        predicted = np.asarray(model.predict(fold.X_test), str)
        return float(np.mean(predicted == np.asarray(fold.y_test, str)))

    gaps = [point.accuracy - accuracy(point.model) for point in getattr(fitted, "front_", [])]
    return {
        "accuracy": accuracy(fitted),
        "conditions": fitted.model_.n_conditions,
        "seconds": seconds,
        "estimate_less_test": float(np.mean(gaps)) if gaps else None,
    }


def stored(path):
    lines = path.read_text("utf-8").splitlines() if path.exists() else []
    rows = pd.DataFrame(list(map(json.loads, lines)) or {name: [] for name in KEY})
    return rows.drop_duplicates(KEY)


def run(options, paths):
    budget.CLOCKS["wall"] = time.process_time
    done = set(stored(options.store)[KEY].itertuples(index=False, name=None))
    options.store.parent.mkdir(exist_ok=True)
    for path in paths:
        warm = folds_of(path)[0]
        rw.RuleClassifier(max_total_conditions=2).fit(warm.X[:300], warm.y[:300])
        if path == paths[0]:
            rw.TunedRuleClassifier(trials=2).fit(warm.X[:300], warm.y[:300])
        for seed, fold, entrant in product(options.seeds, options.folds, options.entrants):
            key = entrant, path.stem, seed, fold
            if key not in done:
                figures = measure(entrant, folds_of(path, seed)[fold])
                with options.store.open("a", encoding="utf-8") as store:
                    print(json.dumps(dict(zip(KEY, key, strict=True)) | figures), file=store)
        progress(f"{path.stem} is done")


def geometric_mean(values):
    return float(np.exp(np.log(np.maximum(values, 1e-9)).mean()))


def by_set(rows, entrant, seeds=(0,)):
    own = rows[(rows.entrant == entrant) & rows.seed.isin(seeds)]
    figures = ["accuracy", "conditions", "seconds", "estimate_less_test"]
    return own.astype(dict.fromkeys(figures, float)).groupby("set")[figures].mean(), len(own)


def report_on(rows, folder, n_sets):
    report, lines = Report("small-models"), []
    usual, _ = by_set(rows, "default")
    for entrant in ENTRANTS:
        sets, n_fits = by_set(rows, entrant)
        if not n_fits:
            continue
        target = partial(report.target, whole=n_fits == n_sets * N_FOLDS)
        accuracy, size = 100 * sets.accuracy.mean(), geometric_mean(sets.conditions)
        gap = 100 * sets.estimate_less_test.mean()
        figures = (
            f"{accuracy:.2f}",
            f"{size:.1f}",
            f"{sets.seconds.mean():.3f}",
            "" if np.isnan(gap) else f"{gap:+.2f}",
        )
        lines.append([entrant, n_fits, *figures])
        if entrant in TARGETS:
            target(f"{entrant}: accuracy", accuracy, "≥", TARGETS[entrant], unit="%")
        if entrant in TARGETS and entrant.startswith("cap") and len(usual):
            ratios = (sets.seconds / usual.seconds).dropna()
            detail = f"geometric mean {geometric_mean(ratios):.1f}; most on {ratios.idxmax()}"
            target(f"{entrant}: time ÷ the default's", ratios.max(), "≤", 10, detail=detail)
        if entrant == "2s":
            peers = pd.read_csv(folder / "peers.csv").set_index("dataset")
            jrip = peers[peers.peer == "jrip"].conditions[sets.index]
            target("2s: conditions ÷ JRip's", size / geometric_mean(jrip), "≤", 1)
        if entrant.endswith("s"):
            longest = rows[rows.entrant == entrant].seconds.max() / float(entrant[:-1])
            target(f"{entrant}: longest fit ÷ budget", longest, "≤", 1.1)
    header = ["entrant", "fits", "accuracy", "conditions", "seconds", "estimate less test"]
    print_table("On the folds of seed 0", header, lines)

    names = [f"{seconds}s" for seconds in BUDGETS]
    paired = rows.pivot_table("accuracy", KEY[1:], "entrant").reindex(columns=names).dropna()
    if len(paired):
        means = 100 * paired.groupby("set").mean().mean()
        target = partial(report.target, whole=len(paired) >= 3 * n_sets * N_FOLDS)
        for less, more in pairwise(names):
            target(f"{more}: accuracy, against {less}", means[more], "≥", means[less], unit="%")
        target("0.2s: accuracy, against 20s", means["0.2s"], "<", means["20s"], unit="%")
    report.finish()


def draw(rows, folder, path):
    """On the sets that all the peers shown have, at each of their settings."""
    peers = pd.read_csv(folder / "small-model-peers.csv").query("peer in @PEERS")
    shared = set.intersection(*(set(own.dataset) for _, own in peers.groupby("peer")))
    figure = new_figure(6.8, 4.4)
    ax = figure.add_subplot()

    def line(groups, **style):
        whole = [sets for sets in groups if len(sets) == len(shared)]
        points = sorted((geometric_mean(s.conditions), 100 * s.accuracy.mean()) for s in whole)
        if points:
            ax.plot(*zip(*points, strict=True), **style)

    def ours(prefix):
        tables = (by_set(rows, name)[0] for name in ENTRANTS if name.startswith(prefix))
        return [sets[sets.index.isin(shared)] for sets in tables]

    line(ours("2s-cap"), label="TunedRuleClassifier, 2 s", color=INK, marker="o", lw=2)
    line(ours("cap"), label="RuleClassifier(max_total_conditions)", color=BLUE, marker="o", lw=2)
    for (peer, name), color, marker in zip(PEERS.items(), PALETTE[1:], "s^vDP", strict=False):
        own = peers[(peers.peer == peer) & peers.dataset.isin(shared)]
        settings = [sets for _, sets in own.groupby("setting")]
        line(settings, label=f"{name} (stored)", color=color, marker=marker, ms=5, lw=1, ls="--")
    ax.set_xscale("log", base=2)
    ax.xaxis.set_major_formatter("{x:g}")
    ax.set(xlabel="conditions (geometric mean)", ylabel="mean accuracy, %")
    ax.set_title(f"{len(shared)} two-class sets, five folds each", loc="left", fontsize=10)
    ax.grid(color=GREY, lw=0.3)
    ax.legend(frameon=False, fontsize=8, loc="lower right")
    save_figure(figure, path, dpi=110)


def main():
    options = parse_options()
    warnings.simplefilter("ignore")
    found = sorted(options.folder.glob("*.arff"), key=lambda path: path.stat().st_size)
    paths = [path for path in found if not options.sets or path.stem in options.sets]
    if not paths or len(paths) < len(set(options.sets or ())):
        raise SystemExit(f"{options.folder} has these sets: {[path.stem for path in found]}")
    if options.entrants:
        run(options, paths)
    rows = stored(options.store)
    if rows.empty:
        raise SystemExit("There are no results yet. Name some --entrants.")
    report_on(rows, options.folder, len(found))
    if options.picture:
        draw(rows, options.folder, options.picture)


if __name__ == "__main__":
    main()
