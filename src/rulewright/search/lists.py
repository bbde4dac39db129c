"""The way in to the compiled work on whole lists."""

import numpy as np
from numpy.typing import NDArray

from rulewright.search.compiler import kernel
from rulewright.search.conquer import conquer
from rulewright.search.counting import no_counts, place_columns
from rulewright.search.cover import covered_among
from rulewright.search.problem import PROBLEM, SEARCH, Problem, Search
from rulewright.search.revise import MEASURE, PRUNE, REGROW, settle_heads, walk_back
from rulewright.search.rows import Floats, Ints, Rows

CLASS_BY_CLASS, BEST_FIRST = range(REGROW + 1, REGROW + 3)
MOST_PASSES = 4

# All the bodies, end to end; a line (head, size) for each rule; and the default class.
Packed = tuple[Ints, NDArray[np.int64], int]
_PACKED = "Tuple((i4[:, ::1], i8[:, ::1], i8))"


# One kernel does every job, as each of several would compile its own copy of the search.
@kernel(
    f"Tuple(({_PACKED}, f8, f8[::1], u8[:, ::1]))"
    f"({PROBLEM}, f8[::1], f8[:, ::1], {SEARCH}, {_PACKED}, i8, i8, i8[::1], f8, i8, f8[::1])"
)
def work_on_list(
    problem: Problem,
    weights: Floats,
    costs: Floats,
    search: Search,
    packed: Packed,
    positive: int,
    job: int,
    order: NDArray[np.int64],
    bits_a_condition: float,
    room: int,
    signals: Floats,
) -> tuple[Packed, float, Floats, Rows]:
    """Do a job of `conquer` or `walk_back`. Pruning follows regrowing, until nothing changes.

    Return the list, the cost of its errors, each rule's worth, and the rows that each covers.
    """
    codes, layout, rows, classes, _, _ = problem
    lines, shapes, default = packed
    bodies, covers, heads = [], [], []
    start = 0
    for i in range(len(shapes)):
        bodies.append(lines[start : start + shapes[i, 1]])
        covers.append(covered_among(codes, bodies[i], rows, rows))
        heads.append(shapes[i, 0])
        start += shapes[i, 1]
    rules, fixed = (bodies, covers, heads), positive >= 0 or job == MEASURE
    last = no_counts(place_columns(layout)[2] if job >= REGROW else 0, len(rows))
    if job > REGROW:
        best_first = job == BEST_FIRST
        conquer(problem, search, order, best_first, bits_a_condition, room, rules, last, signals)
    worths, errors = np.zeros(len(heads)), 0.0
    for _ in range(MOST_PASSES + (job == REGROW)):
        changed = job <= REGROW and walk_back(
            problem, search, rules, default, positive, job, worths, last, signals
        )
        before = default
        default, errors = settle_heads(rows, classes, weights, costs, rules, default, fixed)
        if job > REGROW or not (changed or default != before):
            break
        job = PRUNE

    n_rules = n_lines = 0
    for body in bodies:
        n_rules, n_lines = n_rules + (len(body) > 0), n_lines + len(body)
    lines, shapes = np.empty((n_lines, 3), np.int32), np.empty((n_rules, 2), np.int64)
    covered = np.empty((n_rules, len(rows)), np.uint64)
    n_rules = n_lines = 0
    for i in range(len(bodies)):
        body, cover = bodies[i], covers[i]
        if len(body):
            shapes[n_rules, 0], shapes[n_rules, 1], worths[n_rules] = heads[i], len(body), worths[i]
            for line in range(len(body)):
                for field in range(3):
                    lines[n_lines + line, field] = body[line, field]
            for word in range(len(rows)):
                covered[n_rules, word] = cover[word]
            n_rules, n_lines = n_rules + 1, n_lines + len(body)
    return (lines, shapes, default), errors, worths[:n_rules], covered
