"""What each rule of a model says of its positive class: rate, interval, lift and recall."""

from math import isclose
from typing import NamedTuple

from rulewright.rules.decisions import decision_of
from rulewright.rules.decisions.shares import expected_interval, expected_shares
from rulewright.rules.rule import Rule, Rules, as_printed, as_printed_rate


class SegmentFigures(NamedTuple):
    """A figure is None where no row defines it."""

    rows: float
    rate: float | None  # As `model.rate` gives it. For a scorecard's rule, the share of its rows.
    low: float | None
    high: float | None
    lift: float | None
    recall: float | None  # In a list: of this rule and all before it.
    value: float | None


def segment_figures(model: Rules) -> list[SegmentFigures]:
    """The figures of each rule, with the default rule last. They follow from the printout."""
    assert model.positive is not None
    totals = [as_printed(count) for count in model.class_counts]
    positives = totals[model.positive] if totals else 0.0
    found, caught = [], 0.0
    for rule in model.every_rule:
        rows, rate = _rows_and_rate(model, rule, model.positive)
        caught += as_printed(rule.counts[model.positive]) if rule.counts else 0
        low = high = lift = recall = None
        if rate is not None and rows:
            low, high = expected_interval(model, rule, model.positive)
        if rate is not None and positives:
            lift = rate * sum(totals) / positives
            if decision_of(model).counts_decided_rows and rule.counts:
                # Printed weights are rounded, so their sum may just miss the total.
                is_all = isclose(caught, positives, rel_tol=1e-5)
                recall = 1.0 if is_all else min(1.0, caught / positives)
        found.append(SegmentFigures(rows, rate, low, high, lift, recall, rule.value))
    return found


def _rows_and_rate(model: Rules, rule: Rule, positive: int) -> tuple[float, float | None]:
    rows = sum(map(as_printed, rule.counts))
    if rule.rate is not None:
        return rows, as_printed_rate(rule.rate)
    if not rows:
        return rows, None
    if decision_of(model).has_points:
        return rows, as_printed(rule.counts[positive]) / rows
    return rows, float(expected_shares(model, rule)[positive])
