"""Revising a decision list, in which a rule is judged by the rows whose fate it changes.

Its p are the rows that it puts right, which the rules after it would get wrong, and its n are
those that it puts wrong. Its worth is p - n, less the charge for each of its conditions.
"""

import numpy as np

from rulewright.search.compiler import helper
from rulewright.search.conquer import Rules
from rulewright.search.counting import Counts
from rulewright.search.cover import covered_among
from rulewright.search.problem import STOP, Problem, Search, find, weights_for
from rulewright.search.prune import pruned
from rulewright.search.rows import Floats, Rows, weigh_both

MEASURE, PRUNE, REGROW = range(3)


@helper
def walk_back(
    problem: Problem,
    search: Search,
    rules: Rules,
    default: int,
    positive: int,
    job: int,
    worths: Floats,
    last: Counts,
    signals: Floats,
) -> bool:
    """Note each rule's worth, from the last rule to the first. Return whether any changed.

    PRUNE drops the conditions and rules that are worth nothing; a dropped rule has an empty body.
    REGROW grows each rule afresh for the place that it has, and keeps the better of the two.
    With a `positive` class, and not -1, the default counts as right for all the other classes.
    """
    codes, _, rows, classes, _, _ = problem
    bodies, covers, heads = rules
    charge, words = search[3], len(rows)
    reach = np.empty((len(heads) + 4, words), np.uint64)
    right, helps, hurts = reach[-1], reach[-2], reach[-3]
    for word in range(words):
        reach[0, word] = rows[word]
        right[word] = classes[default, word] if positive < 0 else ~classes[positive, word]
    for i in range(len(heads)):
        covered = covers[i]
        for word in range(words):
            reach[i + 1, word] = reach[i, word] & ~covered[word]
    changed = False
    for i in range(len(heads) - 1, -1, -1):
        body, covered = bodies[i], covers[i]
        if len(body) == 0 or signals[STOP]:
            continue
        own, weights = classes[heads[i]], weights_for(problem, heads[i])
        for word in range(words):
            helps[word] = reach[i, word] & own[word] & ~right[word]
            hurts[word] = reach[i, word] & right[word] & ~own[word]
        if job == PRUNE:
            scorer = search[2] + (0.0, 0.0, charge)
            body = pruned(codes, weights, body, helps, hurts, scorer)
            if len(body) < len(bodies[i]):
                covered, changed = covered_among(codes, body, rows, rows), True
        p, n = weigh_both(covered, helps, weights), weigh_both(covered, hurts, weights)
        worths[i], slack = p - n - charge * len(body), 1e-12 * p
        if job == REGROW:
            rival, rival_covers, p, n = find(problem, search, heads[i], helps, hurts, last)
            worth = p - n - charge * len(rival)
            if len(rival) and worth > worths[i] + slack:
                body, covered, worths[i], changed = rival, rival_covers, worth, True
        if job == PRUNE and worths[i] <= slack:
            body, covered, changed = body[:0], np.zeros(words, np.uint64), True
        bodies[i], covers[i] = body, covered
        for word in range(words):
            right[word] ^= (right[word] ^ own[word]) & covered[word]
    return changed


@helper
def settle_heads(
    rows: Rows,
    classes: Rows,
    weights: Floats,
    costs: Floats,
    rules: Rules,
    default: int,
    fixed: bool,
) -> tuple[int, float]:
    """Unless heads are `fixed`, give each rule the class that costs least for the rows it decides.

    Return the default class, chosen likewise, and the cost of the list's errors.
    """
    _, covers, heads = rules
    sets, counts = np.empty((2, len(rows)), np.uint64), np.empty(len(classes))
    left, decided = sets[0], sets[1]
    for word in range(len(rows)):
        left[word] = rows[word]
    errors, head = 0.0, default
    for i in range(len(heads) + 1):
        covered, head = (covers[i], heads[i]) if i < len(heads) else (rows, default)
        for word in range(len(rows)):
            decided[word] = left[word] & covered[word]
            left[word] &= ~covered[word]
        for k in range(len(classes)):
            counts[k] = weigh_both(decided, classes[k], weights)
        least, first = np.inf, head
        for turn in range(1 if fixed else len(classes) + 1):
            rival, cost = turn - 1 if turn else first, 0.0
            for k in range(len(classes)):
                cost += counts[k] * costs[k, rival]
            if cost < least * (1 - 1e-12):
                least, head = cost, rival
        errors += least
        if i < len(heads):
            heads[i] = head
    return head, errors
