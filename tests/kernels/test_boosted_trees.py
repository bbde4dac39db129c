import numpy as np
import pytest

from rulewright.kernels.core.rng import random_state
from rulewright.kernels.scores.boosted_trees import BoostingData, TreeSettings, add_tree
from rulewright.learning.lists.event_teacher import empty_tree

RIDGE, RATE, DEPTH, N_BINS, N_REAL = 2.0, 0.3, 3, 6, 600


def plain_steps(bins, is_ordered, gradients, curvatures, rows, depth):
    """Each row's change in log odds, by the best tree that is grown greedily."""

    def gain(inside):
        return gradients[inside].sum() ** 2 / (curvatures[inside].sum() + RIDGE)

    if not depth:
        step = gradients[rows].sum() / (curvatures[rows].sum() + RIDGE)
        return rows * RATE * np.clip(step, -4, 4)
    sides = [np.zeros(len(rows), bool)] + [
        rows & ((column <= at) & (column > 0) if ordered and at else column == at)
        for column, ordered in zip(bins.T, is_ordered, strict=True)
        for at in range(N_BINS)
    ]
    right = max(sides, key=lambda side: gain(side) + gain(rows & ~side))
    parts = (right, rows & ~right)
    return sum(plain_steps(bins, is_ordered, gradients, curvatures, p, depth - 1) for p in parts)


@pytest.mark.parametrize("seed", range(4))
def test_a_tree_equals_its_plain_twin(seed):
    rng = np.random.default_rng(seed)
    bins, is_ordered = rng.integers(0, N_BINS, (800, 3), np.uint8), np.array([True, False, True])
    events = rng.random(N_REAL) < 0.1 + 0.1 * bins[:N_REAL, 0] * (bins[:N_REAL, 1] > 2)
    weights = rng.random(N_REAL) * (rng.random(N_REAL) < 0.8)
    before = rng.uniform(0.1, 1, len(bins))
    odds, tree = before.copy(), empty_tree(DEPTH, 3 * N_BINS, N_REAL, len(bins))
    data = BoostingData(bins, np.arange(4) * N_BINS, is_ordered, events)
    add_tree(
        data, weights, TreeSettings(DEPTH, RATE, RIDGE, 1.0, 1e-9), tree, random_state(rng), odds
    )

    drawn = np.unique(tree.rows[: np.count_nonzero(tree.gradients[:, 1])])
    assert weights[drawn].all() and 0.6 < len(drawn) / np.count_nonzero(weights) < 0.8
    rates, gradients, curvatures = before / (1 + before), np.zeros(800), np.zeros(800)
    gradients[drawn] = weights[drawn] * (events[drawn] - rates[drawn]) / 0.7
    curvatures[drawn] = weights[drawn] * (rates * (1 - rates))[drawn] / 0.7
    steps = plain_steps(bins, is_ordered, gradients, curvatures, np.ones(800, bool), DEPTH)
    assert np.log(odds / before)[drawn] == pytest.approx(steps[drawn])
    assert np.isclose(np.log(odds / before), steps)[N_REAL:].mean() > 0.95  # Ties may differ.
