"""The covering loop as a textbook has it, and its stopping criteria."""

import math
from collections import Counter
from collections.abc import Callable, Iterable
from typing import NamedTuple

from rulewright.kernels.core.records import BinnedRule, Bitset, Examples
from rulewright.learning.growing.rule_search import SortKey
from rulewright.learning.task import Task, Theory
from rulewright.runtime.checks import whole_number

# Returns the next rule for these examples, or None when there is no acceptable one.
FindRule = Callable[[Examples], BinnedRule | None]
# Ranks the rules of different classes.
ScoreRule = Callable[[BinnedRule, Examples], SortKey]


def separate_and_conquer(
    task: Task,
    find: FindRule,
    head: int,
    rows: Bitset,
    max_rules: int,
    keep_negatives: bool = False,
) -> tuple[list[BinnedRule], Bitset]:
    """Learn rules for one class, and return them with the rows that are left."""
    rules: list[BinnedRule] = []
    while len(rules) < max_rules:
        examples = task.examples(head, rows)
        rule = find(examples) if examples.P else None
        if rule is None:
            break
        rules.append(rule)
        rows = rows & ~(rule.covers & examples.positives if keep_negatives else rule.covers)
        task.progress.advance(rule.p)
    return rules, rows


def class_by_class(task: Task, find: FindRule, heads: Iterable[int], max_rules: int) -> Theory:
    """An ordered list: each class in turn, against all rows that are left."""
    rules: list[BinnedRule] = []
    rows = task.rows
    for head in heads:
        found, rows = separate_and_conquer(task, find, head, rows, max_rules - len(rules))
        rules += found
    return Theory("list", rules, task.best_head(rows))


def concept(task: Task, find: FindRule, positive: int, max_rules: int) -> Theory:
    """Rules for one class. What they leave belongs to the other, or the commonest other."""
    rules, _ = separate_and_conquer(task, find, positive, task.rows, max_rules)
    others = task.rows & ~task.classes[positive]
    return Theory("list", rules, task.best_head(others))


def unordered(task: Task, find: FindRule, heads: Iterable[int], max_rules: int) -> Theory:
    """A set: each class against all the others, so that each rule can be read alone."""
    rules: list[BinnedRule] = []
    for head in heads:
        found, _ = separate_and_conquer(task, find, head, task.rows, max_rules, keep_negatives=True)
        rules += found
    return Theory("set", rules, task.best_head(task.uncovered(rules)))


class _ClassCandidate(NamedTuple):
    score: SortKey
    rule: BinnedRule | None
    stale: bool = False


def best_first(
    task: Task,
    find: FindRule,
    heads: Iterable[int],
    max_rules: int,
    score: ScoreRule,
    lazy: bool = True,
) -> Theory:
    """An ordered list that takes, at each step, the best rule of any class.

    If `lazy`, a class keeps its candidate from step to step. Only when that would win and rows have
    gone from under it is it searched again. That spares most of the searches where classes are
    many, and misses the rules that have become better meanwhile.
    """

    def candidate_for(head: int) -> _ClassCandidate:
        examples = task.examples(head, rows)
        rule = find(examples) if examples.P and examples.N else None
        return _ClassCandidate(score(rule, examples) if rule else (), rule)

    rules: list[BinnedRule] = []
    rows = task.rows
    candidates = {head: candidate_for(head) for head in heads}
    while len(rules) < max_rules:
        head = max(candidates, key=lambda k: (candidates[k].score, candidates[k].stale))
        _, rule, stale = candidates[head]
        if stale:
            candidates[head] = candidate_for(head)
        elif rule is None:
            break
        else:
            rules.append(rule)
            taken, rows = rows & rule.covers, rows & ~rule.covers
            task.progress.advance(rule.p)
            for k, other in candidates.items():
                if not lazy and len(rules) < max_rules:
                    candidates[k] = candidate_for(k)
                elif not other.stale and (other.rule is None or (other.rule.covers & taken).any()):
                    candidates[k] = other._replace(stale=True)
    return Theory("list", rules, task.best_head(rows))


def log2_choices(total: float, chosen: float) -> float:
    """The bits that pick `chosen` things out of `total`."""
    rest = max(total - chosen, 0.0)
    return (math.lgamma(total + 1) - math.lgamma(chosen + 1) - math.lgamma(rest + 1)) / math.log(2)


def with_patience(
    task: Task, find: FindRule, patience: int | None, only_taken: bool = False
) -> FindRule:
    """Give up on a class after `patience` rules in a row that chance could explain.

    Among many rows a search always finds a few that agree, so a test of one rule at a time never
    stops on noise. A rule is beyond chance if it says more about the labels than it takes to write.
    With `only_taken`, a rule does not count while it has positives left, as it lost to another.
    """
    if patience is None:
        return find
    limit, bits = whole_number("patience", patience), task.bits_per_condition(every_cut=True)
    streaks: Counter[int] = Counter()
    last: dict[int, tuple[Bitset, int]] = {}  # A class's last rule, and its streak before that.

    def find_patiently(examples: Examples) -> BinnedRule | None:
        head, P, N = examples.head, examples.P, examples.N
        if only_taken and head in last and (last[head][0] & examples.positives).any():
            streaks[head] = last[head][1]
        rule = find(examples) if streaks[head] < limit else None
        if rule:
            last[head] = rule.covers, streaks[head]
            within = log2_choices(P, rule.p) + log2_choices(N, rule.n)
            surprise = log2_choices(P + N, rule.p + rule.n) - within
            streaks[head] = 0 if surprise > bits * len(rule.body) else streaks[head] + 1
        return rule

    return find_patiently
