import numpy as np
import pytest
from sklearn import metrics

from rulewright import RulewrightError
from rulewright.rules.assess.curve import gains
from rulewright.runtime.checks import as_share


@pytest.mark.parametrize("seed", range(3))
def test_areas_equal_scikit_learns(seed):
    rng = np.random.default_rng(seed)
    scores, weights = rng.integers(0, 6, 300), rng.random(300) * (rng.random(300) < 0.9)
    events = rng.random(300) < scores / 10
    curve = gains(scores, events, weights)
    given = {"y_true": events, "y_score": scores, "sample_weight": weights}
    assert curve.roc_area == pytest.approx(metrics.roc_auc_score(**given))
    assert curve.average_precision == pytest.approx(metrics.average_precision_score(**given))


def test_rows_that_tie_at_the_budget_count_in_proportion():
    events, values = [1, 1, 0, 0, 0, 1, 0, 0, 0, 0], np.array([70, 20, 5, 5, 5, 10, 5, 5, 5, 5.0])
    curve = gains([3, 2, 2, 2, 2, 1, 1, 1, 1, 1], events, values=values)
    assert curve.recall_at(0.3) == pytest.approx(1.5 / 3)
    assert curve.precision_at(0.3) == pytest.approx(0.5)
    assert curve.value_at(0.3) == pytest.approx(0.8)
    assert gains([0] * 10, events).lift_at(0.05) == pytest.approx(1)


def test_a_share_is_a_fraction_or_a_percentage():
    assert [as_share(given, "x") for given in (0.07, "7%", " 7 % ", "0.07")] == [0.07] * 4


@pytest.mark.parametrize("given", [5, "5", 0, "0%", "101%", "nan", "some", True, [0.1]])
def test_anything_else_is_refused(given):
    with pytest.raises(RulewrightError, match=r"such as 0\.05 or 5%"):
        as_share(given, "The budget")
