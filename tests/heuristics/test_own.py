"""Heuristics that users define, and optimistic estimates."""

import types

import numpy as np
import polars as pl
import pytest

import rulewright as rw
from rulewright.heuristics import NAMES, criterion, define, get, optimistic_estimate
from rulewright.kernels.core.heuristic import compile_heuristic, rank_key
from rulewright.kernels.core.records import Scorer

X = pl.DataFrame(np.random.default_rng(0).random((300, 3)), schema=["a", "b", "c"])
y = (X["a"] + X["b"]).to_numpy() + np.random.default_rng(1).normal(0, 0.3, 300) > 1.2
M, WEIGHTS, SETTINGS = 1.0, np.ones(1), types.ModuleType("settings")


def compiled(spec, p, n):
    return rank_key(Scorer(compile_heuristic(spec), 60.0, 100.0, 0.0), p, n, 1, 60.0, 100.0)[0]


def learned(spec):
    return rw.RuleClassifier(spec, class_order="rarest", simplify=False).fit(X, y).model_.rules


def test_named_parameters_reach_every_use():
    h = define("a*p - b*n - z", a=2, b=0.5, z=-3, name="my-costs", optimistic=True)
    assert h(10, 4) == compiled(h, 10, 4) == 21
    assert get(str(h)) == h
    assert get('define(p - z*n, z=1/4, name="quarter")')(3, 4) == 2
    assert rw.space.relation(h, "costs(a=4, b=1)", P=6, N=9).first == "my-costs(a=2, b=0.5, z=-3)"
    assert define(lambda p, n, z: p - z * n, z=3)(10, 2) == 4


def test_a_formula_is_placed_among_the_classes(cli):
    out = cli(
        "heuristics", "list", "define(p/(p+z*n), z=3, name=mine)", "p*p - n", "-P", 6, "-N", 9
    ).out
    assert "it is equivalent to precision, ripper, information" in out.split("mine(z=3) is in")[1]
    assert "like none of the catalogue" in out.split("mine(z=3) is in")[1]


@pytest.mark.parametrize(
    ("formula", "keywords", "message"),
    [
        ("p - n", {"z": 1}, "does not use the parameter z"),
        ("p - n", {"lower_is_beter": True}, "Did you mean 'lower_is_better'"),
        ("p - pr", {"pr": 1}, "already has a meaning"),
        ("p - z*n", {"z": float("nan")}, "finite number"),
        ("p - n", {"name": "<b>"}, "Cannot name"),
        (lambda p, n: p - n, {"z": 1}, "no parameter z"),
    ],
)
def test_a_bad_definition_is_refused(formula, keywords, message):
    with pytest.raises(rw.RulewrightError, match=message):
        define(formula, **keywords)


def test_the_length_is_never_ignored():
    h = get("p - n - 2*length")
    assert h(10, 1, length=3) == 3
    with pytest.raises(rw.RulewrightError, match="needs length"):
        h(10, 1)
    assert get(lambda p, length=4: p - length)(10, 0, length=1) == 6


def test_a_function_is_compiled_with_todays_outside_values(monkeypatch, recwarn):
    closed = SETTINGS.extra = 0.0

    def h(p, n):
        return p * WEIGHTS[0] - M * n + closed + SETTINGS.extra

    assert compiled(h, 10, 2) == 8
    assert compile_heuristic(h).address == compile_heuristic(h).address
    monkeypatch.setitem(globals(), "M", 3.0)
    assert compiled(h, 10, 2) == 4
    closed = 100.0
    assert compiled(h, 10, 2) == 104
    WEIGHTS[0] = 2
    assert compiled(h, 10, 2) == 114
    SETTINGS.extra = 1.0
    assert compiled(h, 10, 2) == 115
    assert not recwarn


def test_a_function_that_numba_refuses_runs_as_python():
    options = {"m": 2}

    def h(p, n):
        return (p + options["m"] / 2) / (p + n + options["m"])

    models = []
    for options["m"] in (2, 200):
        with pytest.warns(rw.RulewrightWarning, match="runs as Python"):
            models.append(learned(h))
        assert models[-1] == learned(f"generalized-m({options['m']}, 0.5)")
    assert models[0] != models[1]


@pytest.mark.filterwarnings("ignore::rulewright.RulewrightWarning")
def test_an_error_in_such_a_function_ends_the_fit():
    known = {3: 1.0, 30: 2.0, 170: 3.0}
    with pytest.raises(KeyError):
        learned(lambda p: known[p])
    assert learned("laplace")


def test_a_criterion_compiles_as_a_formula_does():
    stop = criterion("significance or min-coverage(9) or min-positives(4)")
    rules = [(0, 0), (3, 0), (7, 0), (9, 0), (30, 50), (30, 5)]
    assert [compiled(stop.indicator, *rule) for rule in rules] == [1, 1, 1, 0, 1, 0]


@pytest.mark.parametrize(
    "spec",
    [
        *NAMES,
        "foil(0.9)",
        "kloesgen(0)",
        "kloesgen(1)",
        "m-estimate(0)",
        "m-estimate(inf)",
        "gamberger-lavrac(0)",
        define("p - z*n", z=2, optimistic="p"),
        define(lambda p, n: n - p, lower_is_better=True, optimistic=True),
    ],
    ids=str,
)
def test_the_optimistic_estimate_is_the_best_that_a_refinement_reaches(spec):
    h, counts = get(spec), (*np.mgrid[:10, :15], 12, 20)
    sign = -1 if h.lower_is_better else 1
    values = sign * h(*counts, p0=9, n0=14)
    best = np.maximum.accumulate(np.maximum.accumulate(values, axis=0), axis=1)
    assert sign * optimistic_estimate(h)(*counts, p0=9, n0=14) == pytest.approx(best)


def test_no_bound_is_claimed_where_none_is_known():
    for spec in ("kloesgen(3)", "p*n", define("chi_squared", monotone=True), lambda p, n: p - n):
        assert optimistic_estimate(spec) is None
    assert compiled(optimistic_estimate("chi-squared"), 0, 100) == pytest.approx(160)
