"""Revising a whole list, to lower its cost: the training errors, plus a price for each condition.

Here a rule's p are the rows that it puts right, which the rules after it would get wrong, and its n
are those that it puts wrong.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from rulewright.heuristics import get
from rulewright.learners.covering import uncovered
from rulewright.learners.finding import Finder
from rulewright.learners.task import BinnedRule, Examples, Task, Theory
from rulewright.search.linking import Linked, link
from rulewright.search.lists import prune_list
from rulewright.search.rows import Rows

# Returns the rule to put in a rule's place, or None to leave the place empty.
Change = Callable[[BinnedRule, Examples], BinnedRule | None]


def training_cost(task: Task, theory: Theory, price: float = 0.0) -> float:
    cost, left = 0.0, task.rows
    for rule in theory.rules:
        cost += task.counts(left & rule.covers) @ task.stakes.costs[:, rule.head]
        cost += price * len(rule.body)
        left = left & ~rule.covers
    return float(cost + task.counts(left) @ task.stakes.costs[:, theory.default])


def with_best_heads(task: Task, theory: Theory) -> Theory:
    """Give each rule the class that costs least for the rows that it decides."""
    rules, left = [], task.rows
    for rule in theory.rules:
        costs = task.counts(left & rule.covers) @ task.stakes.costs
        best = int(costs.argmin())
        rules.append(rule._replace(head=best) if costs[best] < costs[rule.head] else rule)
        left = left & ~rule.covers
    return theory._replace(rules=rules)


def walk_back(task: Task, rules: list[BinnedRule], right: Rows, change: Change) -> list[BinnedRule]:
    """Offer each rule a change, from the last to the first. The default gets `right` right."""
    reaching = [task.rows]
    for rule in rules[:-1]:
        reaching.append(reaching[-1] & ~rule.covers)
    kept = []
    for rule in reversed(rules):
        own = task.classes[rule.head]
        contested = reaching.pop() & (own ^ right)
        changed = change(rule, task.weighed(rule.head, contested & own, contested & right))
        if changed:
            kept.append(changed)
            right = right ^ ((right ^ own) & changed.covers)
    return kept[::-1]


@dataclass(slots=True)
class Reviser:
    """Revises lists. With a `positive` class they are concepts: the default is all the others."""

    finder: Finder
    price: float
    positive: int | None = None

    def prune(self, theory: Theory) -> Theory:
        """Drop the conditions and rules that do not earn their price."""
        rules = self._prune(theory)
        settled = self._with_best_default(theory._replace(rules=rules))
        if settled.default == theory.default:
            return settled
        return settled._replace(rules=self._prune(settled))

    def regrow(self, theory: Theory) -> Theory:
        """Grow each rule afresh for the place that it has, and keep the better of the two."""
        task, accuracy = self.finder.task, _accuracy()
        finder = replace(self.finder, select=accuracy, prune=accuracy, charge=self.price)

        def better(rule: BinnedRule, examples: Examples) -> BinnedRule:
            rival = finder.find(examples)
            if rival is None:
                return rule
            return max(task.recount(rule, examples), rival, key=self._worth)

        return self.prune(self._walk(theory, better))

    def shorten(self, theory: Theory, room: int) -> Theory:
        """Drop the rules that are missed least until `room` are left, and let the rest adapt."""
        regrown_at = len(theory.rules)
        while len(theory.rules) > room:
            rules = self._walk(theory, self.finder.task.recount).rules
            weakest = sorted(range(len(rules)), key=lambda i: self._worth(rules[i]))
            # A long list loses several at a time, as one by one would take quadratic time.
            dropped = set(weakest[: 1 + (len(rules) - room) // 8])
            kept = [rule for i, rule in enumerate(rules) if i not in dropped]
            theory = self._with_best_default(theory._replace(rules=kept))
            if len(kept) <= max(room, 0.7 * regrown_at):
                theory, regrown_at = self.regrow(theory), len(kept)
        return theory

    def _worth(self, rule: BinnedRule) -> float:
        return round(rule.p - rule.n - self.price * len(rule.body), 6)

    def _walk(self, theory: Theory, change: Change) -> Theory:
        rules = walk_back(self.finder.task, theory.rules, self._right_by_default(theory), change)
        return theory._replace(rules=rules)

    def _right_by_default(self, theory: Theory) -> Rows:
        classes = self.finder.task.classes
        return classes[theory.default] if self.positive is None else ~classes[self.positive]

    def _with_best_default(self, theory: Theory) -> Theory:
        task = self.finder.task
        left = uncovered(task, theory.rules)
        if self.positive is not None or not left.any():
            return theory
        return theory._replace(default=task.best_head(left))

    def _prune(self, theory: Theory) -> list[BinnedRule]:
        task, rules = self.finder.task, theory.rules
        if not rules:
            return rules
        sizes = [len(rule.body) for rule in rules]
        bodies = np.empty((len(rules), max(sizes), 3), np.int32)
        for body, size, rule in zip(bodies, sizes, rules, strict=True):
            body[:size] = rule.body
        heads, new_sizes = [rule.head for rule in rules], np.array(sizes, np.int64)
        covers, counts = prune_list(
            task.bins.codes,
            task.stakes.weight_table,
            task.classes,
            task.rows,
            self._right_by_default(theory),
            bodies,
            new_sizes,
            np.array(heads, np.int64),
            (*_accuracy(), 0.0, 0.0, self.price),
        )
        return [
            BinnedRule(bodies[i, :size], heads[i], covers[i], p, n)
            for i, (size, (p, n)) in enumerate(zip(new_sizes.tolist(), counts.tolist(), strict=True))
            if size
        ]


def _accuracy() -> Linked:
    return link(get("accuracy"))
