"""One step of the search: count, rank the candidate tests, and add one to a body."""

import numpy as np
from numpy.typing import NDArray

from rulewright.search.candidates import (
    FIELDS,
    HIGH,
    LOW,
    SCORE,
    SIZE,
    TEST,
    WHERE,
    N,
    P,
    list_candidates,
    rank_categories,
)
from rulewright.search.compiler import helper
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
from rulewright.search.rows import Floats, Ints, Rows, list_both, weigh_both
from rulewright.search.scoring import Floor, Scorer, beats, is_refinement, rounding_slack, score
from rulewright.search.thresholds import best_cut

# The layout has a line for each column: a bit for each operator that it allows, its number of
# bins, and the shift that turns one of its codes into a bin.
OPERATORS, BINS, SHIFT = range(3)


@helper
def count_four(
    codes: Codes,
    layout: Ints,
    columns: NDArray[np.int64],
    rows: NDArray[np.uint32],
    weights: Floats,
    histograms: Floats,
) -> None:
    """Fill four histograms in one pass, so that no addition waits for the one before it."""
    for i in range(4):
        for code in range(layout[columns[i], BINS]):
            histograms[i, code] = 0.0
    a, b, c, d = columns[0], columns[1], columns[2], columns[3]
    # Unsigned indexes spare numba its check for negative ones.
    shift_a, shift_b = np.uint64(layout[a, SHIFT]), np.uint64(layout[b, SHIFT])
    shift_c, shift_d = np.uint64(layout[c, SHIFT]), np.uint64(layout[d, SHIFT])
    for i in range(len(rows)):
        row, weight = rows[i], weights[i]
        histograms[0, codes[a, row] >> shift_a] += weight
        histograms[1, codes[b, row] >> shift_b] += weight
        histograms[2, codes[c, row] >> shift_c] += weight
        histograms[3, codes[d, row] >> shift_d] += weight


@helper
def _open_columns(layout: Ints, body: Ints) -> tuple[NDArray[np.int64], int, int]:
    """List the columns that may still be tested, padded to a multiple of four."""
    columns = np.empty(len(layout) + 3, np.int64)
    size = most_bins = 0
    for column in range(len(layout)):
        is_open = layout[column, OPERATORS] != 0
        for line in range(len(body)):
            is_open &= body[line, COLUMN] != column or body[line, OPERATOR] != EQUALS
        if is_open:
            columns[size] = columns[size + 1] = columns[size + 2] = columns[size + 3] = column
            size += 1
            most_bins = max(most_bins, layout[column, BINS])
    return columns, size, most_bins


@helper
def rank_refinements(
    codes: Codes,
    layout: Ints,
    weights: Floats,
    body: Ints,
    positives: Rows,
    negatives: Rows,
    scorer: Scorer,
    floor: Floor,
    room: int,
    sample: int,
    width: int,
) -> Floats:
    """Return the `width` best candidates, best first, for a body that covers just these rows."""
    p0, n0 = weigh_both(positives, positives, weights), weigh_both(negatives, negatives, weights)
    p_rows, p_weights = list_both(positives, positives, weights, sample)
    n_rows, n_weights = list_both(negatives, negatives, weights, sample)
    columns, n_columns, most_bins = _open_columns(layout, body)
    ps, ns = np.empty((4, most_bins)), np.empty((4, most_bins))
    found, best = np.empty((3 * most_bins + 3, FIELDS)), np.empty((width, FIELDS))
    order = np.empty(most_bins, np.int64)
    monotone, charge, slack = scorer[3], scorer[6], rounding_slack(scorer, p0, n0)
    only_boundaries = monotone and width == 1 and floor[1] == 0
    kept = 0
    for i in range(n_columns):
        if i % 4 == 0:
            count_four(codes, layout, columns[i:], p_rows, p_weights, ps)
            count_four(codes, layout, columns[i:], n_rows, n_weights, ns)
        operators, bins = np.int64(layout[columns[i], OPERATORS]), layout[columns[i], BINS]
        these_ps, these_ns = ps[i % 4, :bins], ns[i % 4, :bins]
        for k in range(
            list_candidates(
                these_ps, these_ns, operators, p0, n0, charge, room, only_boundaries, order, found
            )
        ):
            p, n, at = found[k, P], found[k, N], kept
            if monotone and kept == width and best[at - 1, SIZE] == 1:  # noqa: SIM102
                if p <= best[at - 1, P] and n >= best[at - 1, N]:
                    continue
            if not is_refinement(p, n, p0, n0, floor):
                continue
            value = score(scorer, p, n, int(found[k, SIZE]) - 1, p0, n0)
            while at and beats(
                value, p, n, best[at - 1, SCORE], best[at - 1, P], best[at - 1, N], slack
            ):
                at -= 1
            if at < width:
                kept = min(kept + 1, width)
                found[k, WHERE], found[k, SCORE] = columns[i], value
                for field in range(FIELDS):
                    for place in range(kept - 1, at, -1):
                        best[place, field] = best[place - 1, field]
                    best[at, field] = found[k, field]
    return best[:kept]


@helper
def spell_test(
    codes: Codes,
    layout: Ints,
    weights: Floats,
    candidate: Floats,
    positives: Rows,
    negatives: Rows,
    scorer: Scorer,
    floor: Floor,
    sample: int,
) -> Ints:
    """Return a candidate's conditions: a set's members, or the best threshold near its bins."""
    column, operator = int(candidate[WHERE]), int(candidate[TEST])
    low, high, shift = int(candidate[LOW]), int(candidate[HIGH]), layout[column, SHIFT]
    test = np.empty((int(candidate[SIZE]), 3), np.int32)
    order = np.empty(layout[column, BINS], np.int64)
    order[0] = low
    p0, n0 = weigh_both(positives, positives, weights), weigh_both(negatives, negatives, weights)
    if operator == IN_SET:
        operator = EQUALS
        histograms = np.zeros((2, len(order)))
        for side in range(2):
            among = negatives if side else positives
            rows, row_weights = list_both(among, among, weights, sample)
            for i in range(len(rows)):
                histograms[side, codes[column, rows[i]]] += row_weights[i]
        rank_categories(histograms[0], histograms[1], p0, n0, scorer[6], order)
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
