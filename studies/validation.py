"""Cross-validating a learner's settings on every set, and comparing them over the sets."""

import json
import os
import sys
import warnings
from typing import NamedTuple

import numpy as np
from scipy import stats
from sklearn.model_selection import StratifiedKFold

import rulewright as rw
from rulewright.contest.outcome.significance import ALPHA, holm_signed_ranks

# Not the benchmark's folds, so that a default adopted here is not chosen on its test rows.
FOLDS = StratifiedKFold(5, shuffle=True, random_state=18)
PLAIN = {"class_order": "rarest", "condition_cost": 0, "min_evidence": 0, "simplify": False}


class Scores(NamedTuple):
    """The figures of one fold, or for each an array of the sets' means over their folds."""

    accuracy: np.ndarray  # In percent.
    training_accuracy: np.ndarray
    conditions: np.ndarray
    rules: np.ndarray
    examined: np.ndarray
    taught: np.ndarray


class Fitted(NamedTuple):
    model: rw.RuleModel
    examined: int
    taught: bool = False


def covering(X, y, **settings):
    model = rw.RuleClassifier(n_jobs=1, **settings).fit(X, y).model_
    return Fitted(model, model.provenance.rules_examined or 0)


class Validation:
    """Call it with settings for `fit`. Every fold's figures are stored, and never made twice."""

    def __init__(self, study, part, sets, fit=covering):
        warnings.filterwarnings("ignore", "The least populated class")
        warnings.filterwarnings("ignore", "Unseen categor")
        warnings.filterwarnings("ignore", "No rule was learned")
        self._fit, self._rows = fit, {name: len(y) for name, (_, y) in sets.items()}
        self._folds = {
            name: [(X[a], y[a], X[b], y[b]) for a, b in FOLDS.split(X, y.cast(str))]
            for name, (X, y) in sets.items()
        }
        self._path = study.work / f"{study.name}-{part}-{rw.__version__}.jsonl"
        self._path.touch()
        stored = self._path.read_bytes()
        whole = stored[: stored.rfind(b"\n") + 1]  # An interruption may have cut the last line.
        os.truncate(self._path, len(whole))
        records = map(json.loads, whole.splitlines())
        self._done = {_key(record["run"]): record["folds"] for record in records}

    def __call__(self, **settings):
        return self.by_set([settings] * len(self._folds))

    def by_set(self, settings):
        """Each set has settings of its own."""
        done = [self._run(*pair) for pair in zip(self._folds, settings, strict=True)]
        return Scores(*(np.mean([d[field] for d in done], axis=1) for field in Scores._fields))

    def _run(self, name, settings):
        run = {"set": name, "rows": self._rows[name], "settings": settings}
        if (key := _key(run)) not in self._done:
            print(key, file=sys.stderr)
            scores = [self._score(settings, *fold) for fold in self._folds[name]]
            self._done[key] = dict(zip(Scores._fields, zip(*scores, strict=True), strict=True))
            with self._path.open("a", encoding="utf-8") as file:
                file.write(json.dumps({"run": run, "folds": self._done[key]}) + "\n")
        return self._done[key]

    def _score(self, settings, X, y, test_X, test_y):
        model, examined, taught = self._fit(X, y, **settings)
        accuracy = 100 * np.mean(model.predict(test_X) == test_y.to_numpy())
        right = sum(rule.counts[rule.head] for rule in (*model.rules, model.default))
        training = 100 * right / len(y)
        return Scores(accuracy, training, model.n_conditions, model.n_rules, examined, taught)


def _key(run):
    return json.dumps(run, sort_keys=True)


def geometric_mean(counts):
    return float(stats.gmean(np.maximum(counts, 1)))


def gains(pairs):
    """Test a family of claims: by name, the gain in accuracy of one `Scores` over another."""
    differences = [one.accuracy - other.accuracy for one, other in pairs.values()]
    return dict(zip(pairs, holm_signed_ranks(differences), strict=True))


def gain_text(gain):
    """In bold if the test finds a difference."""
    interval = "{:+.1f} to {:+.1f}".format(*gain.interval) if gain.interval else "needs more sets"
    estimate = f"{gain.difference:+.1f}"
    text = f"**{estimate}**" if gain.p_value < ALPHA else estimate
    return f"{text} ({interval})".replace("-", "\N{MINUS SIGN}")
