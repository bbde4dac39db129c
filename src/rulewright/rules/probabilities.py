"""From a rule's counts, or a row's scores, to probabilities that agree with the prediction."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from rulewright.rules.model import RuleModel
from rulewright.rules.rule import Rule

POINTS_PER_LOGIT = 100
# The m of the m-estimate. For two classes of equal size it gives Laplace's estimate.
PRIOR_ROWS = 2.0
# A rule that was never counted is believed as if it had been right once, by Laplace's estimate.
UNCOUNTED = 2 / 3
_EDGE = 1e-6
_LEAST = 1e-12


def as_printed(amount: float) -> float:
    """Round a count or a weight as the printout does, so that what is printed is what predicts."""
    return float(round(amount)) if amount >= 1e5 else float(f"{amount:.6g}")


def rule_probabilities(model: RuleModel) -> NDArray[np.float64]:
    """Each rule's probability of each class, with the default rule last."""
    n_classes = len(model.classes)
    rules = (*model.rules, model.default)
    if n_classes == 1:
        return np.ones((len(rules), 1))
    prior = _shares(_printed(model.class_counts or (0,) * n_classes) + 1)
    weights = _printed(model.class_weights or (1,) * n_classes)
    return np.array([_probabilities(rule, prior, weights) for rule in rules])


def score_probabilities(scores: NDArray[np.int64]) -> NDArray[np.float64]:
    """The softmax of each row's scores, kept away from 0 and 1."""
    logits = (scores - scores.max(axis=1, keepdims=True)) / POINTS_PER_LOGIT
    odds: NDArray[np.float64] = np.exp(np.maximum(logits, np.log(_LEAST)))
    odds /= odds.sum(axis=1, keepdims=True)
    return odds


def _probabilities(
    rule: Rule, prior: NDArray[np.float64], weights: NDArray[np.float64]
) -> NDArray[np.float64]:
    if not rule.counts:
        others = np.where(np.arange(len(prior)) == rule.head, 0, prior)
        shares = _shares(others) * (1 - UNCOUNTED)
        shares[rule.head] = UNCOUNTED
        return shares
    smoothed = _shares(_printed(rule.counts) + PRIOR_ROWS * prior)
    weighted = _shares(np.maximum(_shares(smoothed * weights), _LEAST))
    return _head_first(weighted, rule.head)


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


def _printed(amounts: Sequence[float]) -> NDArray[np.float64]:
    return np.array([as_printed(amount) for amount in amounts])


def _shares(amounts: NDArray[np.float64]) -> NDArray[np.float64]:
    return amounts / float(amounts.sum())
