"""Runs in mlrl-seco's environment: reads the path of a fold on each line, and answers in JSON."""

import json
import sys

import numpy as np
from mlrl.seco.learners import SeCoClassifier

from benchmarks.timing import timed


def measure(path):
    with np.load(path) as fold:
        X, X_test = np.asfortranarray(fold["X"], np.float32), fold["X_test"].astype(np.float32)
        y, nominal = fold["y"].astype(np.uint8)[:, None], fold["nominal"].tolist()
    model = SeCoClassifier(
        parallel_rule_refinement="false",
        parallel_statistic_update="false",
        parallel_prediction="false",
    )
    _, seconds = timed(lambda: model.fit(X, y, nominal_feature_indices=nominal or None))
    lengths = [n for rule in model.model_ if (n := sum(1 for _ in rule.body))]
    return model.predict(X_test).ravel().tolist(), len(lengths), sum(lengths), seconds


if __name__ == "__main__":
    for line in sys.stdin:
        print(json.dumps(measure(line.rstrip("\n"))), flush=True)
