"""The optimiser against plain Python: what a list is worth, and which list is best."""

import itertools

import numpy as np
import polars as pl
import pytest

from rulewright.kernels.core import body as op
from rulewright.kernels.core.records import RuleList
from rulewright.kernels.scores.forest import (
    FAR,
    TreeBuffers,
    TreeData,
    add_tree_votes,
    nearest_of_some,
)
from rulewright.learning.binning.prepare import prepare
from rulewright.learning.effort import Effort
from rulewright.learning.lists.annealing import Annealer, ListLimits
from rulewright.learning.lists.distinct_rows import DistinctRows
from rulewright.learning.settings import Settings
from rulewright.tables.convert import TrainingSet, as_table
from rulewright.tables.labels import as_labels

N_HEADS = 3


def problem(seed, n_rows=150):
    rng = np.random.default_rng(seed)
    X = pl.DataFrame(
        {
            "few": rng.integers(4, size=n_rows),
            "many": np.where(rng.random(n_rows) < 0.1, np.nan, rng.random(n_rows)),
            "name": rng.choice(list("abcde"), n_rows),
        }
    )
    sample = DistinctRows(
        prepare(TrainingSet(as_table(X), as_labels(rng.integers(2, size=n_rows))), Settings())
    )
    values = rng.normal(size=(N_HEADS, len(sample.labels))).astype(np.float32)
    values[0] += sample.codes[1] > sample.codes[1].mean()
    values[1] += np.isin(sample.codes[2], [1, 3]) * 1.5
    return sample, values, rng


def passes(codes, body):
    passed, members = np.ones(codes.shape[1], bool), {}
    for column, operator, code in body:
        x = codes[column]
        if operator == op.EQUALS:
            members[column] = members.get(column, False) | (x == code)
            continue
        tests = {op.AT_MOST: x <= code, op.ABOVE: x > code, op.DIFFERS: x != code}
        passed &= x == 0 if operator == op.IS_MISSING else (x > 0) & tests.get(operator, True)
    return np.all([passed, *members.values()], axis=0)


def deciders(codes, bodies):
    return np.argmax([*(passes(codes, body) for body in bodies), np.ones(codes.shape[1])], axis=0)


def value_of(codes, values, bodies, heads):
    return values[np.array(heads)[deciders(codes, bodies)], np.arange(codes.shape[1])].sum()


def annealed(sample, values, rng, constraints, defaults=range(N_HEADS)):
    annealer = Annealer(sample, sample.search_rows(values), constraints, rng)
    for default in defaults:
        annealer.start(RuleList.of([], default), 5.0)
        annealer.run(Effort(8e6), 1, constraints.max_size, 0.05)
    return [(found, annealer.rules(found)) for found in annealer.found()]


@pytest.mark.parametrize("seed", range(4))
def test_each_kept_list_is_worth_what_it_says(seed):
    sample, values, rng = problem(seed)
    kept = annealed(sample, values, rng, ListLimits(max_size=60))
    assert kept[-1][0].size > 40
    for found, rules in kept:
        heads = [*rules.heads, rules.default]
        assert found.size == len(rules.conditions) <= 60
        worth = value_of(sample.codes, values, rules.bodies(), heads)
        assert found.value == pytest.approx(worth, abs=1e-2)


@pytest.mark.parametrize("seed", range(4))
def test_the_best_single_test_is_found_among_all_codes(seed):
    sample, values, rng = problem(seed)
    tests = [
        (column, operator, code)
        for column, codes in enumerate(sample.codes)
        for operator in (op.AT_MOST, op.ABOVE, op.EQUALS, op.DIFFERS, op.IS_MISSING, op.NOT_MISSING)
        if sample.operators[column] >> operator & 1
        for code in np.unique(codes)
    ]
    pairs = list(itertools.permutations(range(N_HEADS), 2))
    best = max(value_of(sample.codes, values, [[test]], heads) for test in tests for heads in pairs)
    found, _ = annealed(sample, values, rng, ListLimits(max_size=1))[-1]
    assert found.value == pytest.approx(best, abs=1e-2)


@pytest.mark.parametrize("seed", [0, 2])
def test_constraints_hold_in_every_kept_list(seed):
    sample, values, rng = problem(seed)
    allowed = [[1 << op.ABOVE] * 3, [1 << op.AT_MOST | 1 << op.EQUALS] * 3, [0] * 3]
    constraints = ListLimits(
        max_size=12,
        max_rules=5,
        max_conditions=2,
        min_coverage=6.0,
        operators=np.array(allowed, np.int32),
        ranks=np.array([1.0, 0.0, 0.0]),
        default_penalties=np.array([np.inf, np.inf, 0.0]),
        max_flagged=90.0,
    )
    kept = annealed(sample, values, rng, constraints, defaults=[2, 2])
    assert any(set(rules.heads) == {0, 1} for _, rules in kept)
    for _, rules in kept:
        bodies, heads = rules.bodies(), rules.heads.tolist()
        assert rules.default == 2 and len(heads) <= 5 and heads == sorted(heads, reverse=True)
        decided = np.bincount(deciders(sample.codes, bodies), sample.weights, len(heads) + 1)[:-1]
        assert (decided >= 6).all() and decided.sum() <= 90
        for body, head in zip(bodies, heads, strict=True):
            assert len(body) <= 2
            assert all(
                allowed[head][column] >> operator & 1 for column, operator, _ in body.tolist()
            )


