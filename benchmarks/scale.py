"""Many rows, many columns, threads, prediction and noise, on generated tables."""

import argparse
import multiprocessing
import tempfile
import time
import warnings
from functools import cached_property, partial
from pathlib import Path
from statistics import median

import numpy as np
import psutil
from sklearn.datasets import make_classification
from sklearn.tree import DecisionTreeClassifier

import rulewright as rw
from benchmarks.entrants import lightgbm_model
from benchmarks.reporting import Report, progress
from benchmarks.timing import timed
from rulewright.files import replacing

N_TEST = 20_000
MILLION = 1_000_000
WARM_UP = 300_000  # Rows enough to compile the kernels that only large tables use.


def table(cache, n_rows, n_columns=20):
    """Generate a table, or load it from an earlier run."""
    paths = [cache / f"{n_rows}x{n_columns}-{part}.npy" for part in "Xy"]
    if not all(path.exists() for path in paths):
        progress(f"Generating {n_rows:,} × {n_columns:,}")
        cache.mkdir(parents=True, exist_ok=True)
        arrays = make_classification(
            n_samples=n_rows,
            n_features=n_columns,
            n_informative=8,
            n_redundant=2,
            n_clusters_per_class=2,
            flip_y=0.05,
            random_state=0,
        )
        for path, array in zip(paths, arrays, strict=True):
            with replacing(path) as scratch:
                np.save(scratch, array)
        del arrays
    return [np.load(path) for path in paths]


def fit(X, y, n_jobs=1):
    return rw.RuleClassifier(random_state=0, n_jobs=n_jobs).fit(X, y)


def fit_when_told(cache, n_rows, parent):
    """In a fresh process, where memory that a large fit freed cannot hide what this one takes."""
    X, y = table(cache, n_rows + N_TEST)
    fit(X[:WARM_UP], y[:WARM_UP])
    parent.send("ready")
    parent.recv()
    model, seconds = timed(lambda: fit(X[:-N_TEST], y[:-N_TEST]), most=1)
    parent.send(seconds)
    parent.send((model.score(X[-N_TEST:], y[-N_TEST:]), model.model_.n_rules))


