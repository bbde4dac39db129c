"""How kernels score a rule with a compiled heuristic, and compare two scores."""

import math

from rulewright.search.compiler import helper, inlined, kernel
from rulewright.search.instructions import call

# The compiled heuristic's address, its two constants and whether it is monotone; then P, N, and
# the charge: the negatives that each condition counts for. Higher scores are always better.
Scorer = tuple[int, float, float, bool, float, float, float]
SCORER = "Tuple((i8, f8, f8, b1, f8, f8, f8))"
NO_SCORER: Scorer = (0, 0.0, 0.0, False, 0.0, 0.0, 0.0)

# The least p; the least coverage, and the rows that one unit of p and of n stand for in it.
Floor = tuple[float, float, float, float]
FLOOR = "UniTuple(f8, 4)"
NO_FLOOR: Floor = (0.0, 0.0, 1.0, 1.0)


@inlined
def score(scorer: Scorer, p: float, n: float, conditions: int, p0: float, n0: float) -> float:
    address, k0, k1, _, P, N, charge = scorer
    return float(call(address, (p, n + charge * conditions, P, N, p0, n0, k0, k1)))


@helper
def rounding_slack(scorer: Scorer, p0: float, n0: float) -> float:
    """Return how far apart two scores may be and still tie, so that rounding breaks no tie."""
    scale = 0.0
    for n in (0.0, n0):
        size = abs(score(scorer, p0, n, 0, p0, n0))
        if math.isfinite(size):
            scale = max(scale, size)
    return 1e-13 * scale


@inlined
def beats(
    value: float, p: float, n: float, other: float, other_p: float, other_n: float, slack: float
) -> bool:
    """Ties go to more positives, and then to fewer negatives."""
    if value > other + slack:
        return True
    return value >= other - slack and (p > other_p or (p == other_p and n < other_n))


@inlined
def is_refinement(p: float, n: float, p0: float, n0: float, floor: Floor) -> bool:
    """A refinement raises its parent's precision, and still covers enough."""
    least_p, least_coverage, rows_per_p, rows_per_n = floor
    # The margins absorb the rounding of weights that were summed in different orders.
    return (
        (p * n0 > n * p0 * (1 + 1e-12))
        & (p >= least_p * (1 - 1e-12))
        & (p * rows_per_p + n * rows_per_n >= least_coverage * (1 - 1e-12))
    )


@kernel(f"UniTuple(f8, 3)({SCORER}, f8, f8, i8, f8, f8)")
def rank_key(
    scorer: Scorer, p: float, n: float, conditions: int, p0: float, n0: float
) -> tuple[float, float, float]:
    """Return a key that sorts rules as `beats` does, with the score rounded to 36 bits."""
    value = score(scorer, p, n, conditions, p0, n0)
    if abs(value) < 1e290:
        spread = value * 131073.0  # Veltkamp's split, with 2**17 + 1.
        value = spread - (spread - value)
    return value, p, -n
