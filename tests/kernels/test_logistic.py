import numpy as np
import pytest

from rulewright.kernels.core.bitset import pack
from rulewright.kernels.scores.logistic import (
    HeadOdds,
    gradient_and_hessian,
    multiply_odds,
    residuals,
)


@pytest.mark.parametrize("n_rows", [1, 64, 65, 200])
def test_the_kernels_equal_their_formulas(n_rows):
    rng = np.random.default_rng(n_rows)
    odds, others, weights = np.exp(rng.normal(size=(3, n_rows)))
    totals, targets = odds + others, np.array([1.0, 0.0, 0.3])
    labels, rows = rng.integers(3, size=n_rows, dtype=np.int32), rng.random(n_rows) < 0.6
    state, shares = HeadOdds(odds, totals, targets, labels, weights), odds / totals
    misses = targets[labels] - shares

    distances, short = residuals(state)
    assert distances == pytest.approx(weights * abs(misses), abs=1e-6)
    assert (short == pack(misses > 0)).all()

    expected = -(weights * misses) @ rows, (weights * shares * (1 - shares)) @ rows
    assert gradient_and_hessian(state, pack(rows)) == pytest.approx(expected)

    raised = odds * np.where(rows, 1.5, 1)
    multiply_odds(odds, totals, pack(rows), 1.5)
    assert odds == pytest.approx(raised)
    assert totals == pytest.approx(raised + others)
