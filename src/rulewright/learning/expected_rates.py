"""The last step of a fit: rates to expect of new rows."""

from collections.abc import Callable

import numpy as np

from rulewright.kernels.core.bitset import pack
from rulewright.kernels.core.records import FloatMatrix
from rulewright.learning.directions import with_directed_rates
from rulewright.learning.lists.constraints import in_decision_order
from rulewright.learning.task import Task, Theory
from rulewright.rules.assess.luck import search_width, with_expected_rates
from rulewright.rules.decisions import first_match_of
from rulewright.rules.decisions.shares import rated_class
from rulewright.rules.model import RuleModel
from rulewright.rules.rule import as_printed, as_printed_rate

_FOLDS = 3


def with_rates(
    model: RuleModel, task: Task, refit: Callable[[Task], Theory] | None = None
) -> RuleModel:
    """Correct the rates for the search. With groups or times, `refit` tries it on folds."""
    counted, worth = sum(model.class_counts), task.rows_given.effective_rows
    searched = task.n_rows / task.rows_given.n_rows if task.is_sample else 1.0
    width = round(search_width(len(task.searched_columns())) * searched, 2) or 0.01
    total = counted if task.is_sample else task.total
    effective = as_printed(worth / total * counted) if worth < 0.99 * total else None
    model = model.noting(search_width=width, effective_rows=effective)
    model = with_expected_rates(model, model.provenance.expert_rules)
    if refit and task.ties is not None and model.rules and not model.base_points:
        model = _faded(model, _lead_kept(task, refit))
    return model if task.directions is None else with_directed_rates(model, task.named_directions())


def _lead_kept(task: Task, refit: Callable[[Task], Theory]) -> float:
    """The part of their lead over the class shares that rules keep in other groups, or later."""
    kept = claimed = 0.0
    for fold in task.folds(_FOLDS):
        train, test = (task.with_rows(pack(rows)) for rows in fold)
        bodies = [rule.body for rule in in_decision_order(train, refit(train))]
        before, after = (
            np.array([part.counts(rows) for rows in part.decided(map(part.covers, bodies))])
            for part in (train, test)
        )
        lead, rows = _leads(before), after.sum(axis=1)
        kept += rows @ (lead * _leads(after)).sum(axis=1)
        claimed += rows @ (lead**2).sum(axis=1)
    return float(np.clip(kept / claimed, 0, 1)) if claimed else 1.0


def _leads(counts: FloatMatrix) -> FloatMatrix:
    """As [rule, class]: the class's share of the rule's rows, less its share of all."""
    rows, shares = counts.sum(axis=1, keepdims=True), counts.sum(axis=0) / max(counts.sum(), 1e-300)
    return np.asarray((counts - rows * shares) / np.maximum(rows, 1e-300))


def _faded(model: RuleModel, kept: float) -> RuleModel:
    """Draw the rates further towards the class shares, if they still claim more than is `kept`."""
    decision = first_match_of(model)
    counts = np.array([rule.counts for rule in decision.decided_rules or model.every_rule])
    lead, rows, shares = _leads(counts), counts.sum(axis=1), counts.sum(axis=0) / counts.sum()
    allowed = kept * rows @ (lead**2).sum(axis=1)
    claimed = rows @ (lead * (decision.known_rates - shares)).sum(axis=1)
    if claimed <= allowed:
        return model
    rates = shares + (decision.known_rates - shares) * allowed / claimed
    return model.with_rules(
        rule._replace(rate=as_printed_rate(own.item(rated_class(model, rule))))
        for rule, own in zip(model.every_rule, rates, strict=True)
    )
