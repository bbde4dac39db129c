"""Pruning a whole decision list, in which a rule is judged by the rows whose fate it changes."""

import numpy as np
from numpy.typing import NDArray

from rulewright.search.compiler import kernel
from rulewright.search.cover import Codes, covered_among
from rulewright.search.prune import pruned
from rulewright.search.rows import Floats, Ints, Rows, weigh_both
from rulewright.search.scoring import SCORER, Scorer

MOST_PASSES = 4


@kernel(
    "Tuple((u8[:, ::1], f8[:, ::1]))(u2[:, ::1], f8[:, ::1], u8[:, ::1], u8[::1], u8[::1], "
    f"i4[:, :, ::1], i8[::1], i8[::1], {SCORER})"
)
def prune_list(
    codes: Codes,
    weight_table: Floats,
    classes: Rows,
    rows: Rows,
    right_by_default: Rows,
    bodies: Ints,
    sizes: NDArray[np.int64],
    heads: NDArray[np.int64],
    scorer: Scorer,
) -> tuple[Rows, Floats]:
    """From the last rule to the first, drop the conditions and rules that do not earn their charge.

    A rule's p are the rows that it puts right, and its n those that it puts wrong. Rule i is the
    first `sizes[i]` lines of `bodies[i]`; both change in place, and a dropped rule has size 0.
    Return the rows that each rule covers, and its p and n.
    """
    covers, counts = np.empty((len(heads), len(rows)), np.uint64), np.zeros((len(heads), 2))
    reach, right = np.empty_like(covers), np.empty_like(rows)
    helps, hurts = np.empty_like(rows), np.empty_like(rows)
    changed, passes = True, 0
    while changed and passes < MOST_PASSES:
        for i in range(len(heads)):
            if passes == 0:
                covered = covered_among(codes, bodies[i][: sizes[i]], rows, rows)
                for word in range(len(rows)):
                    covers[i, word] = covered[word]
            for word in range(len(rows)):
                reach[i, word] = reach[i - 1, word] & ~covers[i - 1, word] if i else rows[word]
        for word in range(len(rows)):
            right[word] = right_by_default[word]
        changed, passes = False, passes + 1
        for i in range(len(heads) - 1, -1, -1):
            if sizes[i] == 0:
                continue
            own, weights = classes[heads[i]], weight_table[heads[i] % len(weight_table)]
            for word in range(len(rows)):
                helps[word] = reach[i, word] & own[word] & ~right[word]
                hurts[word] = reach[i, word] & right[word] & ~own[word]
            body = pruned(codes, weights, bodies[i][: sizes[i]], helps, hurts, scorer)
            covered = covered_among(codes, body, rows, rows) if len(body) < sizes[i] else covers[i]
            p, n = weigh_both(covered, helps, weights), weigh_both(covered, hurts, weights)
            size = len(body) if p * (1 - 1e-12) > n + scorer[6] * len(body) else 0
            changed |= size < sizes[i]
            sizes[i], counts[i, 0], counts[i, 1] = size, p, n
            for line in range(size):
                for field in range(3):
                    bodies[i, line, field] = body[line, field]
            for word in range(len(rows)):
                covers[i, word] = covered[word] if size else np.uint64(0)
                right[word] ^= (right[word] ^ own[word]) & covers[i, word]
    return covers, counts
