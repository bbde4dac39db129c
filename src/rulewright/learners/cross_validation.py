"""How a way of learning does on rows that it has not seen."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rulewright.errors import RulewrightError, silenced
from rulewright.kernels.records import Floats
from rulewright.learners.fit import Fit, Settings, resolve_costs
from rulewright.rules.costs import find_class
from rulewright.rules.evaluate import Confusion, confusion_of
from rulewright.rules.grouping import row_values
from rulewright.rules.performance import (
    USUAL_REVIEW,
    HeldOut,
    Performance,
    Ranked,
    mean_performance,
    ranking_scores,
    review_budget,
)
from rulewright.rules.predictor import predict_codes
from rulewright.rules.review import DemandError
from rulewright.rules.rule import Label, used_columns
from rulewright.tables.align import align
from rulewright.tables.convert import TrainingSet
from rulewright.tables.labels import stratified_folds
from rulewright.validation import seed_from, whole_number


class Cost(NamedTuple):
    """What a row costs on average: with the rules, and with the best single answer for all."""

    mean: float
    cheapest_class: Label
    of_cheapest_class: float


class Validation(NamedTuple):
    confusion: Confusion  # Each row counts once, in the fold that tested it.
    cost: Cost | None
    accuracies: list[float]  # These three have an entry for each fold.
    n_rules: list[int]
    n_conditions: list[int]
    rows: int
    performance: Performance | None  # The mean of the folds that have events and other rows.

    def held_out(self) -> HeldOut:
        accuracies = self.confusion.accuracy, self.confusion.majority_accuracy
        return HeldOut("", self.rows, len(self.accuracies), *accuracies, self.performance)


def cross_validate(
    fit: Fit,
    training: TrainingSet,
    settings: Settings,
    n_folds: int,
    show_progress: Callable[[float], None] = lambda share: None,
) -> Validation:
    """Test `fit` on stratified folds. Whatever it chooses, it chooses without the test rows."""
    if training.weights is not None and not training.weights.all():
        training = training.take(training.weights > 0)
    table, labels, weights = training
    if whole_number("The number of folds", n_folds, 2) > table.n_rows:
        raise RulewrightError(
            f"Cannot split {table.n_rows:,} rows into {n_folds:,} folds. Ask for fewer folds."
        )
    folds = stratified_folds(labels.codes, n_folds, seed_from(settings.get("random_state")))
    fixed = resolve_costs(training, settings)
    predicted = np.empty(table.n_rows, np.int32)
    accuracies, n_rules, n_conditions = [], [], []
    positive, rankings = _positive(training, settings), []
    for fold in range(n_folds):

        def show(share: float, done: int = fold) -> None:
            show_progress((done + share) / n_folds)

        held_out = folds == fold
        with silenced():
            try:
                model = fit(training.take(~held_out), fixed, show)
            except DemandError as error:
                raise RulewrightError(f"In fold {fold + 1}, with fewer rows: {error}") from error
        if model.origin.get("interrupted"):  # A search that hears Ctrl-C returns its best model.
            raise KeyboardInterrupt
        test = training.take(held_out)
        coded = align(test.table, used_columns(model), model.columns)
        predicted[held_out] = predict_codes(model, coded)
        right = predicted[held_out] == test.labels.codes
        accuracies.append(float(np.average(right, weights=test.weights)))
        n_rules.append(model.n_rules)
        n_conditions.append(model.n_conditions)
        if positive is not None:
            ranked = Ranked(
                ranking_scores(model, coded, positive),
                predicted[held_out] == positive,
                test.labels.codes == positive,
                np.ones(len(right)) if test.weights is None else test.weights,
                row_values(test.table, model.value_column) if model.value_column else None,
            )
            review = settings.get("review") or USUAL_REVIEW
            rankings.append(ranked.performance(model, positive, review_budget(model, review)))
    confusion = confusion_of(labels.classes, labels.codes, predicted, weights)
    cost = None
    if settings.get("cost") is not None:
        cost = _cost(confusion, np.array(fixed["cost"]))
    ranked_folds = [found for found in rankings if found is not None]
    performance = mean_performance(ranked_folds) if ranked_folds else None
    return Validation(confusion, cost, accuracies, n_rules, n_conditions, table.n_rows, performance)


def _positive(training: TrainingSet, settings: Settings) -> int | None:
    """The class that rows are ranked by: the one named, or else the rarer of two."""
    classes, counts = training.labels.classes.tolist(), training.class_counts()
    if settings.get("positive") is not None:
        return find_class(settings["positive"], classes, "positive class")
    return int(counts[1] <= counts[0]) if len(classes) == 2 else None


def _cost(confusion: Confusion, costs: Floats) -> Cost:
    shares = confusion.matrix / confusion.rows
    always = shares.sum(axis=1) @ costs
    return Cost(
        float((shares * costs).sum()), confusion.classes[always.argmin()], always.min().item()
    )
