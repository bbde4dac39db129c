"""Small parts that the named learners share."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from rulewright.learners.checks import whole_number
from rulewright.learners.covering import Find
from rulewright.learners.preparing import operator_mask
from rulewright.learners.task import BinnedRule, Examples, Task
from rulewright.search.counting import OPERATORS
from rulewright.search.cover import ABOVE, EQUALS, NOT_MISSING
from rulewright.search.linking import Linked
from rulewright.search.prune import drop_conditions
from rulewright.search.rows import Ints


def with_operators(task: Task, operators: Iterable[str] = ("=", "<=", ">")) -> Task:
    """Allow only a learner's own tests, unless the user has chosen the operators."""
    if task.operators_given:
        return task
    layout = task.layout.copy()
    layout[:, OPERATORS] &= operator_mask(operators)
    return replace(task, layout=layout)


def rarest_to_commonest(task: Task) -> list[int]:
    """Order the classes for a list. The last gets no rules, so progress does not wait for it."""
    order = task.rarest_first()
    task.progress.expect(float(task.class_sizes()[order[:-1]].sum()))
    return order


def prefixes(body: Ints) -> list[Ints]:
    """The body after each of its tests, shortest first. A set's members stay together."""
    heads = [line[:2] for line in body.tolist()]
    return [
        body[:end]
        for end, head in enumerate(heads, 1)
        if head[1] != EQUALS or heads[end : end + 1] != [head]
    ]


def merged(body: Ints) -> Ints:
    """Drop the tests of a grown body that a later one implies, as x <= 3 implies x <= 5."""
    tests = [line[:2] for line in body.tolist()]
    if len({column for column, _ in tests}) == len(tests):
        return body

    def is_implied(at: int) -> bool:
        column, old = tests[at]
        later = [new for other, new in tests[at + 1 :] if other == column]
        if old == EQUALS or not later:
            return False
        return old == NOT_MISSING or EQUALS in later or (old <= ABOVE and old in later)

    return body[[not is_implied(at) for at in range(len(tests))]]


def pruned(task: Task, body: Ints, examples: Examples, heuristic: Linked) -> Ints:
    """Drop conditions, one at a time, while the heuristic does not fall on these examples."""
    _, positives, negatives, weights, P, N = examples
    scorer = (*heuristic, P, N, 0.0)
    return drop_conditions(task.bins.codes, weights, body, positives, negatives, scorer)


def log2_choices(total: float, chosen: float) -> float:
    """The bits that pick `chosen` things out of `total`."""
    rest = max(total - chosen, 0.0)
    return (math.lgamma(total + 1) - math.lgamma(chosen + 1) - math.lgamma(rest + 1)) / math.log(2)


def until_chance(task: Task, find: Find, patience: int | None) -> Find:
    """Give up on a class after `patience` rules in a row that chance could explain.

    Among many rows a search always finds a few that agree, so a test of one rule at a time never
    stops on noise. A rule is beyond chance if it says more about the labels than it takes to write.
    """
    if patience is None:
        return find
    limit, price = whole_number("patience", patience), task.bits_per_condition()
    streaks: Counter[int] = Counter()

    def patient(examples: Examples) -> BinnedRule | None:
        head, _, _, _, P, N = examples
        rule = find(examples) if streaks[head] < limit else None
        if rule:
            within = log2_choices(P, rule.p) + log2_choices(N, rule.n)
            surprise = log2_choices(P + N, rule.p + rule.n) - within
            streaks[head] = 0 if surprise > price * len(rule.body) else streaks[head] + 1
        return rule

    return patient
