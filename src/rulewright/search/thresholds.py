"""Finding a threshold among single codes, which are finer than the bins that are counted."""

import numpy as np

from rulewright.search.compiler import helper
from rulewright.search.cover import AT_MOST, TOP_CODE, Codes, keep_between
from rulewright.search.rows import Floats, Rows, list_both, weigh_both
from rulewright.search.scoring import Floor, Scorer, beats, is_refinement, rounding_slack, score


@helper
def best_cut(
    column: Codes,
    weights: Floats,
    operator: int,
    first: int,
    last: int,
    positives: Rows,
    negatives: Rows,
    scorer: Scorer,
    floor: Floor,
) -> int:
    """Return the best code to cut at between `first` and `last`, or 0 if none refines the rule.

    A cut lies midway between the rows on its two sides.
    """
    # Slot 0 holds the rows beyond the window that pass in any case. The others run inwards.
    span = last - first + 1
    histograms = np.zeros((2, span + 1))
    passing = np.empty(len(positives), np.uint64)
    low, high = (1, first - 1) if operator == AT_MOST else (last + 1, TOP_CODE)
    for side in range(2):
        among = negatives if side else positives
        if low <= high:
            keep_between(column, low, high, among, passing)
            histograms[side, 0] = weigh_both(passing, passing, weights)
        keep_between(column, first, last, among, passing)
        rows, row_weights = list_both(passing, passing, weights, len(column))
        for i in range(len(rows)):
            code = int(np.int64(column[rows[i]]))
            slot = code - first + 1 if operator == AT_MOST else last - code + 1
            histograms[side, slot] += row_weights[i]
    p0, n0 = weigh_both(positives, positives, weights), weigh_both(negatives, negatives, weights)
    slack = rounding_slack(scorer, p0, n0)
    p, n = histograms[0, 0], histograms[1, 0]
    cut = previous = 0
    best, best_p, best_n = -np.inf, 0.0, 0.0
    for slot in range(1, span + 1):
        if histograms[0, slot] + histograms[1, slot] > 0:
            dominated = scorer[3] and p <= best_p and n >= best_n
            if not dominated and is_refinement(p, n, p0, n0, floor):
                value = score(scorer, p, n, 0, p0, n0)
                if beats(value, p, n, best, best_p, best_n, slack):
                    best, best_p, best_n = value, p, n
                    middle = (previous + slot - 1) // 2
                    cut = first + middle - 1 if operator == AT_MOST else last - middle
            p += histograms[0, slot]
            n += histograms[1, slot]
            previous = slot
    return cut
