"""Separate and conquer, and the ways in which it serves several classes."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from rulewright.learners.task import BinnedRule, Examples, Task, Theory
from rulewright.search.rows import Rows

# Returns the next rule for these examples, or None when there is no rule worth having.
Find = Callable[[Examples], BinnedRule | None]
# Ranks the rules of different classes. Higher is better.
Merit = Callable[[BinnedRule, Examples], tuple[float, ...]]


def separate_and_conquer(
    task: Task, find: Find, head: int, rows: Rows, room: int, keep_negatives: bool = False
) -> tuple[list[BinnedRule], Rows]:
    """Learn up to `room` rules for one class, and return them with the rows that are left."""
    rules: list[BinnedRule] = []
    while len(rules) < room:
        examples = task.examples(head, rows)
        rule = find(examples) if examples.P else None
        if rule is None:
            break
        rules.append(rule)
        rows = rows & ~(rule.covers & examples.positives if keep_negatives else rule.covers)
        task.progress.advance(rule.p)
    return rules, rows


def class_by_class(task: Task, find: Find, order: list[int], room: int) -> Theory:
    """An ordered list: each class against those after it. The last is the default."""
    rules: list[BinnedRule] = []
    rows = task.rows
    for head in order[:-1]:
        found, rows = separate_and_conquer(task, find, head, rows, room - len(rules))
        rules += found
    return Theory("list", rules, task.best_head(rows))


def concept(task: Task, find: Find, positive: int, room: int) -> Theory:
    """Rules for one class. What they leave belongs to the other, or the commonest other."""
    rules, _ = separate_and_conquer(task, find, positive, task.rows, room)
    others = task.rows & ~task.classes[positive]
    return Theory("list", rules, task.best_head(others))


def unordered(task: Task, find: Find, heads: Iterable[int], room: int) -> Theory:
    """A set: each class against all the others, so that each rule can be read alone."""
    rules: list[BinnedRule] = []
    for head in heads:
        rules += separate_and_conquer(task, find, head, task.rows, room, keep_negatives=True)[0]
    return Theory("set", rules, task.best_head(uncovered(task, rules)))


class _Offer(NamedTuple):
    merit: tuple[float, ...]
    rule: BinnedRule | None
    stale: bool = False


def best_of_any_class(task: Task, find: Find, merit: Merit, room: int) -> Theory:
    """An ordered list that takes, at each step, the best rule that any class offers.

    A class keeps its offer from step to step. Only when the offer would win and rows have gone
    from under it is it searched again, which spares most of the searches where classes are many.
    """

    def offer(head: int) -> _Offer:
        examples = task.examples(head, rows)
        rule = find(examples) if examples.P and examples.N else None
        return _Offer(merit(rule, examples) if rule else (), rule)

    rules: list[BinnedRule] = []
    rows = task.rows
    offers = {head: offer(head) for head in task.rarest_first()}
    while len(rules) < room:
        head = max(offers, key=lambda k: (offers[k].merit, offers[k].stale))
        _, rule, stale = offers[head]
        if stale:
            offers[head] = offer(head)
        elif rule is None:
            break
        else:
            rules.append(rule)
            taken, rows = rows & rule.covers, rows & ~rule.covers
            task.progress.advance(rule.p)
            for k, other in offers.items():
                if other.rule is None or (other.rule.covers & taken).any():
                    offers[k] = other._replace(stale=True)
    return Theory("list", rules, task.best_head(rows))


def uncovered(task: Task, rules: Iterable[BinnedRule]) -> Rows:
    rows = task.rows
    for rule in rules:
        rows = rows & ~rule.covers
    return rows
