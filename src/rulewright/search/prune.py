"""Pruning a rule: making its body shorter where the score does not fall."""

import numpy as np

from rulewright.search.compiler import helper, kernel
from rulewright.search.cover import (
    CODE,
    COLUMN,
    Codes,
    covered_among,
    keep_between,
    keep_passing,
)
from rulewright.search.rows import Floats, Ints, Rows, weigh_both
from rulewright.search.scoring import SCORER, Scorer, rounding_slack, score

_PRUNE = f"i4[:, ::1](u2[:, ::1], f8[::1], i4[:, ::1], u8[::1], u8[::1], {SCORER})"


@kernel(_PRUNE)
def best_prefix(
    codes: Codes, weights: Floats, body: Ints, positives: Rows, negatives: Rows, scorer: Scorer
) -> Ints:
    """Return the first tests of the body that score best, at least one. The shorter wins a tie."""
    covered = covered_among(codes, body[:0], positives, negatives)
    p0, n0 = weigh_both(covered, positives, weights), weigh_both(covered, negatives, weights)
    slack = rounding_slack(scorer, p0, n0)
    end = best_end = 0
    best = -np.inf
    while end < len(body):
        end = keep_passing(codes, body, end, covered, covered)
        p, n = weigh_both(covered, positives, weights), weigh_both(covered, negatives, weights)
        value = score(scorer, p, n, end, p0, n0)
        if best_end == 0 or value > best + slack:
            best, best_end = value, end
    return body[:best_end]


@helper
def _without(body: Ints, start: int, end: int) -> Ints:
    shorter = np.empty((len(body) - (end - start), 3), np.int32)
    for line in range(len(shorter)):
        for field in range(3):
            shorter[line, field] = body[line if line < start else line + end - start, field]
    return shorter


@kernel(_PRUNE)
def drop_conditions(
    codes: Codes, weights: Floats, body: Ints, positives: Rows, negatives: Rows, scorer: Scorer
) -> Ints:
    """Drop the test, or the member of a set, that is missed least, while the score does not fall.

    One test always stays.
    """
    return pruned(codes, weights, body, positives, negatives, scorer)


@helper
def pruned(
    codes: Codes, weights: Floats, body: Ints, positives: Rows, negatives: Rows, scorer: Scorer
) -> Ints:
    rows = covered_among(codes, body[:0], positives, negatives)
    p0, n0 = weigh_both(rows, positives, weights), weigh_both(rows, negatives, weights)
    slack = rounding_slack(scorer, p0, n0)
    covered, near, part = np.empty_like(rows), np.empty_like(rows), np.empty_like(rows)
    while len(body) > 1:
        # `near` holds the rows that fail just one test: only they can come in by one drop.
        for word in range(len(rows)):
            covered[word], near[word] = rows[word], 0
        start = 0
        while start < len(body):
            start = keep_passing(codes, body, start, rows, part)
            for word in range(len(rows)):
                near[word] = (near[word] & part[word]) | (covered[word] & ~part[word])
                covered[word] &= part[word]
        p, n = weigh_both(covered, positives, weights), weigh_both(covered, negatives, weights)
        near_p, near_n = weigh_both(near, positives, weights), weigh_both(near, negatives, weights)
        best = score(scorer, p, n, len(body), p0, n0)
        start = best_start = best_end = 0
        while start < len(body):
            end = keep_passing(codes, body, start, near, part)
            if end - start < len(body):
                more_p = near_p - weigh_both(part, positives, weights)
                more_n = near_n - weigh_both(part, negatives, weights)
                value = score(scorer, p + more_p, n + more_n, len(body) - end + start, p0, n0)
                if value >= best - slack:
                    best, best_start, best_end = max(best, value), start, end
            for line in range(start, end if end - start > 1 else start):
                code = np.int64(body[line, CODE])
                keep_between(codes[body[line, COLUMN]], code, code, covered, part)
                less_p = weigh_both(part, positives, weights)
                less_n = weigh_both(part, negatives, weights)
                value = score(scorer, p - less_p, n - less_n, len(body) - 1, p0, n0)
                if value >= best - slack and less_p < p:
                    best, best_start, best_end = max(best, value), line, line + 1
            start = end
        if best_end == 0:
            break
        body = _without(body, best_start, best_end)
    return body
