"""Each class's share of a rule's rows, from the rule's counts."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from rulewright.rules.rule import Rule, Rules, as_printed

# The m of the m-estimate. For two classes of equal size it gives Laplace's estimate.
PRIOR_ROWS = 2.0
# A rule that was never counted is believed as if it had been right once, by Laplace's estimate.
UNCOUNTED = 2 / 3
_EDGE = 1e-6
_LEAST = 1e-12


Amounts = Sequence[float] | NDArray[np.float64]  # One for each class.


def rule_probabilities(model: Rules) -> NDArray[np.float64]:
    """Each rule's probability of each class, with the default rule last."""
    rules = model.every_rule
    shares = _probabilities_from_counts(
        [rule.head for rule in rules],
        [rule.counts for rule in rules],
        class_counts_of(model),
        model.class_weights,
    )
    if model.positive is not None:
        for at, rule in enumerate(rules):
            if rule.counts or rule.rate is not None:
                shares[at] = expected_shares(model, rule)
    return shares


def expected_shares(model: Rules, rule: Rule) -> NDArray[np.float64]:
    """Each class's share of a rule's rows, smoothed, and untouched by costs or by the head."""
    shares = _prior(class_counts_of(model))
    if rule.counts:
        shares = _shares(_printed(rule.counts) + PRIOR_ROWS * shares)
    if model.positive is not None and rule.rate is not None and len(shares) > 1:
        shares[model.positive] = 0
        shares = _shares(shares) * (1 - rule.rate)
        shares[model.positive] = rule.rate
    return shares


def set_order(
    heads: Sequence[int],
    counts: Iterable[Amounts],
    class_counts: Amounts,
    class_weights: Amounts = (),
) -> list[int]:
    """The order in which a set tries its rules: the surest of its class first, ties as listed.

    `counts` holds, for each rule, the rows of each class that it covers.
    """
    shares = _probabilities_from_counts(heads, counts, class_counts, class_weights)
    return sorted(range(len(heads)), key=lambda at: -shares[at, heads[at]])


def class_counts_of(model: Rules) -> Amounts:
    return model.class_counts or (0,) * len(model.classes)


def _probabilities_from_counts(
    heads: Sequence[int], counts: Iterable[Amounts], class_counts: Amounts, class_weights: Amounts
) -> NDArray[np.float64]:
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
