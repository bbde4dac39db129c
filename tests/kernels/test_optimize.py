import numpy as np
import pytest

from rulewright.kernels.core.bitset import pack
from rulewright.kernels.core.records import NO_CLASS, NO_LIMIT, CostWeights, ListProblem
from rulewright.kernels.lists.covering import CoveringPlan
from rulewright.kernels.lists.optimize import MAX_PASSES, grow_list, prune_list, score_list
from tests.kernels import plain, plain_optimize
from tests.kernels.cases import Case, as_list, as_rule_list, config_of

SEEDS = range(64)
ORDER = [2, 1, 0]
COSTS = np.array([[0, 1, 0.5], [4, 0, 2], [1, 2, 0]])
REVISING = "ripper-gain", "accuracy", "accuracy"


def three_classes(seed, heuristics):
    """The seed's lowest bits turn on weights, costs, a least coverage and a concept."""
    case = Case(seed)
    third = plain.covers(case.codes, case.body(1)) & (case.rng.random(len(case.data.rows)) < 0.8)
    labels = np.where(case.data.positives, 1, 2 * third)
    penalty, most = float(case.rng.choice([0.5, 1.25])), int(case.rng.choice([2, NO_LIMIT]))
    options = COSTS if seed & 2 else 1 - np.eye(3), 12.0 * bool(seed & 4), 1 if seed & 8 else None
    setting = plain_optimize.Setting(case.data, labels, heuristics, penalty, most, *options)
    return case, setting, problem_of(case, setting), config_of(scorers_of(setting), most)


def scorers_of(setting):
    return [plain.Scorer(heuristic, 0, 0, setting.penalty) for heuristic in setting.heuristics]


def problem_of(case, setting):
    rows, matrix, misses = case.data.rows, setting.costs, setting.misses
    by_head = np.array([setting.sides(head, rows, rows).weights for head in range(3)])
    row_weights = by_head if matrix is COSTS else case.weights[None]
    costs = CostWeights(matrix, misses, row_weights, 1 / misses, 1 / matrix.max(axis=0))
    classes = pack(np.array([(setting.labels == k) & rows for k in range(3)]))
    limits = setting.min_coverage, NO_CLASS if setting.positive is None else setting.positive
    labels = setting.labels.astype(np.int32)
    return ListProblem(
        case.binned, pack(rows), classes, labels, case.weights, costs, *limits, np.zeros(2)
    )


def checked(setting, scored):
    rules = list(zip(map(as_list, scored.rules.bodies()), scored.rules.heads.tolist(), strict=True))
    default = scored.rules.default
    assert scored.errors == pytest.approx(plain_optimize.errors(setting, rules, default))
    assert scored.covers.tolist() == [pack(setting.covers(body)).tolist() for body, _ in rules]
    return rules, default


def some_rules(case, setting):
    return [(case.body(1 + i % 3), setting.positive or int(case.rng.integers(3))) for i in range(5)]


@pytest.mark.parametrize("twin", [plain_optimize.class_by_class, plain_optimize.best_first])
def test_covering_equals_its_twin(twin):
    sizes = set()
    for seed in SEEDS:
        _, setting, problem, config = three_classes(
            seed, ("ripper-gain", "m-estimate(m=8)", "laplace")
        )
        bits, max_rules = seed % 3 * 1.1, 3 if seed % 5 else NO_LIMIT
        plan = CoveringPlan(np.array(ORDER), twin is plain_optimize.best_first, bits, max_rules)
        expected = plain_optimize.assign_heads(setting, twin(setting, ORDER, bits, max_rules), 0)
        scored, _ = grow_list(problem, config, as_rule_list([]), plan)
        assert checked(setting, scored) == expected, seed
        sizes.add(scored.n_rules)
    assert max(sizes) > 3


def test_regrowing_equals_its_twin():
    plan, outcomes = CoveringPlan(np.empty(0, np.int64), False, 0.0, 0), set()
    for seed in SEEDS:
        case, setting, problem, config = three_classes(seed, REVISING)
        rules = some_rules(case, setting)[: seed % 7]
        regrown = plain_optimize.backward_pass(setting, rules, 0, regrow=True)
        scored, changed = grow_list(problem, config, as_rule_list(rules), plan)
        assert checked(setting, scored) == plain_optimize.assign_heads(setting, regrown, 0), seed
        assert changed == (regrown != rules or scored.rules.default != 0)
        outcomes.add(changed)
    assert outcomes == {False, True}


def test_pruning_equals_its_twin():
    kept = 0
    for seed in SEEDS:
        case, setting, problem, config = three_classes(seed, REVISING)
        rules = some_rules(case, setting)
        scored = prune_list(problem, config, as_rule_list(rules))
        assert checked(setting, scored) == plain_optimize.prune_list(
            setting, rules, 0, MAX_PASSES
        ), seed
        kept += scored.n_rules
    assert len(SEEDS) / 4 < kept < 4 * len(SEEDS)


def test_a_rule_gains_the_errors_that_it_saves_less_its_penalty():
    for seed in (seed for seed in SEEDS if not seed & 10):
        case, setting, problem, _ = three_classes(seed, REVISING)
        rules = some_rules(case, setting)
        expected = [
            plain_optimize.errors(setting, rules[:i] + rules[i + 1 :], 0)
            - plain_optimize.errors(setting, rules, 0)
            - setting.penalty * len(body)
            for i, (body, _) in enumerate(rules)
        ]
        scored = score_list(problem, setting.penalty, as_rule_list(rules), False)
        assert checked(setting, scored) == (rules, 0)
        assert scored.gains == pytest.approx(expected), seed