def test_a_sets_rules_stand_in_the_order_of_their_precision():
    sample, _, rng = problem(0)
    values = np.eye(2)[:, sample.labels] * sample.weights
    _, rules = annealed(sample, values, rng, ListLimits(20, set_priors=np.ones(2)), [0])[-1]
    precisions = [
        (values[head] @ covered + 1) / (sample.weights @ covered + 2)
        for body, head in zip(rules.bodies(), rules.heads, strict=True)
        for covered in [passes(sample.codes, body)]
    ]
    assert len(precisions) > 3 and precisions == sorted(precisions, reverse=True)


def test_each_rule_that_is_scored_is_counted_once():
    # The first move grows the one rule that is right, and no revision of it is worth scoring.
    X = np.arange(64)[:, None] % 2
    sample = DistinctRows(prepare(TrainingSet(as_table(X), as_labels(X[:, 0])), Settings()))
    values = (np.eye(2)[:, sample.labels] * sample.weights).astype(np.float32)
    data, rng = sample.search_rows(values), np.random.default_rng(0)
    annealer = Annealer(sample, data, ListLimits(max_size=1), rng)
    annealer.start(RuleList.of([], 0), 1.0)
    assert annealer.examined == 0
    annealer.run(Effort(1), 1, 1, 1.0, heat=0.0)
    assert annealer.found()[-1].value == 64 and annealer.examined == 1


def uniforms(state):
    while True:
        state = (state * 6364136223846793005 + 1442695040888963407) % 2**64
        yield ((state >> 12) + 0.5) / 2**52


def test_the_nearest_of_the_drawn_rows_is_the_neighbour():
    bins = np.random.default_rng(0).integers(30, size=(40, 5), dtype=np.uint8)
    scales, rows, found = np.array([9, 9, 20, FAR, FAR], np.int32), np.arange(40), np.arange(40)
    nearest_of_some(bins, scales, rows, 6, np.array([7], np.uint64), found)
    random = uniforms(7)
    for row in rows:
        distances = np.minimum(abs(bins.astype(int) - bins[row]) * scales, FAR).sum(axis=1)
        drawn = [other for _ in range(6) if (other := int(next(random) * 40)) != row]
        assert found[row] == min(drawn, key=distances.__getitem__)


def plain_votes(data, rows, asked, random, votes):
    def by_class(some):
        return np.bincount(data.labels[some], data.weights[some], len(votes))

    def split(some, j, low, high):
        some, front = list(some), 0
        for i, row in enumerate(some):
            some[i], some[front] = some[front], row
            front += low <= data.codes[j, row] <= high
        return some[:front], some[front:]

    candidates = []
    if asked and data.weights[rows].sum() > data.leaf_weight and len(set(data.labels[rows])) > 1:
        for _ in range(4 * data.n_candidates + len(data.codes)):
            j = int(next(random) * len(data.codes))
            low = high = int(data.codes[j, rows[int(next(random) * len(rows))]])
            if data.is_ordered[j] and low:
                other = int(data.codes[j, rows[int(next(random) * len(rows))]])
                low, high = 0, int(high + (other - high) * next(random))
            if all(sides := split(rows, j, low, high)):
                purity = sum(counts @ counts / counts.sum() for counts in map(by_class, sides))
                candidates.append((purity, (j, low, high)))
            if len(candidates) == data.n_candidates:
                break
    if not candidates:
        votes[:, asked] += by_class(rows)[:, None] / data.weights[rows].sum()
        return
    _, test = max(candidates, key=lambda candidate: candidate[0])
    for side in (1, 0):
        plain_votes(data, split(rows, *test)[side], split(asked, *test)[side], random, votes)


@pytest.mark.parametrize("seed", range(3))
def test_a_tree_votes_as_its_plain_twin(seed):
    sample, _, rng = problem(seed)
    weights = rng.integers(1, 4, len(sample.labels)).astype(float)
    data = TreeData(sample.codes, sample.is_ordered, sample.labels, weights, weights, 3, 6.0)
    rows = np.arange(len(weights), dtype=np.uint32)
    votes, expected = np.zeros((2, 2, len(rows)), np.float32)
    plain_votes(data, rows[:100].tolist(), rows[100:].tolist(), uniforms(seed), expected)
    buffers = TreeBuffers(np.empty((102, 4), np.int64), np.empty((2, 2)))
    add_tree_votes(data, rows[:100], rows[100:], buffers, np.array([seed], np.uint64), votes)
    assert len(np.unique(expected)) > 3
    assert votes == pytest.approx(expected)
