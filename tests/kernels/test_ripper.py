import numpy as np

from rulewright.kernels.core.bitset import pack
from rulewright.kernels.core.heuristic import compile_heuristic
from rulewright.kernels.core.records import Examples, SearchConfig
from rulewright.kernels.lists.mdl import MdlParams
from rulewright.kernels.lists.ripper import RipperConfig, RipperProblem, delete_rules, ripper_pass
from rulewright.kernels.rule.holdout import HoldoutPlan, hash_rows, split_examples
from rulewright.kernels.rule.prune import prefix_covering
from tests.kernels import plain_ripper
from tests.kernels.cases import Case, as_array, as_list, as_rule_list

SEEDS = range(60)


def plan_of(case):
    """Half of the weighted cases have rows that stand for several."""
    divided = len(case.weights) and case.rng.random() < 0.5
    copies = case.rng.choice([1, 2, 4], case.n_rows if divided else 0).astype(np.int32)
    return HoldoutPlan(case.rng.permutation(case.n_rows).astype(np.uint32), copies, 1 / 3)


def bodies(rule_list):
    return list(map(as_list, rule_list.bodies()))


def test_hashes_equal_their_twin():
    case = Case(3)
    labels, columns = case.rng.integers(3, size=case.n_rows, dtype=np.int32), np.array([0])
    rows = zip(labels.tolist(), case.codes[columns].T.tolist(), strict=False)
    expected = [plain_ripper.hash_row(*row) for row in rows]
    assert hash_rows(case.codes, columns, labels).tolist() == expected


def test_split_equals_its_twin():
    for seed in SEEDS:
        case = Case(seed)
        plan = plan_of(case)
        parts = split_examples(plan, case.examples(), seed)
        for part, twin in zip(parts, plain_ripper.split(case.data, plan, seed), strict=True):
            assert (part.positives | part.negatives == pack(twin.rows)).all()
            assert twin.pn == (part.P, part.N)
            if len(case.weights):
                assert (part.weights[np.flatnonzero(twin.rows)] == twin.weights[twin.rows]).all()


def test_split_is_stratified_and_gives_each_row_the_same_chance():
    positives, weights = np.arange(64) < 16, np.empty(0)
    plan = HoldoutPlan(np.arange(64, dtype=np.uint32), np.empty(0, np.int32), 1 / 4)
    examples = Examples(0, pack(positives), pack(~positives), weights, 16, 48)
    splits = (split_examples(plan, examples, seed) for seed in range(2000))
    draws = [pruning.positives | pruning.negatives for _, pruning in splits]
    held = np.unpackbits(np.array(draws).view(np.uint8), axis=1, bitorder="little")
    assert set(held[:, :16].sum(axis=1)) == {4}
    assert set(held[:, 16:].sum(axis=1)) == {12}
    assert abs(held.mean(axis=0) - 1 / 4).max() < 0.04


def test_prefix_covering_equals_its_twin():
    for seed in SEEDS:
        case = Case(seed)
        body, least = case.body(4), float(case.rng.integers(30))
        wide = prefix_covering(
            case.codes, as_array(body), pack(case.data.rows), case.weights, least
        )
        assert as_list(wide) == plain_ripper.prefix_covering(case.data, body, least)


def test_the_stages_equal_their_twins_even_when_resumed():
    grow, new, variant = map(compile_heuristic, ("ripper-gain", "laplace", "accuracy"))
    revised = deleted = 0
    for seed in SEEDS:
        case = Case(seed)
        plan, (growing, most), least = plan_of(case), case.limits(), 10.0 * (seed % 3 == 0)
        twin = plain_ripper.Ripper(case.data, plan, 90.0, 0.3, growing, most, least)
        mdl, search = (
            MdlParams(90.0, *case.data.pn, 0.3),
            SearchConfig(grow, prune=new, max_conditions=most),
        )
        problem = RipperProblem(case.binned, pack(case.data.rows), case.examples(), mdl)
        given = problem, RipperConfig(search, variant, plan, growing, least, case.weights)

        built = twin.ripper_pass([], 5, seed)
        rules = ripper_pass(*given, as_rule_list([]), 0, 5, seed)
        assert bodies(rules) == built, seed

        optimized, pause = twin.ripper_pass(built, 6, 100 + seed), len(built) // 2
        for first, end in (0, pause), (pause, 6):
            rules = ripper_pass(*given, rules, first, end, 100 + seed)
        assert bodies(rules) == optimized, seed

        kept = twin.delete_rules(optimized)
        assert bodies(delete_rules(problem, rules)) == kept, seed
        revised += optimized[: len(built)] != built
        deleted += kept != optimized
    assert min(revised, deleted) >= 5
