"""The learners of the suite that run in this interpreter. Each takes a fold and gives a `Fit`.

Only the fit is timed. Ours start from the data frame; a peer gets its data already converted.
"""

import signal
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.tree import DecisionTreeClassifier

from benchmarks.timing import timed


class Fit(NamedTuple):
    predicted: Any
    rules: int  # Without the default rule. For trees, the leaves.
    conditions: int  # For trees, the sum of the leaves' depths.
    seconds: float


def ours(estimator, fold):
    fitted, seconds = timed(lambda: estimator.fit(fold.X, fold.y))
    model = fitted.model_
    return Fit(fitted.predict(fold.X_test), model.n_rules, model.n_conditions, seconds)


def cart(fold):
    X, X_test = (pd.get_dummies(part).to_numpy(np.float32) for part in (fold.X, fold.X_test))
    y = fold.y.cat.codes.to_numpy()
    model, seconds = timed(lambda: DecisionTreeClassifier(random_state=0).fit(X, y))
    depths = model.tree_.compute_node_depths()[model.tree_.children_left < 0] - 1
    return Fit(fold.y.cat.categories[model.predict(X_test)], len(depths), depths.sum(), seconds)


def as_codes(fold):
    """The training and test rows as floats, with NaN for missing, and the nominal columns."""
    nominal = [i for i, dtype in enumerate(fold.X.dtypes) if dtype == "category"]

    def numbers(column):
        return column.cat.codes.where(column.notna()) if column.dtype == "category" else column

    X, X_test = (part.apply(numbers).to_numpy(np.float64) for part in (fold.X, fold.X_test))
    return X, X_test, nominal


def histgb(fold):
    X, X_test, nominal = as_codes(fold)
    empty = np.isnan(X).all(axis=0)
    X, X_test = np.where(empty, 0.0, X), np.where(empty, 0.0, X_test)
    y = fold.y.cat.codes.to_numpy()
    # Its validation split refuses a class of one row.
    stopping = False if 1 in np.bincount(y) else "auto"
    model = HistGradientBoostingClassifier(
        categorical_features=nominal or None, early_stopping=stopping, random_state=0
    )
    _, seconds = timed(lambda: model.fit(X, y))
    nodes = np.concatenate([tree.nodes for trees in model._predictors for tree in trees])
    depths = nodes["depth"][nodes["is_leaf"] == 1]
    return Fit(fold.y.cat.categories[model.predict(X_test)], len(depths), depths.sum(), seconds)


def lightgbm_model():
    from lightgbm import LGBMClassifier

    return LGBMClassifier(n_estimators=100, n_jobs=1, random_state=0, verbose=-1)


def lightgbm(fold):
    X, X_test, nominal = as_codes(fold)
    y = fold.y.cat.codes.to_numpy()
    model, seconds = timed(lambda: lightgbm_model().fit(X, y, categorical_feature=nominal))
    trees = model.booster_.dump_model()["tree_info"]
    depths = [depth for tree in trees for depth in _leaf_depths(tree["tree_structure"])]
    return Fit(fold.y.cat.categories[model.predict(X_test)], len(depths), sum(depths), seconds)


def _leaf_depths(node, depth=0):
    if "left_child" not in node:
        return [depth]
    return _leaf_depths(node["left_child"], depth + 1) + _leaf_depths(
        node["right_child"], depth + 1
    )


def wittgenstein(time_limit, fold):
    from wittgenstein import RIPPER

    rarer, commoner = fold.rarer_and_commoner
    nominal = dict.fromkeys(fold.X.select_dtypes("category"), object)
    X, X_test = (part.astype(nominal).reset_index(drop=True) for part in (fold.X, fold.X_test))
    y = fold.y.to_numpy(object)

    def fit():
        model = RIPPER(random_state=0)
        with _limited(time_limit):
            model.fit(X, y, pos_class=rarer)
        return model

    model, seconds = timed(fit)
    rules = model.ruleset_.rules
    predicted = np.where(model.predict(X_test), rarer, commoner)
    return Fit(predicted, len(rules), sum(len(rule.conds) for rule in rules), seconds)


@contextmanager
def _limited(seconds):
    if not hasattr(signal, "setitimer"):  # Windows has no such timer.
        yield
        return

    def stop(*_):
        raise TimeoutError(f"a fit took over {seconds:g} s")

    signal.signal(signal.SIGALRM, stop)
    # It fires again each second, in case the peer swallows the exception.
    signal.setitimer(signal.ITIMER_REAL, seconds, 1.0)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
