"""Growing a rule from general to specific."""

import numpy as np

from rulewright.search.compiler import kernel
from rulewright.search.cover import Codes, covered_among, keep_passing
from rulewright.search.refine import extend, rank_refinements, spell_test
from rulewright.search.rows import Floats, Ints, Rows, weigh_both
from rulewright.search.scoring import (
    FLOOR,
    SCORER,
    Floor,
    Scorer,
    is_refinement,
    rounding_slack,
    score,
)

_START = f"u2[:, ::1], i4[:, ::1], f8[::1], i4[:, ::1], u8[::1], u8[::1], {SCORER}"


@kernel(f"i4[:, ::1]({_START}, {SCORER}, {FLOOR}, i8, i8)")
def climb(
    codes: Codes,
    layout: Ints,
    weights: Floats,
    body: Ints,
    positives: Rows,
    negatives: Rows,
    grower: Scorer,
    selector: Scorer,
    floor: Floor,
    max_conditions: int,
    sample: int,
) -> Ints:
    """Add the best test to `body` until it covers no negatives, and return the selector's pick.

    The shorter body wins a tie. With no selector, return every test in the order it was added.
    """
    positives = covered_among(codes, body, positives, positives)
    negatives = covered_among(codes, body, negatives, negatives)
    p, n = weigh_both(positives, positives, weights), weigh_both(negatives, negatives, weights)
    selects, monotone = selector[0] != 0, selector[3]
    p0, n0 = p, n
    best, best_value, slack = body, -np.inf, 0.0
    if selects:
        best_value, slack = score(selector, p, n, len(body), p, n), rounding_slack(selector, p, n)
    while p > 0 and n > 0 and len(body) < max_conditions:
        if monotone and score(selector, p, 0.0, len(body), p0, n0) < best_value - slack:
            break  # Not even a perfect refinement would be picked.
        room = max_conditions - len(body)
        ranked = rank_refinements(
            codes, layout, weights, body, positives, negatives, grower, floor, room, sample, 1
        )
        if len(ranked) == 0:
            break
        test = spell_test(
            codes, layout, weights, ranked[0], positives, negatives, grower, floor, sample
        )
        if len(test) == 0:
            break
        keep_passing(codes, test, 0, positives, positives)
        keep_passing(codes, test, 0, negatives, negatives)
        parent_p, parent_n = p, n
        p, n = weigh_both(positives, positives, weights), weigh_both(negatives, negatives, weights)
        if not is_refinement(p, n, parent_p, parent_n, floor):
            break  # The sample misled.
        body = extend(body, test, selects)
        value = score(selector, p, n, len(body), p0, n0) if selects else np.inf
        if not selects or value > best_value + slack:
            best, best_value = body, value
    return best


@kernel(f"List(i4[:, ::1])({_START}, {FLOOR}, i8, i8, i8)")
def refinements(
    codes: Codes,
    layout: Ints,
    weights: Floats,
    body: Ints,
    positives: Rows,
    negatives: Rows,
    grower: Scorer,
    floor: Floor,
    max_conditions: int,
    sample: int,
    width: int,
) -> list[Ints]:
    """Return the `width` best bodies that add one test to `body`, best first."""
    positives = covered_among(codes, body, positives, positives)
    negatives = covered_among(codes, body, negatives, negatives)
    room = max_conditions - len(body)
    ranked = rank_refinements(
        codes, layout, weights, body, positives, negatives, grower, floor, room, sample, width
    )
    bodies = []
    for i in range(len(ranked) if room > 0 else 0):
        test = spell_test(
            codes, layout, weights, ranked[i], positives, negatives, grower, floor, sample
        )
        if len(test):
            bodies.append(extend(body, test, True))
    return bodies
