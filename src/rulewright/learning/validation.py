"""Cross-validation: how a way of learning does on rows that it has not seen."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rulewright.kernels.core.records import Floats
from rulewright.learning.binning.prepare import allowed_names
from rulewright.learning.binning.steps import read_round_to
from rulewright.learning.fit import Request, fit, read_target
from rulewright.learning.settings import SegmentSettings, Settings
from rulewright.rules.assess.confusion import Confusion, confusion_of
from rulewright.rules.assess.grouping import row_values
from rulewright.rules.assess.performance import (
    USUAL_REVIEW,
    Ranked,
    mean_performance,
    review_budget,
)
from rulewright.rules.assess.review import DemandError
from rulewright.rules.decisions import decision_of
from rulewright.rules.origin import HeldOut, Performance
from rulewright.rules.rule import Label, used_columns
from rulewright.runtime.checks import seed_from, whole_number
from rulewright.runtime.errors import RulewrightError, silenced
from rulewright.tables.align import align
from rulewright.tables.convert import TrainingSet
from rulewright.tables.labels import stratified_folds


class MeanCost(NamedTuple):
    """What a row costs on average: with the rules, and with the best single answer for all."""

    mean: float
    cheapest_class: Label
    of_cheapest_class: float


class Validation(NamedTuple):
    confusion: Confusion  # Each row counts once, in the fold that tested it.
    cost: MeanCost | None
    accuracies: list[float]  # These three have an entry for each fold.
    n_rules: list[int]
    n_conditions: list[int]
    rows: int
    performance: Performance | None  # The mean of the folds that have events and other rows.

    def held_out(self) -> HeldOut:
        accuracies = self.confusion.accuracy, self.confusion.majority_accuracy
        return HeldOut("", self.rows, len(self.accuracies), *accuracies, self.performance)


def cross_validate(
    training: TrainingSet,
    settings: Settings,
    n_folds: int,
    request: Request = Request(),  # noqa: B008
    show_progress: Callable[[float], None] = lambda share: None,
) -> Validation:
    """Test a fit on stratified folds. Whatever it chooses, it chooses without the test rows."""
    if training.weights is not None and not training.weights.all():
        training = training.take(training.weights > 0)
    table, labels, weights = training
    if whole_number("The number of folds", n_folds, 2) > table.n_rows:
        raise RulewrightError(
            f"Cannot split {table.n_rows:,} rows into {n_folds:,} folds. Ask for fewer folds."
        )
    folds = stratified_folds(labels.codes, n_folds, seed_from(settings.random_state))
    target = read_target(training, settings)
    settings = replace(settings, round_to=read_round_to(settings.round_to, table))
    with silenced():  # Fewer rows could make another column pass for an identifier.
        settings = replace(settings, columns=allowed_names(table, settings.columns))
    is_ranked = target.named is not None or len(target.classes) == 2
    review = settings.review if isinstance(settings, SegmentSettings) else None
    predicted = np.empty(table.n_rows, np.int32)
    accuracies, n_rules, n_conditions, rankings = [], [], [], []
    for fold in range(n_folds):

        def show(share: float, done: int = fold) -> None:
            show_progress((done + share) / n_folds)

        held_out = folds == fold
        with silenced():
            try:
                model = fit(training.take(~held_out), settings, request, target, show).model
            except DemandError as error:
                raise RulewrightError(f"In fold {fold + 1}, with fewer rows: {error}") from error
        if model.provenance.interrupted:  # A search that hears Ctrl-C returns its best model.
            raise KeyboardInterrupt
        test = training.take(held_out)
        coded = align(test.table, used_columns(model), model.columns)
        predicted[held_out] = decision_of(model).predict(coded)
        right = predicted[held_out] == test.labels.codes
        accuracies.append(float(np.average(right, weights=test.weights)))
        n_rules.append(model.n_rules)
        n_conditions.append(model.n_conditions)
        if is_ranked:
            ranked = Ranked(
                decision_of(model).ranking(coded, target.positive),
                predicted[held_out] == target.positive,
                test.labels.codes == target.positive,
                np.ones(len(right)) if test.weights is None else test.weights,
                row_values(test.table, model.value_column) if model.value_column else None,
            )
            budget = review_budget(model, review or USUAL_REVIEW)
            rankings.append(ranked.performance(model, target.positive, budget))
    confusion = confusion_of(labels.classes, labels.codes, predicted, weights)
    cost = None if target.cost is None else _mean_cost(confusion, target.cost)
    ranked_folds = [found for found in rankings if found is not None]
    performance = mean_performance(ranked_folds) if ranked_folds else None
    return Validation(confusion, cost, accuracies, n_rules, n_conditions, table.n_rows, performance)


def _mean_cost(confusion: Confusion, costs: Floats) -> MeanCost:
    shares = confusion.matrix / confusion.rows
    always = shares.sum(axis=1) @ costs
    return MeanCost(
        float((shares * costs).sum()), confusion.classes[always.argmin()], always.min().item()
    )
