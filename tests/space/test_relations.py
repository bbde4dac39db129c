import itertools
import random
import re
from collections import Counter
from fractions import Fraction

import numpy as np
import pytest

from rulewright import RulewrightError
from rulewright.heuristics import get
from rulewright.space import equivalence_classes, relation
from rulewright.space.exact.ranks import ranks
from rulewright.space.grids import grid, space_of
from rulewright.space.pairs import count_pairs, discordant_pair
from tests.heuristics.formulas import RATIONAL, random_formula


def exact_ranks(formula, P, N):
    code = compile(re.sub(r"[\d.]+", r"Fraction('\g<0>')", formula), "formula", "eval")
    sizes = {"Fraction": Fraction, "P": Fraction(P), "N": Fraction(N)}
    points = itertools.product(map(Fraction, range(P + 1)), map(Fraction, range(N + 1)))
    values = [eval(code, {"p": p, "n": n, **sizes}) for p, n in points]
    places = {value: at for at, value in enumerate(sorted(set(values)))}
    return [places[value] for value in values]


def test_ranks_equal_those_of_exact_fractions():
    rng, compared = random.Random(0), 0
    for _ in range(200):
        formula = random_formula(rng, RATIONAL)
        try:
            expected, h = exact_ranks(formula, 6, 10), get(formula)
        except (ZeroDivisionError, RulewrightError):
            continue
        assert ranks(h, grid(space_of(6, 10), None)).tolist() == expected, formula
        compared += 1
    assert compared > 100


@pytest.mark.parametrize("seed", range(20))
def test_sorting_counts_what_comparing_all_pairs_does(seed):
    rng = np.random.default_rng(seed)
    a, b = rng.integers(0, rng.integers(2, 30), (2, rng.integers(2, 70)))
    signs = [
        (np.sign(a[i] - a[j]), np.sign(b[i] - b[j]))
        for i, j in itertools.combinations(range(len(a)), 2)
    ]
    products = Counter(x * y for x, y in signs)
    tied_by_one = sum((x == 0) != (y == 0) for x, y in signs)
    assert count_pairs(a, b) == (len(signs), products[1], products[-1], tied_by_one)
    if products[-1]:
        i, j = discordant_pair(a, b)
        assert a[i] > a[j]
        assert b[i] < b[j]


@pytest.mark.parametrize(
    ("first", "second", "kind"),
    [
        ("precision", "2*pr - 1", "compatible"),
        ("precision", "log(p) - log(n)", "compatible"),
        ("precision", "sqrt(p)/sqrt(p+n)", "compatible"),
        ("laplace", "ln(n+1) - ln(p+1)", "antagonistic"),
        ("0.1*p - 0.3*n", "p - 3*n", "compatible"),
        ("accuracy", "p - n + 1e30", "compatible"),
        ("accuracy", "exp(20*(p-n))", "compatible"),
        ("positives", "p - 1e-30*n", "different"),
        ("precision", "m-estimate(m=1e-20)", "different"),
        ("wra", "m-estimate(m=1e20)", "different"),
    ],
)
def test_rounding_neither_makes_nor_breaks_a_tie(first, second, kind):
    assert relation(first, second, P=30, N=40).kind == kind


def test_a_python_function_keeps_its_ties():
    found = relation(lambda p, n: 2 * (p / (p + n)) - 1, lambda p, n: 1 - n / (p + n), P=30, N=40)
    assert (found.kind, found.exact) == ("compatible", False)


def test_a_large_grid():
    found = relation("precision", "ripper", P=400, N=500)
    assert (found.kind, found.points, found.undefined) == ("compatible", 401 * 501 - 1, 1)


def test_the_share_follows_each_heuristics_direction():
    shares = {relation(one, "laplace", P=20, N=30).share for one in ("precision", "information")}
    assert len(shares) == 1


def test_oppositely_always_speaks_of_the_values():
    assert relation("information", "precision", P=20, N=30).opposite > 0.95
    assert relation("information", "laplace", P=20, N=30).opposite > 0.9


@pytest.mark.parametrize(
    ("first", "second", "where"),
    [
        ("accuracy", "1/(1+exp(n-p))", "in floats"),
        ("accuracy", "1/(1+exp((n-p)/20))", "larger table"),
        ("wra", "p/p0 - n/n0", "another parent"),
        ("accuracy", "p - length*n", "another length"),
        ("accuracy", "wra", "changed P and N"),
        ("precision", "n/(p+n)", "rejects"),
        ("precision", "information", None),
        ("precision", "ripper", None),
        ("entropy", "gini", None),
        ("wra", "(p+n)/(P+N) * (pr - prior)", None),
    ],
)
def test_equivalent_heuristics_that_a_learner_tells_apart(first, second, where):
    found = relation(first, second, P=50, N=50)
    assert found.equivalent
    assert where in found.parting if where else found.parting is None


def test_a_point_on_the_border_of_a_region_is_placed_exactly():
    found = relation("p", "n", P=30, N=30, region="0.1*p + 0.2*p == 0.3*n")
    assert found.points == 31


def test_classes_are_computed():
    groups = [members for members in equivalence_classes() if len(members) > 1]
    assert groups == [["precision", "ripper", "information"], ["entropy", "gini"]]
    assert ["accuracy", "wra"] in equivalence_classes(P=20, N=20)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"P": 10**6}, "2,000 × 2,000"),
        ({"P": 0}, "above 0"),
        ({"P": 2.5}, "whole numbers"),
        ({"P": float("nan")}, "above 0"),
        ({"region": "p > P"}, "fewer than two"),
        ({"region": "p + n"}, "nothing is compared"),
    ],
)
def test_a_bad_grid_is_refused(settings, message):
    with pytest.raises(RulewrightError, match=message):
        relation("precision", "wra", **{"P": 60, "N": 100, **settings})
