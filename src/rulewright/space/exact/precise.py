"""Evaluating a formula to 60 digits or more, for the few points that floats cannot settle."""

import decimal
import operator
from collections.abc import Callable, Mapping
from decimal import Decimal
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulewright.heuristics.tree import OPERATIONS, Node
from rulewright.runtime.errors import RulewrightError

WholeCounts = Mapping[str, NDArray[np.int64]]
Decimals = NDArray[np.object_]

_DIGITS = 70
_SPARE = 15  # The last digits, which rounding may have reached.
_WIDEST = 500


def precise_values(tree: Node, counts: WholeCounts) -> tuple[Decimals, Decimal]:
    """The values at the given points, and the relative gap within which two are equal."""
    work = _PreciseEvaluator(counts, _DIGITS)
    values = work.run(tree)
    if work.spread > _WIDEST:
        raise RulewrightError(
            f"A formula passes through numbers beyond 1e{_WIDEST} or 1e-{_WIDEST} on this grid, "
            "so its ties cannot be told. Use a smaller grid, or the formula's logarithm."
        )
    # A small term beside a large one needs the digits between them.
    if work.spread > _SPARE:
        work = _PreciseEvaluator(counts, _DIGITS + 2 * work.spread)
        values = work.run(tree)
    return np.broadcast_to(values, counts["p"].shape), work.noise


def precise_ranks(tree: Node, counts: WholeCounts) -> NDArray[np.int64]:
    values, noise = precise_values(tree, counts)
    listed = values.tolist()
    order = sorted(range(len(listed)), key=listed.__getitem__)
    low, high = values[order[:-1]], values[order[1:]]
    with _context(_DIGITS):
        rises = (low != high) & (high - low >= noise * np.abs(high))
    ranks = np.zeros(len(order), np.int64)
    ranks[order[1:]] = rises.cumsum()
    return ranks


def _context(digits: int) -> Any:
    """With no traps, 1/0 and 0/0 give infinity and NaN, as floats do."""
    context = decimal.Context(digits, Emin=decimal.MIN_EMIN, Emax=decimal.MAX_EMAX, traps=[])
    return decimal.localcontext(context)


class _PreciseEvaluator:
    def __init__(self, counts: WholeCounts, digits: int) -> None:
        self.counts = counts
        self.digits = digits
        self.noise = Decimal(f"1e{_SPARE - digits}")
        self.spread = 0  # The most digits that any value lay from the units.
        ln = cache(Decimal.ln)
        self.functions: dict[str, Callable[..., Any]] = {
            "+": self.add,
            "-": lambda a, b: self.add(a, b.copy_negate()),
            "*": operator.mul,
            "/": operator.truediv,
            "**": cache(lambda a, b: Decimal(1) if b == 0 or a == 1 else a**b),
            "<": lambda a, b: a < b and not self.equal(a, b),
            "<=": lambda a, b: a < b or self.equal(a, b),
            "==": self.equal,
            "negative": Decimal.copy_negate,
            "abs": Decimal.copy_abs,
            "min": lambda a, b: a if a.is_nan() or a < b else b,
            "max": lambda a, b: a if a.is_nan() or a > b else b,
            "ln": ln,
            "log": cache(lambda a: ln(a) / ln(Decimal(2))),
            "log10": cache(Decimal.log10),
            "exp": cache(Decimal.exp),
            "sqrt": cache(Decimal.sqrt),
        }

    def add(self, a: Decimal, b: Decimal) -> Decimal:
        total = a + b
        return Decimal(0) if abs(total) < self.noise * abs(a) else total

    def equal(self, a: Decimal, b: Decimal) -> bool:
        return a == b or self.add(a, b.copy_negate()) == 0

    def run(self, tree: Node) -> Any:
        with _context(self.digits), np.errstate(all="ignore"):
            return self.value(tree)

    def value(self, node: Node) -> Any:
        if node.op == "variable":
            distinct, which = np.unique(self.counts[node.text], return_inverse=True)
            return np.array([Decimal(count) for count in distinct.tolist()])[which]
        if node.op == "number":
            number = Decimal(node.text)
            self.spread = max(self.spread, abs(number.adjusted()), len(node.text))
            return np.array([number])
        args = [self.value(arg) for arg in node.args]
        if node.op == "parameter":
            return args[0]
        if node.op not in self.functions:
            return OPERATIONS[node.op].numpy(*args)
        values = np.frompyfunc(self.functions[node.op], len(args), 1)(*args)
        if node.op in ("<", "<=", "=="):
            return values.astype(bool)
        if node.op in ("*", "/", "**", "exp"):
            self.spread = max(self.spread, *{abs(x.adjusted()) for x in values if x}, 0)
        return values
