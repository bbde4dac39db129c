import numpy as np
import pytest

from rulewright.kernels.core.bitset import pack
from rulewright.kernels.core.heuristic import rank_key
from rulewright.kernels.core.histogram import empty_histograms
from rulewright.kernels.core.records import NO_LIMIT, MinCoverage
from rulewright.kernels.rule.grow import find_rule, refinements
from rulewright.kernels.rule.prune import best_prefix, drop_conditions
from tests.kernels import plain
from tests.kernels.cases import Case, as_array, as_list, compiled, config_of

SEEDS = range(120)


def find(case, data, start, scorers, limits, cached, sample=NO_LIMIT):
    least, max_conditions = limits
    rows, config = pack(case.data.rows), config_of(scorers, max_conditions, sample)
    examples = case.examples(data)
    body, _, covers, p, n, _ = find_rule(
        case.binned, rows, examples, config, least, as_array(start), cached
    )
    body = as_list(body)
    assert (p, n) == pytest.approx(data.covered_by(body).pn)
    assert (covers == pack(case.data.covered_by(body).rows)).all()
    return body


@pytest.mark.parametrize("width", [1, 4])
def test_refinements_equal_their_twin(width):
    found = 0
    for seed in SEEDS:
        case = Case(seed)
        body, scorer, limits = case.body(seed % 3 // 2), case.scorer(), case.limits()
        least, config = limits[0], config_of([scorer], limits[1])
        bodies = refinements(case.binned, case.examples(), config, least, as_array(body), width)
        expected = plain.refinements(case.data, body, scorer, *limits, width)
        assert list(map(as_list, bodies)) == expected, seed
        found += bool(bodies)
    assert found > len(SEEDS) / 2


def test_rule_after_rule_equals_the_twin_though_counts_are_kept():
    lengths = set()
    for seed in SEEDS:
        case = Case(seed)
        data, cached, limits = (
            case.data,
            empty_histograms(case.features, len(case.sides[0])),
            case.limits(),
        )
        grower = case.scorer()
        selector, pruner = (
            case.scorer()._replace(penalty=grower.penalty) if case.rng.random() < 0.5 else None
            for _ in range(2)
        )
        for start in [], [], case.body(1):
            expected = plain.climb(data, start, grower, selector, *limits)
            if pruner:
                expected = plain.drop_conditions(data, expected, pruner)
            found = find(case, data, start, (grower, selector, pruner), limits, cached)
            assert found == expected, seed
            lengths.add(len(expected))
            if expected:
                data = data.among(~plain.covers(case.codes, expected))
    assert lengths >= set(range(6))


@pytest.mark.parametrize("sample", [40, NO_LIMIT])
def test_every_test_raises_precision_on_a_sample_and_under_weights_that_round(sample):
    steps = 0
    for seed in SEEDS:
        case = Case(seed)
        weights = case.rng.random(len(case.data.weights)) * 10.0 ** case.rng.integers(-3, 4)
        case.weights, data = weights[: case.n_rows].copy(), case.data._replace(weights=weights)
        scorers = plain.Scorer("foil", *data.pn), None, None
        cached = empty_histograms(case.features, len(case.sides[0]))
        body = find(case, data, [], scorers, (MinCoverage(), NO_LIMIT), cached, sample)
        counts = [data.covered_by(prefix).pn for prefix in [[], *plain.prefixes(body)]]
        assert (np.diff([p / (p + n) for p, n in counts]) > 0).all(), seed
        steps += len(body)
    assert steps > len(SEEDS)


@pytest.mark.parametrize(
    ("fast", "twin"), [(best_prefix, plain.best_prefix), (drop_conditions, plain.drop_conditions)]
)
def test_pruning_equals_its_twin(fast, twin):
    changed = set()
    for seed in SEEDS:
        case = Case(seed)
        body, scorer = case.body(seed % 5), case.scorer()
        pruned = fast(case.codes, as_array(body), case.examples(), compiled(scorer))
        assert as_list(pruned) == twin(case.data, body, scorer), seed
        changed.add(len(pruned) < len(body))
    assert changed == {False, True}


@pytest.mark.parametrize("heuristic", plain.HEURISTICS)
def test_rank_key_is_the_score_then_p_then_less_n(heuristic):
    scorer = plain.Scorer(heuristic, 60.0, 90.0, 0.5)
    for p, n, size in np.random.default_rng(0).integers(0, 30, (40, 3)).tolist():
        expected = scorer(p, n, size, 40, 50), p, -n
        assert rank_key(compiled(scorer), p, n, size, 40, 50) == pytest.approx(expected, abs=1e-8)


def test_rank_key_lets_no_rounding_break_a_tie():
    scorer = compiled(plain.Scorer("precision", 1.0, 1.0))
    assert 0.3 / (0.3 + 0.1) != 3 / 4
    assert rank_key(scorer, 0.3, 0.1, 0, 1, 1)[0] == rank_key(scorer, 3, 1, 0, 1, 1)[0]
