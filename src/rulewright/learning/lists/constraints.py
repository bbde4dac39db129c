"""Keeping a list or a set within its constraints: sizes, support, directions and `stop`."""

from collections.abc import Iterable, Iterator
from itertools import compress

import numpy as np

from rulewright.kernels.core.bitset import class_counts, supported_rules, weighted_count
from rulewright.kernels.core.records import (
    NO_CLASS,
    BinnedRule,
    BitMatrix,
    Bitset,
    Floats,
    Indexes,
    RuleList,
)
from rulewright.learning.binning.subsample import subsample
from rulewright.learning.directions import with_falling_rates
from rulewright.learning.lists.passes import ListOptimizer, as_theory
from rulewright.learning.task import Task, Theory
from rulewright.rules.decisions.shares import set_order
from rulewright.tables.weights import are_counts

_LEAST_SUPPORT = 3  # One or two rows may be anything.
_ROWS_FOR_SUPPORT = 100  # A smaller table is a toy, whose every row matters.
_ENOUGH_SHARE = 0.05  # Rows that carry so much of the weight cannot be left wrong, however few.
_ROWS_TO_RANK_RULES = 20_000


def enforce(task: Task, theory: Theory) -> Theory:
    """Return the theory without the rules that break a constraint, in an order that keeps all.

    A rule that goes leaves its rows to those after it, so this repeats until none has to go.
    """
    if theory.stop is None:  # Decoding drops the rules that cover too few rows.
        return with_falling_rates(task, theory)
    stop = theory.stop
    while True:
        rules = [rule for rule, _ in count_rules(task, theory)]
        rules = list(compress(rules, stop.obeyed(rules, task.rows, theory.is_list)))
        kept = with_falling_rates(task, theory._replace(rules=rules))
        if len(kept.rules) == len(theory.rules) and all(
            stop.obeyed(kept.rules, task.rows, kept.is_list)
        ):
            return kept
        theory = kept


def unless_dearer(task: Task, theory: Theory) -> Theory:
    """One answer for all, if that costs less than a list, as it can where one class has rules."""
    if not (task.target.has_costs and theory.is_list) or theory.ranking is not None:
        return theory
    heads = [*(rule.head for rule in theory.rules), theory.default]
    decided = task.decided(rule.covers for rule in theory.rules)
    costs = np.array([task.counts(rows) for rows in decided]) @ task.costs.matrix
    if costs[range(len(heads)), heads].sum() <= costs.sum(axis=0).min() * (1 + 1e-9):
        return theory
    return theory._replace(rules=[], default=task.best_head(task.rows))


def count_rules(task: Task, theory: Theory) -> Iterator[tuple[BinnedRule, Floats]]:
    """Each rule that covers enough rows, with their classes. A points table keeps every band."""
    left = task.rows
    for rule in theory.rules:
        rows = rule.covers & left
        counts = task.counts(rows)
        coverage = sum(counts.tolist())
        if theory.scale or (coverage > 0 and coverage >= task.min_coverage * (1 - 1e-12)):
            yield rule, counts
            left = left ^ rows if theory.is_list else left


def in_decision_order(task: Task, theory: Theory) -> list[BinnedRule]:
    """The rules that the model keeps, in the order in which it tries them."""
    counted = list(count_rules(task, theory))
    rules = [rule for rule, _ in counted]
    if not theory.is_set or not rules:
        return rules
    heads, counts = [rule.head for rule in rules], [counts for _, counts in counted]
    order = set_order(heads, counts, task.counts(task.rows), task.relative_class_weights())
    return [rules[at] for at in order]


def fits(task: Task, rules: RuleList) -> bool:
    return len(rules.conditions) <= task.max_total_conditions and len(rules.heads) <= task.max_rules


def shortened(task: Task, rules: RuleList, positive: int = NO_CLASS) -> RuleList:
    """Drop the rules that gain least for their size, until the task's sizes are kept."""
    if fits(task, rules):
        return rules
    optimizer = ListOptimizer(subsample(task, _ROWS_TO_RANK_RULES), positive)
    while not fits(task, rules):
        order = np.argsort(optimizer.score(rules).gains / np.diff(rules.offsets), kind="stable")
        # A long list loses several at a time, as one by one would take quadratic time.
        is_long = len(rules.conditions) >= 3 * task.max_total_conditions
        rules = rules.take(np.argsort(order) >= 1 + len(order) // (3 if is_long else 8))
    if positive != NO_CLASS:
        return rules
    kept = as_theory(ListOptimizer(task).score(rules)).rules
    return rules._replace(default=task.best_head(task.uncovered(kept)))


def within_size(task: Task, theory: Theory, positive: int = NO_CLASS) -> Theory:
    """For a search that knows no cap on the whole model."""
    if sum(len(rule.body) for rule in theory.rules) <= task.max_total_conditions:
        return theory
    optimizer, ordered = ListOptimizer(task, positive), in_decision_order(task, theory)
    rules = shortened(task, RuleList.of(ordered, theory.default), positive)
    if not len(rules.heads):  # No rule fits whole, so the start of one may do better than none.
        starts = (rule._replace(body=rule.body[: task.max_total_conditions]) for rule in ordered)
        lists = [RuleList.of([rule], theory.default) for rule in starts if len(rule.body)]
        lists.insert(0, RuleList.of([], task.best_head(task.rows)))
        rules = min(lists, key=lambda one: ListOptimizer(task).score(one).errors)
    found = as_theory(optimizer.score(rules))
    return theory._replace(rules=found.rules, default=found.default)


class Support:
    """The least rows of its class that a rule of the default learner must rest on."""

    def __init__(self, task: Task) -> None:
        self._rows, self._classes = task.rows, task.classes
        self._weights = task.weights
        if not are_counts(task.weights):
            shares = task.weights / task.total
            self._weights = np.maximum(1.0, _LEAST_SUPPORT * shares / _ENOUGH_SHARE)
        sizes = class_counts(task.rows, task.classes, self._weights).tolist()
        least = min(_LEAST_SUPPORT, task.min_coverage or _LEAST_SUPPORT)
        is_toy = sum(sizes) < _ROWS_FOR_SUPPORT
        self._least = np.array([0 if is_toy or size < least else least for size in sizes], float)

    def is_enough(self, rows: Bitset, head: int) -> bool:
        return bool(weighted_count(rows & self._classes[head], self._weights) >= self._least[head])

    def in_list(self, heads: Indexes, covers: BitMatrix) -> list[bool]:
        """For each rule, whether it decides enough rows once the earlier that don't are gone."""
        kept = supported_rules(covers, heads, self._rows, self._classes, self._weights, self._least)
        return list(kept.tolist())

    def of(self, rules: Iterable[BinnedRule]) -> list[BinnedRule]:
        """The rules of a list that have it."""
        if not (rules := list(rules)):
            return rules
        heads = np.array([rule.head for rule in rules], np.int64)
        return list(compress(rules, self.in_list(heads, np.array([rule.covers for rule in rules]))))
