"""scikit-learn's scorers, applied so that the labels' spelling and a fold's classes do not matter.

Left to itself, a scorer takes the label 1, or the last in sorted order, as the positive class, and
needs the same classes in the training rows and the test rows. Only this module reads the private
fields of a scorer.
"""

import math
from copy import deepcopy
from inspect import signature
from itertools import combinations
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulewright.kernels.core.records import Floats
from rulewright.rules.assess.curve import gains

# Whether a scorer needs a positive class, can do with one, or judges scores of all the classes.
Kind = Literal["one class", "one or all", "all classes", "other"]

_OF_PREDICTIONS = ("f1_score", "fbeta_score", "precision_score", "recall_score", "jaccard_score")
_RATIOS = ("positive_likelihood_ratio", "negative_likelihood_ratio")
_BRIER = ("brier_score_loss", "d2_brier_score")
_OF_ALL_SCORES = ("log_loss", "d2_log_loss_score", "top_k_accuracy_score")
_AREAS = {"roc_auc_score": "roc_area", "average_precision_score": "average_precision"}
_RANKING = ("decision_function", "predict_proba")


class AtReview(NamedTuple):
    """Recall or precision among the share `review` of the rows that a model ranks highest."""

    figure: str
    review: float


class Answers(NamedTuple):
    """A fitted model's answers for some rows, in terms of all the classes of the data set."""

    model: Any
    X: Any
    classes: NDArray[Any]

    def predicted(self, n_rows: int) -> NDArray[np.intp]:
        predicted = np.ravel(self.model.predict(self.X))
        if len(predicted) != n_rows:
            raise ValueError(f"predict gave {len(predicted)} labels for {n_rows} rows")
        return codes_of(predicted, self.classes)

    def scores(self, methods: tuple[str, ...]) -> Floats:
        """A column for each class, from the first of `methods` that the model has."""
        method = next((name for name in methods if hasattr(self.model, name)), None)
        if method is None:
            raise ValueError(f"{type(self.model).__name__} has no {' or '.join(methods)}")
        known = codes_of(self.model.classes_, self.classes)
        given = np.asarray(getattr(self.model, method)(self.X), np.float64)
        if np.isnan(given).any():
            raise ValueError(f"{method} gave values that are not numbers")
        if given.ndim == 1:
            given = np.column_stack([-given, given])
        unknown = 0.0 if method == "predict_proba" else given.min() - 1
        scores = np.full((len(given), len(self.classes)), unknown)
        # Some learners give two columns although they saw one class.
        scores[:, known] = given[:, :1] if len(known) == 1 else given
        return scores


def codes_of(labels: Any, classes: NDArray[Any]) -> NDArray[np.intp]:
    labels = np.asarray(labels)
    if labels.dtype == object:
        labels = np.array(labels.tolist())
    order = np.argsort(classes)
    codes = order[np.minimum(np.searchsorted(classes, labels, sorter=order), len(order) - 1)]
    if (strange := classes[codes] != labels).any():
        raise ValueError(f"predict gave {labels[strange][0]}, which is not a class")
    return np.asarray(codes)


def _metric(scorer: Any) -> str:
    """The name of the function behind one of scikit-learn's own scorers, or else nothing."""
    function = getattr(scorer, "_score_func", None)
    is_theirs = getattr(function, "__module__", "").startswith("sklearn.metrics")
    return str(getattr(function, "__name__", "")) if is_theirs else ""


def kind_of(scorer: Any) -> Kind:
    if isinstance(scorer, AtReview):
        return "one class"
    metric, arguments = _metric(scorer), getattr(scorer, "_kwargs", {})
    if metric in _OF_PREDICTIONS:
        return "one class" if arguments.get("average", "binary") == "binary" else "other"
    if metric in _RATIOS:
        return "one class"
    if "labels" in arguments or arguments.get("average", "macro") not in ("macro", "weighted"):
        return "other"
    if metric == "roc_auc_score":
        return "all classes" if "multi_class" in arguments else "one class"
    if metric == "average_precision_score" or metric in _BRIER:
        return "one or all"
    return "all classes" if metric in _OF_ALL_SCORES else "other"


def title_of(scorer: Any) -> str:
    return str(getattr(getattr(scorer, "_score_func", scorer), "__name__", "score"))


def is_loss(scorer: Any) -> bool:
    """scikit-learn turns a loss into a score by changing its sign."""
    return bool(getattr(scorer, "_sign", 1) < 0)


