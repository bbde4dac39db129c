"""Isotonic regression, by which rates are kept in an order."""

import numpy as np
from numpy.typing import NDArray

from rulewright.rules.decisions.shares import expected_shares, rated_class
from rulewright.rules.rule import AnyRules, Rules, as_printed_rate

Floats = NDArray[np.float64]


def isotonic(values: Floats, weights: Floats) -> Floats:
    """The nearest sequence that never falls."""
    from scipy.optimize import isotonic_regression  # Slow to import, and few fits need it.

    return np.asarray(isotonic_regression(values, weights=weights + 1e-9).x)


def with_rising_rates(model: AnyRules, ranks: NDArray[np.intp]) -> AnyRules:
    """A counted list of two classes, with the nearest rates of the second that rise by rank."""
    rates, sizes = second_rates(model), np.array([sum(r.counts) + 1e-9 for r in model.every_rule])
    rows = np.bincount(ranks, sizes).astype(np.float64)
    pooled = isotonic(np.bincount(ranks, sizes * rates) / rows, rows)[ranks]
    if np.allclose(pooled, rates, rtol=0, atol=1e-12):
        return model
    return model.with_rules(
        rule._replace(rate=as_printed_rate(rate if rated_class(model, rule) else 1 - rate))
        for rule, rate in zip(model.every_rule, pooled.tolist(), strict=True)
    )


def second_rates(model: Rules) -> Floats:
    return np.array([expected_shares(model, rule)[1] for rule in model.every_rule])
