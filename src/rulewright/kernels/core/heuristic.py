"""Compiling a heuristic, and scoring with it."""

import hashlib
import math
from collections.abc import Callable
from functools import cache, lru_cache, partial
from types import FunctionType
from typing import Any

import numba
import numpy as np

from rulewright.heuristics import get
from rulewright.heuristics.functions import outside_values
from rulewright.heuristics.heuristic import Heuristic, call_function
from rulewright.kernels.compiling.intrinsics import call
from rulewright.kernels.compiling.jit import Callback, cfunc, jit, kernel, run_compiler
from rulewright.kernels.core.records import CompiledHeuristic, Scorer
from rulewright.runtime.errors import notify

_SIGNATURE = "f8(f8, f8, f8, f8, f8, f8, f8, f8, f8)"
_TEMPLATE = """\
def score(p, n, P, N, p0, n0, length, k0, k1):
    {invert}
    {fold}
    h = {formula}
    h = {sign}(np.float64({undefined}) if np.isnan(h) else h)
    return {result}
"""
_INVERT = "p, n, p0, n0 = max(n0 - n, 0.0), max(p0 - p, 0.0), n0, p0"
# A symmetric heuristic also rewards rules for the other side, which another search looks for.
# Mirroring its values about the diagonal ranks them last.
_MIRRORED = "h if p >= n else 2 * {sign}middle - h"
_MIDDLE = "sides = p, n; p = n = (p + n) / 2; middle = {formula}; p, n = sides"
# Counts (p, n, P, N, p0, n0, length) at which a compiled function must agree with the Python one.
_TRIALS = (
    (30.0, 11.0, 60.0, 100.0, 45.0, 70.0, 2.0),
    (3.0, 0.0, 60.0, 100.0, 45.0, 70.0, 5.0),
    (170.0, 410.0, 300.0, 700.0, 300.0, 700.0, 1.0),
)

# By text and outside values: the code, which this keeps alive, and why it is slow if it is.
_functions: dict[tuple[str, Any], tuple[Any, str]] = {}


def compile_heuristic(spec: Any, inverted: bool = False) -> CompiledHeuristic:
    """Compile a name, formula, function or `Heuristic`, so that higher is better and never NaN.

    Inverted, it scores what a refinement excludes: h(n0 - n, p0 - p).
    """
    return (
        _from_text(spec, inverted) if isinstance(spec, str) else _from_object(get(spec), inverted)
    )


@lru_cache(maxsize=1024)
def _from_text(text: str, inverted: bool) -> CompiledHeuristic:
    return _from_object(get(text), inverted)


def _from_object(heuristic: Heuristic, inverted: bool) -> CompiledHeuristic:
    if heuristic.source is None:
        compiled = _compile_function(heuristic, inverted)
    else:
        compiled = _compile_formula(_score_text(heuristic, heuristic.source, inverted))
    k0, k1, *_ = *heuristic.constants, 0.0, 0.0
    # Candidates differ in length, so one that another beats in p and n may still be better.
    monotone = heuristic.monotone and not inverted and "length" not in heuristic.arguments
    return CompiledHeuristic(compiled.address, k0, k1, monotone)


def _score_text(heuristic: Heuristic, formula: str, inverted: bool) -> str:
    sign = "-" if heuristic.lower_is_better else ""
    return _TEMPLATE.format(
        invert=_INVERT if inverted else "",
        fold=_MIDDLE.format(formula=formula) if heuristic.symmetric else "",
        formula=formula,
        sign=sign,
        undefined=repr(heuristic.undefined).replace("inf", "np.inf").replace("nan", "-np.inf"),
        result=_MIRRORED.format(sign=sign) if heuristic.symmetric else "h",
    )


def _score_function(text: str, function: Callable[..., Any] | None = None) -> Any:
    names: dict[str, Any] = {"__name__": __name__, "np": np, "math": math, "function": function}
    # The text comes from a checked tree. Under this file's name, numba can cache it.
    exec(compile(text, __file__, "exec"), names)
    names["score"].__qualname__ = f"score_{hashlib.sha256(text.encode()).hexdigest()[:16]}"
    return names["score"]


@cache  # It also keeps the machine code alive.
def _compile_formula(text: str) -> Any:
    return cfunc(_score_function(text), _SIGNATURE)