class Scale:
    """Each public method is a part of the benchmark."""

    def __init__(self, options):
        self.cache, self.rows, self.report = options.cache, options.rows, Report("scale")
        X, y = table(self.cache, self.rows + N_TEST)
        self.train, self.test = (X[:-N_TEST], y[:-N_TEST]), (X[-N_TEST:], y[-N_TEST:])
        fit(X[:WARM_UP], y[:WARM_UP])

    @cached_property
    def _ours(self):
        return timed(lambda: fit(*self.train), enough=5, most=3)

    def _target(self, what, *figures, **more):
        self.report.target(what, *figures, whole=self.rows == MILLION, **more)

    def lightgbm(self):
        model, seconds = self._ours
        lightgbm_model().fit(*self.test)
        peer, its_seconds = timed(lambda: lightgbm_model().fit(*self.train))
        own, its = (100 * fitted.score(*self.test) for fitted in (model, peer))
        self.report.add(part="lightgbm", seconds=[seconds, its_seconds], accuracy=[own, its])
        name, detail = f"{self.rows:,} × 20", f"{seconds:.2f} s against {its_seconds:.2f} s"
        self._target(f"{name}: time ÷ LightGBM's", seconds / its_seconds, "≤", 0.25, detail=detail)
        detail = f"{own:.2f}% against {its:.2f}%"
        self._target(f"{name}: points below LightGBM", its - own, "≤", 1.5, detail=detail)
        detail = f"{model.model_.n_conditions} conditions"
        self._target(f"{name}: rules", model.model_.n_rules, "≤", 100, detail=detail)

    def tenfold(self):
        rows, (_, base) = 10 * self.rows, self._ours
        table(self.cache, rows + N_TEST)
        spawn = multiprocessing.get_context("spawn")
        child, its_end = spawn.Pipe()
        worker = spawn.Process(target=fit_when_told, args=(self.cache, rows, its_end), daemon=True)
        worker.start()
        its_end.close()
        child.recv()
        watched = psutil.Process(worker.pid)
        before = peak = watched.memory_info().rss
        child.send("go")
        while not child.poll():
            peak = max(peak, watched.memory_info().rss)
            time.sleep(0.002)
        seconds, (accuracy, n_rules) = child.recv(), child.recv()
        worker.join()
        extra = peak - before
        self.report.add(part="tenfold", seconds=[seconds, base], bytes=extra, accuracy=accuracy)
        detail = f"{seconds:.1f} s against {base:.2f} s; {accuracy:.2%} with {n_rules} rules"
        self._target(f"{rows:,} × 20: time ÷ a tenth's", seconds / base, "≤", 12, detail=detail)
        what = f"{rows:,} × 20: peak extra bytes a cell"
        self._target(what, extra / (20 * rows), "≤", 4, detail=f"{extra / 1e6:,.0f} MB")

    def threads(self):
        models, times = {}, {1: [], 2: []}
        for n_jobs in [1, 2] * 9:  # In turn, so that a drift in speed hits both alike.
            models[n_jobs], seconds = timed(partial(fit, *self.train, n_jobs), most=1)
            times[n_jobs].append(seconds)
        (one, two), (base, seconds) = models.values(), map(median, times.values())
        same = (one.model_.rules, one.model_.default) == (two.model_.rules, two.model_.default)
        self.report.add(part="threads", seconds=[seconds, base], same=same)
        detail = f"{seconds:.2f} s against {base:.2f} s"
        self._target("two threads: speed ÷ one's", base / seconds, "≥", 1.6, detail=detail)
        self._target("two threads: the identical model (1 is yes)", int(same), "=", 1)

    def wide(self):
        def seconds(n_columns):
            X, y = table(self.cache, 1000, n_columns)
            return timed(lambda: fit(X, y), enough=3)[1]

        many = max(200, self.rows // 50)
        narrow, wide = seconds(many // 10), seconds(many)
        self.report.add(part="wide", seconds=[wide, narrow])
        what = f"1,000 × {many:,}: time ÷ that of {many // 10:,} columns"
        self._target(what, wide / narrow, "≤", 12, detail=f"{wide:.2f} s against {narrow:.3f} s")

    def predict(self):
        (model, _), (X, _) = self._ours, self.train
        progress("Fitting scikit-learn's tree, which takes a minute or two at a million rows")
        tree = DecisionTreeClassifier(random_state=0).fit(*self.train)
        own, its = (timed(lambda m=m: m.predict(X), enough=2)[1] for m in (model, tree))
        self.report.add(part="predict", seconds=[own, its])
        detail = f"{1000 * own:.0f} ms against {1000 * its:.0f} ms"
        self._target(f"predict {self.rows:,}: time ÷ the tree's", own / its, "<", 1, detail=detail)

    def noise(self):
        (X, y), (_, base) = self.train, self._ours
        shuffled = np.random.default_rng(0).permutation(y)
        model, seconds = timed(lambda: fit(X, shuffled))
        self.report.add(part="noise", seconds=[seconds, base], rules=model.model_.n_rules)
        self._target("pure noise: rules", model.model_.n_rules, "≤", 2)
        detail = f"{seconds:.2f} s against {base:.2f} s"
        self._target(
            "pure noise: time ÷ that with true labels", seconds / base, "<", 1, detail=detail
        )


def main():
    parts = ["lightgbm", "threads", "wide", "noise", "predict", "tenfold"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--rows", type=int, default=MILLION, help="fewer shrinks every part")
    cache = Path(tempfile.gettempdir()) / "rulewright-benchmark-tables"
    parser.add_argument("--cache", type=Path, default=cache, help="for 2 GB of generated tables")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    scale = Scale(options)
    for part in options.parts:
        getattr(scale, part)()
    scale.report.finish()


if __name__ == "__main__":
    main()
