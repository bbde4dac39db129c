"""Each class's share of a rule's rows, from the rule's counts."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from rulewright.rules.assess.share import Share, corrected_share
from rulewright.rules.rule import Rule, Rules, as_printed, as_printed_rate

# The m of the m-estimate. For two classes of equal size it gives Laplace's estimate.
PRIOR_ROWS = 2.0
# In a set, a rule that was never counted stands as if it had been right once, by Laplace.
UNCOUNTED = 2 / 3
_EDGE = 1e-6
_LEAST = 1e-12


Amounts = Sequence[float] | NDArray[np.float64]  # One for each class.


def expected_shares(model: Rules, rule: Rule) -> NDArray[np.float64]:
    """Each class's share to expect of a rule's rows, untouched by costs."""
    shares = _prior(class_counts_of(model))
    if rule.counts:
        shares = _shares(_printed(rule.counts) + PRIOR_ROWS * shares)
    if rule.rate is not None and len(shares) > 1:
        rated = rated_class(model, rule)
        shares[rated] = 0
        shares = _shares(shares) * (1 - rule.rate)
        shares[rated] = rule.rate
    return shares


def rated_class(model: Rules, rule: Rule) -> int:
    return rule.head if model.positive is None else model.positive


def with_head(model: Rules, rule: Rule, head: int) -> Rule:
    """The rule with another answer, and the same rates."""
    if rule.rate is None or model.positive is not None:
        return rule._replace(head=head)
    return rule._replace(head=head, rate=as_printed_rate(expected_shares(model, rule).item(head)))


def expectation(model: Rules, rule: Rule, head: int) -> Share:
    """A class's rate to expect, resting on as many rows as would make it equally sure."""
    rate, rows = expected_shares(model, rule).item(head), sum(map(as_printed, rule.counts))
    if not rows or not 0 < rate < 1:
        return Share(rate, rows)
    counted = expected_shares(model, rule._replace(rate=None)).item(head)
    return corrected_share(rate, counted, rows * row_worth(model))


def expected_interval(model: Rules, rule: Rule, head: int) -> tuple[float, float]:
    """Where a class's rate falls in 95% of new tables as large as the one that was counted."""
    expected, rows = expectation(model, rule, head), sum(map(as_printed, rule.counts))
    low, high = expected.in_sample_of(rows * row_worth(model)).interval()
    counted = as_printed(rule.counts[head]) / rows  # A rule may truly be without exception.
    return min(low, counted), max(high, counted)


def row_worth(model: Rules) -> float:
    """What one counted row is worth, in independent rows of equal weight."""
    effective, total = model.provenance.effective_rows, sum(map(as_printed, model.class_counts))
    return effective / total if effective and total else 1.0


def set_order(
    heads: Sequence[int],
    counts: Iterable[Amounts],
    class_counts: Amounts,
    class_weights: Amounts = (),
) -> list[int]:
    """The order in which a set tries its rules: the surest of its class first, ties as listed.

    `counts` holds, for each rule, the rows of each class that it covers.
    """
    shares = _sureness(heads, counts, class_counts, class_weights)
    return sorted(range(len(heads)), key=lambda at: -shares[at, heads[at]])


def class_counts_of(model: Rules) -> Amounts:
    return model.class_counts or (0,) * len(model.classes)


def _sureness(
    heads: Sequence[int], counts: Iterable[Amounts], class_counts: Amounts, class_weights: Amounts
) -> NDArray[np.float64]:
    """The shares by which a set is ordered. Costs tilt them, and a rule's own class leads."""
    if len(class_counts) == 1:
        return np.ones((len(heads), 1))
    prior = _prior(class_counts)
    weights = _printed(class_weights) if len(class_weights) else np.ones(len(prior))
    rules = zip(heads, counts, strict=True)
    return np.array([_m_estimates(head, covered, prior, weights) for head, covered in rules])


def _m_estimates(
    head: int, counts: Amounts, prior: NDArray[np.float64], weights: NDArray[np.float64]
) -> NDArray[np.float64]:
    if not len(counts):
        others = np.where(np.arange(len(prior)) == head, 0, prior)
        shares = _shares(others) * (1 - UNCOUNTED)
        shares[head] = UNCOUNTED
        return shares
    smoothed = _shares(_printed(counts) + PRIOR_ROWS * prior)
    weighted = _shares(np.maximum(_shares(smoothed * weights), _LEAST))
    return _head_first(weighted, head)


def _head_first(shares: NDArray[np.float64], head: int) -> NDArray[np.float64]:
    """If the head is not strictly first, pool it with the classes ahead and give it an edge."""
    pool = shares >= shares[head]
    if pool.sum() == 1:
        return shares
    # Only classes above the pool's mean join it, or one left outside could end up ahead.
    members = [head]
    for rival in np.argsort(-shares, kind="stable").tolist():
        if rival != head and shares[rival] >= shares[members].mean():
            members.append(rival)
    shares[members] = shares[members].mean()
    shares[head] *= 1 + _EDGE
    return _shares(shares)


def _prior(class_counts: Amounts) -> NDArray[np.float64]:
    return _shares(_printed(class_counts) + 1)


def _printed(amounts: Amounts) -> NDArray[np.float64]:
    return np.array([as_printed(amount) for amount in amounts])


def _shares(amounts: NDArray[np.float64]) -> NDArray[np.float64]:
    return amounts / float(amounts.sum())