def can_weigh(scorer: Any) -> bool:
    parameters = signature(getattr(scorer, "_score_func", scorer)).parameters.values()
    return any(one.name == "sample_weight" or one.kind is one.VAR_KEYWORD for one in parameters)


def is_symmetric(scorer: Any) -> bool:
    """Whether either of two classes may be the positive one, with the same result."""
    return _metric(scorer) in ("roc_auc_score", *_BRIER) and "max_fpr" not in scorer._kwargs


def is_for_numbers(scorer: Any) -> bool:
    return bool(_metric(scorer)) and scorer._score_func.__module__.endswith("_regression")


def is_for_classes(scorer: Any) -> bool:
    return isinstance(scorer, AtReview) or (bool(_metric(scorer)) and not is_for_numbers(scorer))


def own_positive(scorer: Any) -> Any:
    """The class that was named when the scorer was made, if any."""
    return getattr(scorer, "_kwargs", {}).get("pos_label")


def with_positive(scorer: Any, label: Any) -> Any:
    """A scorer made of a user's function, which is told the class if it has a `pos_label`."""
    function = getattr(scorer, "_score_func", None)
    if function is None or _metric(scorer) or "pos_label" not in signature(function).parameters:
        return scorer
    scorer = deepcopy(scorer)
    scorer._kwargs["pos_label"] = label
    return scorer


def weight_keyword(weights: Floats | None) -> dict[str, Floats]:
    return {} if weights is None else {"sample_weight": weights}


def score_one_class(
    scorer: Any, answers: Answers, codes: NDArray[Any], weights: Floats | None, positive: int
) -> float:
    """The positive class against all the others. NaN if these rows leave it undefined."""
    events, metric = codes == positive, _metric(scorer)
    methods = _methods(scorer, len(answers.classes))
    if methods == ("predict",):
        given: NDArray[Any] = (answers.predicted(len(codes)) == positive).astype(int)
    else:
        given = answers.scores(methods)[:, positive]
    if isinstance(scorer, AtReview):
        curve = gains(given, events, weights)
        figure = curve.recall_at if scorer.figure == "recall" else curve.precision_at
        return figure(scorer.review) if events.any() else math.nan
    if metric in ("roc_auc_score", "d2_brier_score", *_RATIOS) and len(set(events)) < 2:
        return math.nan
    return _call(scorer, events.astype(int), given, weights)


def score_all_classes(
    scorer: Any, answers: Answers, codes: NDArray[Any], weights: Floats | None
) -> float:
    """A class that the model never saw has probability 0. Areas are over the classes present."""
    metric, n_classes = _metric(scorer), len(answers.classes)
    scores = answers.scores(_methods(scorer))
    if (metric in _AREAS or metric.startswith("d2_")) and len(np.unique(codes)) < 2:
        return math.nan
    if metric in _AREAS:
        weights = np.ones(len(codes)) if weights is None else weights
        return _mean_area(_AREAS[metric], scorer._kwargs, scores, codes, weights)
    given = scores[:, 1] if n_classes == 2 else scores
    return _call(scorer, codes, given, weights, labels=np.arange(n_classes))


def _methods(scorer: Any, n_classes: int = 2) -> tuple[str, ...]:
    named = _RANKING if isinstance(scorer, AtReview) else scorer._response_method
    methods = (named,) if isinstance(named, str) else tuple(named)
    # One of many decision values says little of its class's chance without the others.
    return _RANKING[::-1] if n_classes > 2 and methods == _RANKING else methods


def _call(scorer: Any, truth: Any, given: Any, weights: Floats | None, **more: Any) -> float:
    arguments = {key: value for key, value in scorer._kwargs.items() if key != "pos_label"}
    score = scorer._score_func(truth, given, **arguments, **weight_keyword(weights), **more)
    return float(scorer._sign * score)


def _mean_area(
    area: str, arguments: dict[str, Any], scores: Floats, codes: NDArray[Any], weights: Floats
) -> float:
    """Each class against the rest, or each pair of classes both ways."""
    present = np.unique(codes).tolist()
    if arguments.get("multi_class") == "ovo":
        pairs = [(pair, np.isin(codes, pair)) for pair in combinations(present, 2)]
        parts = [(k, rows, weights[rows].sum()) for pair, rows in pairs for k in pair]
    else:
        parts = [(k, np.full(len(codes), True), weights[codes == k].sum()) for k in present]
    areas = [
        getattr(gains(scores[rows, k], codes[rows] == k, weights[rows]), area)
        for k, rows, _ in parts
    ]
    sizes = [size for *_, size in parts] if arguments.get("average") == "weighted" else None
    return float(np.average(areas, weights=sizes))
