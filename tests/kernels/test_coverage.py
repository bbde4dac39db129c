import numpy as np

from rulewright.kernels.core.bitset import (
    class_counts,
    contains,
    pack,
    split_classes,
    supported_rules,
    unpack,
    weighted_count,
)
from rulewright.kernels.core.body import TOP_CODE
from rulewright.kernels.core.coverage import count_body, label_counts, rows_between
from tests.kernels import plain
from tests.kernels.cases import Case, as_array

SEEDS = range(60)


def test_sets_hold_the_rows_of_their_masks():
    for seed in SEEDS:
        case = Case(seed)
        mask = case.data.rows[: case.n_rows]
        assert (unpack(pack(mask), case.n_rows) == mask).all()
        assert (contains(pack(mask), np.arange(case.n_rows, dtype=np.uint32)) == mask).all()


def test_classes_are_split_and_weighed():
    for seed in SEEDS:
        case = Case(seed)
        labels = case.rng.integers(3, size=case.n_rows, dtype=np.int32)
        classes, everything = split_classes(labels, 4)
        assert (classes == pack(labels == np.arange(4)[:, None])).all()
        assert (everything == pack(labels >= 0)).all()
        weights = (case.data.weights * case.data.positives)[: case.n_rows]
        expected = np.bincount(labels, weights, 4).tolist()
        assert class_counts(case.sides[0], classes, case.weights).tolist() == expected
        assert label_counts(case.sides[0], labels, case.weights, 4).tolist() == expected
        assert [weighted_count(case.sides[0] & rows, case.weights) for rows in classes] == expected


def test_cover_equals_its_twin():
    for seed in SEEDS:
        case = Case(seed)
        for body in map(case.body, range(4)):
            rows = case.data.rows & (case.rng.random(len(case.data.rows)) < 0.8)
            covered, *pn = count_body(case.codes, as_array(body), pack(rows), case.examples())
            assert (covered == pack(rows & plain.covers(case.codes, body))).all()
            assert tuple(pn) == case.data.among(rows).covered_by(body).pn


def test_rows_between_compares_all_sixteen_bits():
    rng = np.random.default_rng(0)
    edges = np.array([0, 1, 255, 256, 32767, 32768, TOP_CODE - 1, TOP_CODE], np.uint16)
    column, rows = rng.choice(edges, 192), rng.random(192) < 0.8
    for low in edges.tolist():
        for high in edges[edges >= low].tolist():
            expected = rows & (low <= column) & (column <= high)
            kept, listed = rows_between(column, low, high, pack(rows))
            assert (kept == pack(expected)).all()
            assert listed.tolist() == np.flatnonzero(expected).tolist()


def test_a_rule_without_support_leaves_its_rows_to_later_rules():
    outcomes = set()
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        covers, rows = rng.random((6, 150)) < 0.3, rng.random(150) < 0.9
        labels, heads = rng.integers(3, size=150), rng.integers(3, size=6)
        weights, least = rng.integers(1, 4, 150) * 1.0, rng.integers(25, size=3) * 1.0
        left, expected = rows, []
        for head, covered in zip(heads, covers, strict=True):
            expected.append(weights[left & covered & (labels == head)].sum() >= least[head])
            left = left & ~covered if expected[-1] else left
        classes = pack(labels == np.arange(3)[:, None])
        kept = supported_rules(pack(covers), heads, pack(rows), classes, weights, least)
        assert kept.tolist() == expected, seed
        outcomes.update(expected)
    assert outcomes == {False, True}
