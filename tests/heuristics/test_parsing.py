import random

import numpy as np
import pytest

from rulewright import RulewrightError
from rulewright.heuristics import NAMES, get
from rulewright.heuristics.heuristic import raw_values
from rulewright.heuristics.parsing import MAX_DEPTH, MAX_LENGTH
from tests.heuristics.formulas import ANY, random_formula

WORDS = """
p n P N p0 pr prior m c inf nan define True None log min if else and not in lambda lower_is_better
( ) ( ) , = == < + - * ** / // . ... 0 1 .5 1e308 1e-999 0x1 1j 1_0
"""
PIECES = [*NAMES, *WORDS.split(), *" \n\0\\'[{#@%;:^−∞π²ｐ٣\ud800"]


@pytest.mark.parametrize(
    ("formula", "value"),
    [
        ("(p+1)/(p+n+2)", 0.5),
        ("-p^2 + 2**-1", -15.5),
        ("p × 2 − n", 4),
        ("log(p) + ln(exp(1)) + log10(100) + sqrt(n) + abs(-1)", 8),
        ("max(1, p, 3) - min(n, 1)", 3),
        ("p if p > n or N <= P else -1", -1),
        ("p * (n >= 4)", 4),
        ("precision - prior", 0.125),
        ("wra-p", 4 / 6 - 0.4 - 4),
        ("p\n+ n", 8),
    ],
)
def test_arithmetic(formula, value):
    assert get(formula)(4, 4, 6, 10) == pytest.approx(value)


@pytest.mark.parametrize(
    "text",
    [
        "__import__('os').getcwd()",
        "p.real",
        "p[0]",
        "(lambda: p)()",
        "(p for p in n)",
        "(q := p)",
        "eval(p)",
        "np.log(p)",
        "log(p, base=2)",
        "log(*p)",
        "costs(**p)",
        "costs(*p)",
        "costs(1)(2)",
        "define(p, monotone=2)",
        "define(p, undefined=nan)",
        "p; n",
        "p # n",
        "p // n",
        "p << n",
        "p is n",
        "0 < p < n",
        "p, n",
        "2p",
        "p(n+1)",
        "p + True",
        "p + 1j",
        "p + 0x10",
        "p + ...",
        "p + 1e999",
        "p + 1/0",
        "p + 9**9**9",
        "p\0",
        "ｐ",
    ],
)
def test_anything_else_is_refused(text):
    with pytest.raises(RulewrightError):
        get(text)


def test_limits():
    assert get("p" + " " * (MAX_LENGTH - 1))(2, 1) == 2
    with pytest.raises(RulewrightError, match=f"limit is {MAX_LENGTH}"):
        get("p+" * 10**6 + "n")
    assert get("-" * (MAX_DEPTH - 2) + "p")(2, 1) == 2
    for deep in ("-" * 400 + "p", "(" * 240 + "p" + ")" * 240, "p" + "+p" * 200):
        with pytest.raises(RulewrightError, match="nest"):
            get(deep)


def mangled(rng):
    if rng.random() < 0.5:
        return rng.choice(["", " "]).join(rng.choices(PIECES, k=rng.randint(1, 7)))
    text = rng.choice(["{}", "costs({})", "define({}, undefined=1)", "generalized-m(m=2, c={})"])
    text = text.format(rng.choice([random_formula(rng, ANY, 2), "0.5", "P/(P+N)"]))
    at = rng.randrange(len(text) + 1)
    return text[:at] + rng.choice(PIECES) + text[at + rng.randrange(3) :]


def test_fuzzed_text_is_refused_or_gives_a_working_heuristic():
    rng, accepted = random.Random(0), 0
    for _ in range(4000):
        text = mangled(rng)
        try:
            h = get(text)
        except RulewrightError:
            continue
        accepted += 1
        assert not np.isnan(h([0, 3], [0, 4], 6, 10)).any(), text
        assert get(str(h)) == h, text
    assert accepted > 50


def test_the_source_for_the_compiler_computes_what_arrays_do():
    rng, compared = random.Random(1), 0
    counts = dict(zip("pnPN", np.array([3.0, 0.0, 6.0, 10.0]), strict=True))
    for _ in range(400):
        try:
            h = get(random_formula(rng, ANY))
        except RulewrightError:  # It holds a constant such as 1/0.
            continue
        with np.errstate(all="ignore"):
            value = eval(h.source, {"np": np, **counts})
        assert value == pytest.approx(raw_values(h, counts), nan_ok=True), h
        compared += 1
    assert compared > 300
