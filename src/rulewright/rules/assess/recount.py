"""The same rules, with their counts and their rates taken from other rows."""

from dataclasses import replace
from functools import partial, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulewright.rules.assess.fingerprint import hashed_columns, sum_of_hashes, with_digest
from rulewright.rules.assess.grouping import own_value_column, row_values
from rulewright.rules.assess.labelled import LabelledTable, labelled_table, training_table
from rulewright.rules.assess.tally import Tally, tally
from rulewright.rules.decisions import PointsSum, SurestRule, decision_of
from rulewright.rules.decisions.calibration import fit_calibration
from rulewright.rules.origin import RateRecord
from rulewright.rules.points_table import POINTS_PER_LOGIT
from rulewright.rules.rule import (
    AnyRules,
    Label,
    Rule,
    Rules,
    as_printed,
    rules_digest,
    used_columns,
)
from rulewright.runtime.errors import RulewrightError
from rulewright.tables.align import align
from rulewright.tables.convert import TrainingSet
from rulewright.tables.survey import Surveyed
from rulewright.tables.weights import effective_rows, exact_weights, in_rows, is_weighted


def recount(
    model: AnyRules, X: Any, y: Any, sample_weight: Any = None, value: Any = None
) -> AnyRules:
    """`value` names the column of amounts. By default it is the model's, if X has it."""
    return recount_rows(model, labelled_table(model, X, y, sample_weight), value)


def recount_rows(model: AnyRules, rows: LabelledTable, value: Any = None) -> AnyRules:
    if rows.given_weights is not None:
        rows = rows._replace(given_weights=in_rows(rows.given_weights))  # As a fit scales them.
    value = own_value_column(model, rows.X) if value is None else value
    values = None
    if value is not None and model.positive is not None and decision_of(model).counts_decided_rows:
        values = row_values(rows.X, value)
        name = value if isinstance(value, str) else model.value_column or "value"
        model = replace(model, value_column=name)
    origin = model.provenance.but(weighted=is_weighted(rows.given_weights))
    counted = _with_classes(replace(model, provenance=origin), rows.classes)
    counted = _with_tally(counted, tally(model, rows, values), has_values=values is not None)
    are_other = not _alike(model.class_counts, counted.class_counts)
    return _recalibrated(counted, rows, other_rows=are_other)


def count_parts(model: AnyRules, whole: Surveyed, counted: NDArray[np.bool_]) -> AnyRules:
    """The model with the counts and the fingerprint of all the rows whose class is `counted`."""
    names = [column.name for column in used_columns(model)]
    names += [model.value_column] if model.value_column not in ("", *names) else []

    def total_for(model: Rules) -> tuple[Tally, int]:
        tallies, hashes = zip(*whole.map(partial(_tally_part, model, counted), names), strict=True)
        return reduce(Tally.plus, tallies), sum(hashes)

    total, hashes = total_for(model)
    found = _with_tally(model, total, has_values=bool(model.value_column))
    if decision_of(found).order != decision_of(model).order:  # A set's counts say which decides.
        total, _ = total_for(found)
    return with_digest(_with_decided(found, total), whole.table.n_rows, hashes)


def _tally_part(
    model: Rules, counted: NDArray[np.bool_], part: TrainingSet, _: int
) -> tuple[Tally, int]:
    table = part.table._replace(named=True)
    weights = exact_weights(part.weights, part.labels.codes, counted)
    rows = training_table(model, TrainingSet(table, part.labels, weights))
    values = row_values(table, model.value_column) if model.value_column else None
    hashed = [column for column in table.columns if column.name in hashed_columns(model)]
    return tally(model, rows, values), sum_of_hashes(rows.true, align(table, hashed).values)


def with_training_rates(model: AnyRules, training: TrainingSet) -> AnyRules:
    """A model that was just learned from these rows, with what its rates need beyond its counts."""
    decision = decision_of(model)
    if isinstance(decision, SurestRule):
        return _with_decided(model, tally(model, training_table(model, training)))
    if isinstance(decision, PointsSum) and decision.doubt:
        return _recalibrated(model, training_table(model, training), other_rows=False)
    return model


def _with_classes(model: AnyRules, classes: list[Label]) -> AnyRules:
    """Classes that only the data has are added."""
    if not (added := classes[len(model.classes) :]):
        return model
    # A scorecard could start to predict the class, and a file holds labels of one type.
    if decision_of(model).has_points or type(added[0]) is not type(classes[0]):
        raise RulewrightError(
            f"The rules cannot be recounted, because the model has no class {added[0]!r}. "
            "Leave those rows out, or list the class on the TARGET line of the rule text."
        )
    weights = model.class_weights and (*model.class_weights, *[1.0] * len(added))
    return replace(model, classes=(*model.classes, *added), class_weights=weights)


def _with_tally(model: AnyRules, found: Tally, *, has_values: bool) -> AnyRules:
    def counted(rule: Rule, counts: list[float], value: float) -> Rule:
        # Equal counts are the rows that the rule was found on, so its corrected rate still stands.
        if not _alike(rule.counts, tuple(counts)):
            rule = rule._replace(rate=None, value=None)
        return rule._replace(
            counts=tuple(counts), value=as_printed(value) if has_values else rule.value
        )

    rules = map(counted, model.every_rule, found.counts.tolist(), found.values.tolist())
    return replace(model.with_rules(rules), class_counts=tuple(found.class_counts.tolist()))


def _alike(counts: tuple[float, ...], others: tuple[float, ...]) -> bool:
    return list(map(as_printed, counts)) == list(map(as_printed, others))


def _with_decided(model: AnyRules, found: Tally) -> AnyRules:
    """Record a set's counts of decided rows, in the unit of its class counts."""
    if not isinstance(decision_of(model), SurestRule) or model.n_rules < 2:
        return model
    scaled = found.decided * (sum(model.class_counts) / found.decided.sum())
    decided = tuple(tuple(map(as_printed, row)) for row in scaled.tolist())
    return _recording(model, RateRecord(rules_digest(model), decided))


def _recalibrated(model: AnyRules, rows: LabelledTable, *, other_rows: bool) -> AnyRules:
    """Record what rates need beyond the counts. `rows` are those that the counts come from."""
    decision = decision_of(model)
    if isinstance(decision, SurestRule):
        return _with_decided(model, tally(model, rows))
    # A points table's scale fixes what its points stand for.
    if type(decision) is not PointsSum or len(model.classes) < 2:
        return model
    if not (other_rows or decision.doubt):
        return model
    weights = rows.weights / rows.weights.max()
    weights *= effective_rows(weights) / weights.sum()
    points, start = decision.scores(rows.table), decision.learned_calibration
    found = fit_calibration(start, points, rows.true, weights)
    # Learned points are shrunk on purpose, and their own training rows would undo that.
    learned = np.ptp(points - points[:, :1]) >= POINTS_PER_LOGIT
    if learned and not other_rows and found.slope * POINTS_PER_LOGIT > 1:
        found = fit_calibration(start, points, rows.true, weights, keep_slope=True)
    record = RateRecord(rules_digest(model), calibration=(found.slope, *found.offsets))
    return _recording(model, record)


def _recording(model: AnyRules, record: RateRecord) -> AnyRules:
    return model.noting(rates=record)
