import numpy as np
import pytest
from scipy import stats

from rulewright.contest.outcome import significance
from rulewright.scoring.splits import Split

SPLITS = [Split(np.arange(800), np.arange(200))] * 5
WOBBLE = np.array([-2, -1, 0, 1, 2])


def test_the_corrected_test_by_hand():
    # The variance is 2.5e-4, times 1/5 + 200/800. Student's t at 4 degrees of freedom is 2.776.
    found = significance.corrected_t(0.03 + 0.01 * WOBBLE, SPLITS)
    assert found.interval == pytest.approx((0.03 - 0.029449, 0.03 + 0.029449), abs=1e-6)
    assert found.p_value == pytest.approx(0.04742, abs=1e-5)


def test_one_row_in_each_of_two_folds_is_not_certainty():
    assert significance.corrected_t(np.array([0.005, 0.005]), SPLITS[:2]).p_value > 0.3


def test_intervals_cover_a_small_true_difference_although_folds_often_tie():
    rng, splits = np.random.default_rng(0), [Split(np.arange(16), np.arange(8))] * 3
    tables = rng.choice([-1, 0, 1], (300, 3, 8), p=[0.01, 0.94, 0.05]).mean(axis=2)
    intervals = [significance.corrected_t(gaps, splits).interval for gaps in tables]
    assert np.mean(~tables.any(axis=1)) > 0.15
    assert np.mean([low <= 0.04 <= high for low, high in intervals]) >= 0.95


@pytest.mark.parametrize(("folds", "repeats"), [(2, 1), (5, 1), (5, 4), (10, 10)])
@pytest.mark.parametrize("equivalence", [0.002, 0.01])
def test_the_chances_agree_with_baycomp(folds, repeats, equivalence):
    baycomp = pytest.importorskip("baycomp")
    a, b = np.random.default_rng(folds).normal([[0.2], [0.21]], 0.02, (2, folds * repeats))
    splits = [Split(np.arange(1000 * (folds - 1)), np.arange(1000))] * len(a)
    # baycomp takes scores, and gives the chance that the first is better first.
    expected = baycomp.two_on_single(1 - a, 1 - b, rope=equivalence, runs=repeats)
    assert significance.posterior(b - a, splits, equivalence)[:3] == pytest.approx(expected)


@pytest.mark.parametrize("mean", [0.0, 0.01, 0.08])
def test_the_losses_agree_with_integration(mean):
    belief = stats.t(4, mean, (2.5e-4 * (1 / 5 + 1 / 4)) ** 0.5)
    found = significance.posterior(mean + 0.01 * WOBBLE, SPLITS, 0.01)
    assert found.expected_loss == pytest.approx(belief.expect(lambda d: -d, ub=0), rel=1e-4)
    assert found.loss_if_wrong == pytest.approx(found.expected_loss / belief.cdf(0))


def test_two_folds_give_no_expected_loss_and_one_no_chances():
    assert significance.posterior(np.array([0.01, 0.03]), SPLITS[:2], 0.01).expected_loss is None
    assert significance.posterior(np.array([0.01]), SPLITS[:1], 0.01) is None


def test_repeats_are_promised_only_above_the_floor():
    # The spread is 0.0158, so no margin gets below 1.96 × 0.0158 × √(1/4) = 0.0155.
    def need(mean, equivalence=0.01):
        return significance.need(mean + 0.01 * WOBBLE, SPLITS, equivalence, 0.05)

    assert need(0.015) == (None, pytest.approx((0.029449 / 0.015) ** 2, rel=1e-4))
    # The margin is 0.0212 with 10 folds, and 0.0191 with 15.
    assert [need(mean).times_the_folds for mean in (0.022, 0.02)] == [2, 3]
    assert need(0.0, equivalence=0.02).times_the_folds == 3


def test_signed_ranks_by_hand():
    assert significance.signed_ranks(np.arange(2, 8) / 100) == (0.045, (0.02, 0.07), 2 / 64)


@pytest.mark.parametrize("points", [[3, -1, 4, 5, 9, -2, 6, 8], [1, 1, 0, -2, 2, 3, 4]])
def test_signed_ranks_agree_with_scipy(points):
    expected = stats.wilcoxon(points, zero_method="zsplit").pvalue
    assert significance.signed_ranks(np.array(points) / 100).p_value == pytest.approx(expected)


def test_holm_by_hand():
    assert significance.holm([0.04, 0.01, 0.03, 0.005]) == pytest.approx([0.06, 0.03, 0.06, 0.02])
    assert significance.holm([0.7, 0.6]) == [1, 1]
    assert significance.holm([]) == significance.holm_signed_ranks([]) == []


def test_intervals_and_corrected_p_values_agree_about_zero_even_with_ties():
    rng, significant = np.random.default_rng(0), []
    for _ in range(60):
        family = rng.normal(0.7, 1, (3, rng.integers(7, 20))).round(rng.integers(2))
        for gaps, found in zip(family, significance.holm_signed_ranks(family), strict=True):
            low, high = found.interval
            significant.append(found.p_value < 0.05)
            assert low <= found.difference <= high
            assert found.difference * significance.leaning(gaps) >= 0
            assert low * high >= 0 if significant[-1] else low <= 0 <= high
    assert 0.2 < np.mean(significant) < 0.8


@pytest.mark.parametrize(("n_tests", "fewest"), [(1, 6), (3, 7), (10, 9)])
def test_the_fewest_data_sets_that_can_decide(n_tests, fewest):
    assert significance.fewest_datasets(n_tests) == fewest
    for n in (fewest - 1, fewest):
        [found, *_] = significance.holm_signed_ranks([np.arange(1.0, n + 1)] * n_tests)
        assert (found.p_value < 0.05) == (found.interval is not None) == (n == fewest)
