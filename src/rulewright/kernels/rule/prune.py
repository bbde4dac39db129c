"""Pruning a rule: making its body shorter where the score does not fall."""

import numpy as np

from rulewright.kernels.compiling.jit import jit, kernel
from rulewright.kernels.core.bitset import and_into, copy_into, copy_of, or_into, weighted_count_and
from rulewright.kernels.core.body import CODE, COLUMN, copy_conditions, end_of_test, with_test
from rulewright.kernels.core.coverage import add_by_code, count_covered, keep_passing
from rulewright.kernels.core.heuristic import rounding_slack, score
from rulewright.kernels.core.records import Bitset, Body, Codes, Examples, Floats, Scorer


@kernel
def best_prefix(codes: Codes, body: Body, examples: Examples, scorer: Scorer) -> Body:
    """Return the first tests of the body that score best, at least one. The shorter wins a tie."""
    covered = copy_of(examples.positives)
    or_into(covered, covered, examples.negatives)
    p0, n0 = count_covered(covered, examples)
    slack = rounding_slack(scorer, p0, n0)
    end = best_end = 0
    best = -np.inf
    while end < len(body):
        end = keep_passing(covered, covered, codes, body, end)
        p, n = count_covered(covered, examples)
        value = score(scorer, p, n, end, p0, n0)
        if best_end == 0 or value > best + slack:
            best, best_end = value, end
    return body[:best_end]


@kernel
def prefix_covering(codes: Codes, body: Body, rows: Bitset, weights: Floats, least: float) -> Body:
    """Return the most first tests of a body that still cover rows of this weight.

    A growing set can only estimate a rule's coverage of the whole.
    """
    if least == 0:
        return body
    covered, end = copy_of(rows), 0
    while end < len(body):
        after = keep_passing(covered, covered, codes, body, end)
        if weighted_count_and(covered, covered, weights) < least * (1 - 1e-12):
            break
        end = after
    return body[:end]


@kernel
def drop_conditions(codes: Codes, body: Body, examples: Examples, scorer: Scorer) -> Body:
    """Drop the test, or the members of a set, missed least, while the score does not fall.

    One test always stays.
    """
    if len(body) < 2:
        return body
    n_tests = start = 0
    while start < len(body):
        start, n_tests = end_of_test(body, start), n_tests + 1
    # The examples that pass each test, and four sets to work in.
    passing = np.empty((n_tests + 4, len(examples.positives)), np.uint64)
    rows, covered, near, part = passing[-1], passing[-2], passing[-3], passing[-4]
    or_into(rows, examples.positives, examples.negatives)
    start = 0
    for test in range(n_tests):
        start = keep_passing(passing[test], rows, codes, body, start)
    p0, n0 = count_covered(rows, examples)
    slack = rounding_slack(scorer, p0, n0)
    while len(body) > 1:
        # The near rows fail just one test: only they can come in by one drop.
        for word in range(len(rows)):
            covered[word], near[word] = rows[word], 0
        for test in range(n_tests):
            for word in range(len(rows)):
                passes = passing[test, word]
                near[word] = (near[word] & passes) | (covered[word] & ~passes)
                covered[word] &= passes
        p, n = count_covered(covered, examples)
        best, best_test = score(scorer, p, n, len(body), p0, n0), -1
        rest, best_start, best_end, end = body[:0], 0, 0, 0
        for test in range(n_tests):
            start, end = end, end_of_test(body, end)
            if n_tests > 1:
                for word in range(len(rows)):
                    part[word] = near[word] & ~passing[test, word]
                more_p, more_n = count_covered(part, examples)
                value = score(scorer, p + more_p, n + more_n, len(body) - end + start, p0, n0)
                if value >= best - slack:
                    best, best_test, rest = max(best, value), test, body[:0]
                    best_start, best_end = start, end
            if end - start > 1:
                members, value = _fewer_members(
                    codes, body[start:end], len(body), covered, examples, scorer, p0, n0
                )
                if len(members) < end - start and value >= best - slack:
                    best, best_test, rest = max(best, value), test, members
                    best_start, best_end = start, end
        if best_test < 0:
            break
        body = with_test(with_test(body[:best_start], rest), body[best_end:])
        if len(rest):
            keep_passing(passing[best_test], rows, codes, rest, 0)
        else:
            n_tests -= 1
            for test in range(best_test, n_tests):
                copy_into(passing[test], passing[test + 1])
    return body


@jit
def _fewer_members(
    codes: Codes,
    members: Body,
    size: int,
    covered: Bitset,
    examples: Examples,
    scorer: Scorer,
    p0: float,
    n0: float,
) -> tuple[Body, float]:
    """Go through a set from its last member, and drop each that the score does not miss.

    Its rule has `size` conditions. Return the members that stay, and the rule's score with them.
    """
    column, part, top = codes[members[0, COLUMN]], copy_of(covered), 0
    for at in range(len(members)):
        top = max(top, members[at, CODE])
    ps, ns = np.zeros(top + 1), np.zeros(top + 1)
    and_into(part, covered, examples.positives)
    add_by_code(ps, part, column, examples.weights)
    and_into(part, covered, examples.negatives)
    add_by_code(ns, part, column, examples.weights)
    p, n = count_covered(covered, examples)
    best, slack = score(scorer, p, n, size, p0, n0), rounding_slack(scorer, p0, n0)
    kept, first = with_test(members, members[:0]), len(members)
    for at in range(len(members) - 1, -1, -1):
        fewer_p, fewer_n = p - ps[members[at, CODE]], max(n - ns[members[at, CODE]], 0.0)
        value = score(scorer, fewer_p, fewer_n, size - 1, p0, n0)
        if value >= best - slack and fewer_p > 1e-12 * p0:
            best, p, n, size = value, fewer_p, fewer_n, size - 1
        else:
            first -= 1
            copy_conditions(kept, first, members[at : at + 1])
    return kept[first:], best