def _compile_function(heuristic: Heuristic, inverted: bool) -> Any:
    """numba freezes what a function reads from outside, so each change compiles it anew."""
    keywords = [f"{name}={name}" for name in heuristic.arguments]
    keywords += [f"{name}={value!r}" for name, value in heuristic.parameters]
    text = _score_text(heuristic, f"function({', '.join(keywords)}) * 1.0", inverted)
    # The function is kept with its code, so no other takes its id.
    key = text, (id(heuristic.function), outside_values(heuristic.function))
    if key not in _functions:
        _functions.setdefault(key, run_compiler(partial(_compiled_or_called, heuristic, text)))
    compiled, obstacle = _functions[key]
    if obstacle:
        notify(
            f"The heuristic {heuristic} cannot be compiled ({obstacle}), so it runs as Python, "
            "which is slow. For speed, use only arithmetic, `if`, `math` and NumPy, or a formula."
        )
    return compiled


def _compiled_or_called(heuristic: Heuristic, text: str) -> tuple[Any, str]:
    def as_python(**counts: float) -> float:
        point = tuple(np.float64(counts[name]) for name in heuristic.arguments)
        return call_function(heuristic, point)

    plain = np.errstate(all="ignore")(_score_function(text, as_python))
    expected = [plain(*counts, 0.0, 0.0) for counts in _TRIALS]
    try:
        jitted = numba.njit(error_model="numpy")(_adopted(heuristic.function))
        compiled = numba.cfunc(_SIGNATURE, error_model="numpy")(_score_function(text, jitted))
    except Exception as error:  # Not all of numba's refusals are NumbaErrors.
        lines = [line for line in str(error).splitlines() if line and "Failed in" not in line]
        return Callback(plain, 9), lines[0].strip() if lines else type(error).__name__
    # A helper that numba compiled earlier may still hold old values.
    found = [compiled.ctypes(*counts, 0.0, 0.0) for counts in _TRIALS]
    if not np.allclose(found, expected, rtol=1e-9, atol=1e-12, equal_nan=True):
        return Callback(plain, 9), "compiled, it gives other values"
    return compiled, ""


def _adopted(function: Any) -> Any:
    """numba imports a function's module, which never ends if that import is what called the fit."""
    if not isinstance(function, FunctionType):
        return function
    copy = FunctionType(function.__code__, function.__globals__, closure=function.__closure__)
    copy.__defaults__, copy.__kwdefaults__ = function.__defaults__, function.__kwdefaults__
    copy.__module__ = __name__
    return copy


@jit(inline=True)
def score(scorer: Scorer, p: float, n: float, conditions: int, p0: float, n0: float) -> float:
    """Score a rule with so many conditions, whose parent covers p0 and n0."""
    return score_at_length(scorer, p, n + scorer.penalty * conditions, conditions, p0, n0)


@jit(inline=True)
def score_at_length(scorer: Scorer, p: float, n: float, length: int, p0: float, n0: float) -> float:
    """Score without the penalty. The empty rule has length 1, as a formula may divide by it."""
    h, P, N, _ = scorer
    return float(call(h.address, (p, n, P, N, p0, n0, float(max(length, 1)), h.k0, h.k1)))


@jit(allocates=False)
def rounding_slack(scorer: Scorer, p0: float, n0: float) -> float:
    """Return how far apart two scores may be and still tie, so that rounding breaks no tie."""
    scale = 0.0
    for n in (0.0, n0):
        size = abs(score(scorer, p0, n, 0, p0, n0))
        if math.isfinite(size):
            scale = max(scale, size)
    return 1e-13 * scale


@jit(inline=True)
def beats(
    value: float, p: float, n: float, other: float, other_p: float, other_n: float, slack: float
) -> bool:
    """Ties go to more positives, and then to fewer negatives."""
    if value > other + slack:
        return True
    return value >= other - slack and (p > other_p or (p == other_p and n < other_n))


@kernel
def score_of(scorer: Scorer, p: float, n: float, conditions: int, p0: float, n0: float) -> float:
    """`score`, for Python to call."""
    return score(scorer, p, n, conditions, p0, n0)


@kernel
def rank_key(
    scorer: Scorer, p: float, n: float, conditions: int, p0: float, n0: float
) -> tuple[float, float, float]:
    """Return a key that sorts rules as `beats` does, with the score rounded to 36 bits."""
    value = score(scorer, p, n, conditions, p0, n0)
    if abs(value) < 1e290:
        spread = value * 131073.0  # Veltkamp's split, with 2**17 + 1.
        value = spread - (spread - value)
    return value, p, -n
