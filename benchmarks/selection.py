"""ReliefF against fast-select, sampled ReliefF against itself, and forward selection."""

import argparse

import numpy as np
from sklearn.datasets import load_breast_cancer, make_classification
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.tree import DecisionTreeClassifier

import rulewright as rw
from benchmarks.reporting import Report
from benchmarks.timing import timed

ROWS = 10_000


def table(n_rows):
    return make_classification(n_samples=n_rows, n_features=100, n_informative=10, random_state=0)


def seconds_of(selector, X, y):
    """The time of a fit, after one on a corner of the table has compiled what it needs."""
    selector.fit(X[::10, :16].copy(), y[::10])
    return timed(lambda: selector.fit(X, y), enough=4, most=3)[1]


def relieff(report, rows):
    from fast_select import ReliefF

    X, y = table(rows)
    ours, peer = rw.selection.ReliefF(), ReliefF(n_neighbors=10, backend="cpu", n_jobs=1)
    own, its = seconds_of(ours, X, y), seconds_of(peer, X, y)
    apart = float(np.abs(ours.scores_ - peer.feature_importances_).max())
    report.add(part="relieff", seconds=[own, its], largest_difference=apart)
    what = f"ReliefF at {rows:,} × 100: speed ÷ fast-select's"
    detail = f"{own:.2f} s against {its:.2f} s; scores differ by at most {apart:.0e}"
    report.target(what, its / own, "≥", 2, detail=detail, whole=rows == ROWS)


def sampled(report, rows):
    selector = rw.selection.ReliefF(sample_size=1000)
    few, many = (seconds_of(selector, *table(n)) for n in (rows, 10 * rows))
    report.add(part="sampled", seconds=[many, few])
    what = f"ReliefF on a sample of 1,000: time at {10 * rows:,} rows ÷ at {rows:,}"
    detail = f"{many:.2f} s against {few:.3f} s"
    report.target(what, many / few, "≤", 12, detail=detail, whole=rows == ROWS)


def forward(report, _rows):
    X, y = load_breast_cancer(return_X_y=True)
    ours = rw.selection.ForwardSelection(n_features_to_select=15, cv=5)
    tree = DecisionTreeClassifier(random_state=0)
    peer = SequentialFeatureSelector(tree, n_features_to_select=15, cv=5)
    own, its = seconds_of(ours, X, y), seconds_of(peer, X, y)
    report.add(part="forward", seconds=[own, its], fits=ours.n_fits_)
    what = "forward selection of 15 on breast-cancer: speed ÷ scikit-learn's around a tree"
    detail = f"{own:.2f} s for {ours.n_fits_:,} fits, against {its:.2f} s"
    report.target(what, its / own, "≥", 5, detail=detail)


def main():
    parts = {part.__name__: part for part in (relieff, sampled, forward)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--rows", type=int, default=ROWS, help="rows of ReliefF's table")
    options, report = parser.parse_args(), Report("selection")
    for name in options.parts:
        parts[name](report, options.rows)
    report.finish()


if __name__ == "__main__":
    main()
