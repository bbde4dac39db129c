"""From the measures that a user names to those of one data set, with its positive class."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import metrics

from rulewright.contest import scorers
from rulewright.contest.metrics import Measure
from rulewright.contest.options import ContestOptions
from rulewright.contest.provenance import distinct_names
from rulewright.errors import RulewrightError, listing, notify, suggest
from rulewright.rules.costs import cost_matrix, find_class
from rulewright.rules.gains import as_share
from rulewright.selection.information import Floats
from rulewright.selection.subset_measure import AT_REVIEW, OF_NUMBERS, find_scorer

_OF_CLASSES = ("error", "balanced error", "cost")


def asks_for_regression(options: ContestOptions) -> bool:
    """scikit-learn's names do not, as classes that are numbers may be judged by them too."""
    return any(isinstance(one, str) and one in OF_NUMBERS for one in options.measure)


def review_budget(options: ContestOptions) -> float | None:
    """That of the first measure that has one."""
    budgets = (_at_review(one) for one in _wanted(options, regression=False))
    return next((found.review for found in budgets if found), None)


def regression_measures(options: ContestOptions, values: NDArray[Any]) -> list[Measure]:
    for name in ("positive", "review", "cost"):
        if getattr(options, name) is not None:
            raise RulewrightError(f"A regression has no classes, so leave out {name}.")
    measures = [read_measure(one, values) for one in _wanted(options, regression=True)]
    for one in measures:
        if one.scorer is None or scorers.is_for_classes(one.scorer):
            raise RulewrightError(
                f"The measure {one.name} is for classes, and this is a regression. Choose rmse, "
                "mae, r2, or another of scikit-learn's scorers for regression."
            )
    return _named_apart([one._replace(regression=True) for one in measures])


def class_measures(
    options: ContestOptions, classes: NDArray[Any], codes: NDArray[Any], weights: Floats | None
) -> list[Measure]:
    counts = np.bincount(codes, weights, len(classes)).astype(np.float64)
    measures = [read_measure(one, classes) for one in _wanted(options, regression=False)]
    if any(one.name == "cost" for one in measures) != (options.cost is not None):
        raise RulewrightError(
            "The measure 'cost' and the costs, such as 5:1, go together. Give the costs alone, "
            "or with 'cost' among the measures."
        )
    if options.task is None and scorers.is_for_numbers(measures[0].scorer):
        notify(
            f"Classifiers compete, although {measures[0].name} suits a quantity. For regressors, "
            "give --task regression (task=)."
        )
    positive = _positive_class(options.positive, measures, counts, codes)
    if positive is not None:  # A cost ratio is for the rarer class, which a tie leaves open.
        counts = counts * np.where(np.arange(len(counts)) == positive, 1 - 1e-9, 1)
    ready = []
    for one in measures:
        one = one._replace(positive=positive)
        if one.name == "cost":
            one = one._replace(costs=cost_matrix(options.cost, classes.tolist(), counts))
        if positive is not None and scorers.own_positive(one.scorer) is None:
            one = one._replace(scorer=scorers.with_positive(one.scorer, one.positive_label))
        ready.append(one)
    return _named_apart(ready)


def _wanted(options: ContestOptions, regression: bool) -> list[Any]:
    """Costs and a review budget each bring their measure."""
    wanted = list(options.measure)
    if not wanted and options.cost is not None:
        wanted = ["cost"]
    if options.review is not None:
        at = f"@{options.review!r}"
        wanted = [one + at if isinstance(one, str) and one in AT_REVIEW else one for one in wanted]
        if not any(
            found.review == options.review for found in filter(None, map(_at_review, wanted))
        ):
            wanted.append(f"recall{at}")
    return wanted or ["rmse" if regression else "error"]


def _own_name(given: Any) -> str | None:
    name = given.replace("-", " ").replace("_", " ") if isinstance(given, str) else None
    return name if name in _OF_CLASSES else None


def _at_review(given: Any) -> scorers.AtReview | None:
    figure, at, share = given.partition("@") if isinstance(given, str) else ("", "", "")
    if not at or figure not in AT_REVIEW:
        return None
    return scorers.AtReview(figure, as_share(share, f"The review budget of {given}"))


def read_measure(given: Any, classes: NDArray[Any]) -> Measure:
    if name := _own_name(given):
        return Measure(name, classes)
    scorer: Any = _at_review(given)
    if scorer:
        title = f"{scorer.figure} at {100 * scorer.review:g}%"
    elif callable(given):
        scorer = given
        title = getattr(getattr(scorer, "_score_func", scorer), "__name__", "score")
    else:
        title = str(given).replace("-", "_")
        scorer = _named_scorer(title)
    kind = scorers.kind_of(scorer)
    # scikit-learn turns a loss into a score by changing its sign.
    if getattr(scorer, "_sign", 1) < 0:
        return Measure(title.removeprefix("neg_"), classes, None, scorer, 0.0, kind)
    return Measure(f"1 − {title}", classes, None, scorer, 1.0, kind)


def _named_scorer(name: str) -> Any:
    if (scorer := find_scorer(name)) is not None:
        return scorer
    theirs = metrics.get_scorer_names()
    own = [*(known.replace(" ", "-") for known in _OF_CLASSES), "recall@5%", *OF_NUMBERS]
    raise RulewrightError(
        f"Unknown measure {name!r}.{suggest(name, [*own, *theirs])} Choose "
        f"{', '.join(own)}, or a scikit-learn scorer such as f1_macro, roc_auc or neg_log_loss."
    )


def _named_apart(measures: list[Measure]) -> list[Measure]:
    """Two scorers may share a function, and so a name."""
    once = list({id(one.scorer) if one.scorer else one.name: one for one in measures}.values())
    names = distinct_names([one.name for one in once])
    return [one._replace(name=name) for one, name in zip(once, names, strict=True)]


def _positive_class(
    given: Any, measures: list[Measure], counts: Floats, codes: NDArray[Any]
) -> int | None:
    labels = measures[0].classes.tolist()
    named = [given, *(scorers.own_positive(one.scorer) for one in measures if one.kind != "other")]
    found = {find_class(one, labels, "option positive") for one in named if one is not None}
    if len(found) > 1:
        raise RulewrightError(
            f"The options and scorers name several positive classes: "
            f"{listing([labels[k] for k in sorted(found)])}. A contest has one."
        )
    if found:
        return found.pop()
    if len(labels) > 2:
        if needy := [one.name for one in measures if one.kind == "one class"]:
            raise RulewrightError(
                f"Cannot measure {needy[0]} without a positive class, as there are {len(labels)}: "
                f"{listing(labels)}. Name one with --positive (positive=), or choose a measure of "
                "all the classes, such as f1_macro or roc_auc_ovr."
            )
        return None
    users = [one for one in measures if one.kind in ("one class", "one or all")]
    if not users:
        return None
    is_tie = bool(np.isclose(counts[0], counts[1], rtol=1e-9, atol=0))
    positive = int(codes[0] if is_tie else counts.argmin())
    surprising = is_tie or (1 in labels and labels[positive] != 1)
    if surprising and not all(scorers.is_symmetric(one.scorer) for one in users):
        why = "that of the first row, as both are as common" if is_tie else "the rarer one"
        notify(
            f"The positive class is {labels[positive]!r}, {why}. "
            "To choose it yourself, give --positive (positive=)."
        )
    return positive
