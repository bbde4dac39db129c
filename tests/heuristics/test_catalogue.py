import math
import pickle

import numpy as np
import pytest

from rulewright import RulewrightError
from rulewright.heuristics import NAMES, define, get

# Worked out for a rule with p = 30 and n = 10, where P = 60 and N = 100.
VALUES = {
    "positives": 30,
    "negatives": -10,
    "accuracy": 20,
    "wra": 0.4,
    "costs": 0.437 * 30 - 0.563 * 10,
    "costs(c=0.25)": 0,
    "costs(a=2, b=5)": 10,
    "costs(d=4)": -10,
    "costs(N/(P+N))": 15,
    "relative-costs": 0.342 * 0.5 - 0.658 * 0.1,
    "precision": 0.75,
    "ripper": 0.5,
    "information": math.log2(4 / 3),
    "entropy": 0.75 * math.log2(4 / 3) + 0.5,
    "gini": 0.375,
    "foil": 30,
    "foil(0.75)": 0,
    "ripper-gain": 30 * math.log2(31 / 41 * 161 / 61),
    "laplace": 31 / 42,
    "m-estimate": (30 + 22.466 * 0.375) / 62.466,
    "m-estimate(m=8)": 33 / 48,
    "generalized-m(m=10, c=0.3)": 33 / 50,
    "generalized-m(a=3, b=7)": 33 / 50,
    "generalized-m(m=inf, c=0.3)": 18,
    "f-measure": 1.25 * 0.75 * 0.5 / (0.25 * 0.75 + 0.5),
    "gamberger-lavrac(g=5)": 2,
    "kloesgen": 0.25**0.4323 * 0.375,
    "correlation": 1 / math.sqrt(5),
    "chi-squared": 32,
    "boost": math.sqrt(30) - math.sqrt(10),
}


@pytest.mark.parametrize(("spec", "value"), VALUES.items())
def test_value(spec, value):
    assert get(spec)(30, 10, P=60, N=100) == pytest.approx(value)


def test_every_name_has_a_worked_value():
    assert {spec.partition("(")[0] for spec in VALUES} == set(NAMES)


@pytest.mark.parametrize("name", NAMES)
def test_arrays_agree_with_scalars_and_are_never_nan(name):
    h, (p, n) = get(name), np.mgrid[:4, :6]
    one_by_one = [[h(i, j, 3, 5) for j in range(6)] for i in range(4)]
    assert h(p, n, 3, 5) == pytest.approx(np.array(one_by_one))
    assert not np.isnan(one_by_one).any()


@pytest.mark.parametrize("spec", [*NAMES, "foil(0.3)", "kloesgen(2)"])
def test_a_heuristic_that_claims_to_be_monotone_is(spec):
    h, (p, n) = get(spec), np.mgrid[:31, :41]
    merit = h(p, n, 30, 40) * (-1 if h.lower_is_better else 1)
    above = (p > 0) & (p * 40 > n * 30)
    with np.errstate(invalid="ignore"):
        more_p, less_n = np.diff(merit, axis=0)[above[:-1]], -np.diff(merit, axis=1)[above[:, 1:]]
    assert not h.monotone or min(more_p.min(), less_n.min()) > -1e-12


@pytest.mark.parametrize("spec", [*VALUES, "define(n/p, lower_is_better=True, undefined=9)"])
def test_the_text_and_the_pickle_give_the_same_heuristic(spec):
    h = get(spec)
    assert get(str(h)) == h == pickle.loads(pickle.dumps(h))


def test_direction_and_undefined_value():
    assert {name for name in NAMES if get(name).lower_is_better} == {
        "information",
        "entropy",
        "gini",
    }
    assert [get(name)(0, 0) for name in ("precision", "ripper", "entropy")] == [0, -1, 1]
    assert get("p/n")(0, 0) == -math.inf
    assert define("n/p", lower_is_better=True)(0, 0) == math.inf


def test_foil_takes_its_base_line_from_the_parent():
    assert get("foil")(30, 10, p0=30, n0=30) == pytest.approx(30 * math.log2(1.5))


def test_a_function_is_called_on_each_point():
    def capped(n, p):
        return math.log(p) if p > n else 0.0

    assert get(capped)([1, 8], [3, 2]).tolist() == [0, math.log(8)]
    assert get(lambda p: math.log(p))(0, 1) == -math.inf


def test_a_name_is_parsed_once():
    assert get("m-estimate(m=22)") is get("m-estimate(m=22)")


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("laplce", "Did you mean 'laplace'"),
        ("m-estimat", "Did you mean 'm-estimate'"),
        ("costs(c=2)", "at most 1"),
        ("costs(p)", "cannot depend on p"),
        ("foil(0)", "above 0"),
        ("m-estimate(k=2)", r"Write m-estimate\(m\)"),
        ("m-estimate(m=1, m=2)", "twice|repeated"),
        ("P/N", "all rules alike"),
        ("", "empty"),
        (3, "a name, a formula or a Python function"),
        (lambda a, b: a, "Name its parameters"),
    ],
)
def test_a_bad_heuristic_is_refused(spec, message):
    with pytest.raises(RulewrightError, match=message):
        get(spec)


@pytest.mark.parametrize(
    ("counts", "message"),
    [((1, 2), "needs P and N"), ((-1, 2, 5, 5), "negative"), (([1, 2], [1, 2, 3], 5, 5), "shapes")],
)
def test_bad_counts_are_refused(counts, message):
    with pytest.raises(RulewrightError, match=message):
        get("wra")(*counts)
