"""One step of the search: rank the candidate tests, and add one to a body."""

import numpy as np
from numpy.typing import NDArray

from rulewright.search.candidates import (
    FIELDS,
    HIGH,
    LOW,
    SCORE,
    SIZE,
    STEPS,
    TEST,
    WHERE,
    N,
    P,
    build_stairs,
    list_candidates,
    lower_stairs,
    rank_categories,
)
from rulewright.search.compiler import helper, inlined, lean
from rulewright.search.counting import BINS, OPERATORS, SHIFT, START, WHICH, Places
from rulewright.search.cover import (
    ABOVE,
    AT_MOST,
    CODE,
    COLUMN,
    EQUALS,
    IN_SET,
    NOT_MISSING,
    OPERATOR,
    Codes,
)
from rulewright.search.rows import Floats, Ints, Rows
from rulewright.search.scoring import Floor, Scorer, beats, is_refinement, rounding_slack, score
from rulewright.search.thresholds import best_cut

# Room to work in: the best candidates so far, those of one column, its categories, the stairs.
Scratch = tuple[Floats, Floats, NDArray[np.int64], Floats]


@helper
def make_scratch(layout: Ints, width: int) -> Scratch:
    most_bins = 0
    for column in range(len(layout)):
        most_bins = max(most_bins, layout[column, BINS])
    best, found = np.empty((width, FIELDS)), np.empty((3 * most_bins + 3, FIELDS))
    return best, found, np.empty(most_bins, np.int64), np.empty(STEPS + 1)


@inlined
def _is_settled(body: Ints, column: int) -> bool:
    settled = False
    for line in range(len(body)):
        settled |= (body[line, COLUMN] == column) & (body[line, OPERATOR] == EQUALS)
    return settled


@lean
def rank_refinements(
    layout: Ints,
    places: Places,
    n_places: int,
    histograms: Floats,
    body: Ints,
    parent: tuple[float, float, bool],
    scorer: Scorer,
    floor: Floor,
    room: int,
    scratch: Scratch,
) -> int:
    """Put the best candidates first in the scratch space, in order, and return how many they are.

    `parent` holds the body's p and n, and whether the histograms count them exactly.
    """
    p0, n0, _ = parent
    best, found, order, stairs = scratch
    charge, slack, width = scorer[6], rounding_slack(scorer, p0, n0), len(best)
    only_best = scorer[3] and width == 1
    edges, per_p = only_best and floor[1] == 0, build_stairs(stairs, p0, n0)
    kept = 0
    for place in range(n_places):
        column, start = int(np.int64(places[place, WHICH])), np.int64(places[place, START])
        if _is_settled(body, column):
            continue
        operators, end = int(np.int64(layout[column, OPERATORS])), start + layout[column, BINS]
        ps, ns = histograms[0][start:end], histograms[1][start:end]
        for k in range(
            list_candidates(
                ps, ns, operators, parent, charge, room, edges, stairs, per_p, order, found
            )
        ):
            p, n, at = found[k, P], found[k, N], kept
            if only_best and kept and best[0, SIZE] == 1 and p <= best[0, P] and n >= best[0, N]:
                continue
            if not is_refinement(p, n, p0, n0, floor):
                continue
            extra = int(found[k, SIZE]) - 1
            value = score(scorer, p, n, extra, p0, n0)
            if only_best and extra == 0:
                lower_stairs(stairs, per_p, p, n)
            while at and beats(
                value, p, n, best[at - 1, SCORE], best[at - 1, P], best[at - 1, N], slack
            ):
                at -= 1
            if at < width:
                kept = min(kept + 1, width)
                found[k, WHERE], found[k, SCORE] = place, value
                for field in range(FIELDS):
                    for later in range(kept - 1, at, -1):
                        best[later, field] = best[later - 1, field]
                    best[at, field] = found[k, field]
    return kept


@helper
def spell_test(
    codes: Codes,
    layout: Ints,
    places: Places,
    histograms: Floats,
    weights: Floats,
    candidate: Floats,
    positives: Rows,
    negatives: Rows,
    parent: tuple[float, float, bool],
    scorer: Scorer,
    floor: Floor,
    order: NDArray[np.int64],
) -> Ints:
    """Return a candidate's conditions: a set's members, or the best threshold near its bins."""
    place, operator = int(candidate[WHERE]), int(candidate[TEST])
    column, start = np.int64(places[place, WHICH]), np.int64(places[place, START])
    low, high, shift = int(candidate[LOW]), int(candidate[HIGH]), layout[column, SHIFT]
    test = np.empty((int(candidate[SIZE]), 3), np.int32)
    order[0] = low
    if operator == IN_SET:
        operator, end = EQUALS, start + layout[column, BINS]
        ps, ns = histograms[0][start:end], histograms[1][start:end]
        rank_categories(ps, ns, parent[0], parent[1], scorer[6], order)
    elif operator <= ABOVE:
        order[0] = (low + high - 1) // 2
        if shift:
            first, last = low << shift, ((high + 1) << shift) - 1
            order[0] = best_cut(
                codes[column], weights, operator, first, last, positives, negatives, scorer, floor
            )
            if order[0] == 0:
                return test[:0]
    for line in range(len(test)):
        test[line, COLUMN], test[line, OPERATOR], test[line, CODE] = column, operator, order[line]
    return test


@helper
def extend(body: Ints, test: Ints, merge: bool) -> Ints:
    """Return a body with the test at its end and, if `merge`, without what the test implies."""
    longer = np.empty((len(body) + len(test), 3), np.int32)
    size = 0
    for line in range(len(body) + len(test)):
        source, at = (body, line) if line < len(body) else (test, line - len(body))
        if merge and line < len(body) and body[line, COLUMN] == test[0, COLUMN]:
            old, new = body[line, OPERATOR], test[0, OPERATOR]
            if old == NOT_MISSING or new == EQUALS or (old == new and AT_MOST <= new <= ABOVE):
                continue
        for field in range(3):
            longer[size, field] = source[at, field]
        size += 1
    return longer[:size]
