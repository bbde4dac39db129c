"""Separate and conquer, as `training/covering.py` does it, but without leaving compiled code.

On a small table, going back to Python for each rule would take longer than finding the rule.
"""

import math
from typing import NamedTuple

import numpy as np

from rulewright.kernels.compiling.jit import jit
from rulewright.kernels.core.bitset import and_into, andnot_into, copy_of, weighted_count_and
from rulewright.kernels.core.body import new_body
from rulewright.kernels.core.coverage import make_examples, with_totals
from rulewright.kernels.core.histogram import Histograms
from rulewright.kernels.core.records import (
    DONE,
    STOP,
    BinnedRule,
    Examples,
    Flags,
    FloatMatrix,
    Floats,
    Indexes,
    ListProblem,
    MinCoverage,
    SearchConfig,
)
from rulewright.kernels.rule.grow import find_rule

_NO_RULE = -1.0  # The score of a class that has no acceptable rule.


class CoveringPlan(NamedTuple):
    heads: Indexes  # The classes that get rules.
    best_first: bool  # Take the best rule of any of them at each step, or else one class by one.
    min_bits: float  # The evidence that a rule needs for each of its conditions.
    max_rules: int


@jit(allocates=True, inline=True)
def weights_for(row_weights: FloatMatrix, head: int) -> Floats:
    """Pick a head's weights from `CostWeights.row_weights`."""
    weights: Floats = row_weights[head if len(row_weights) > 1 else 0]
    return weights


@jit(allocates=False)
def is_acceptable(rule: BinnedRule, P: float, N: float, min_bits: float) -> bool:
    """A rule must be right more often than not, and have its evidence for each condition.

    That is the bits saved by coding the covered labels with its precision, and not the prior.
    """
    p, n = rule.p, rule.n
    if len(rule.body) == 0 or p * (1 - 1e-12) <= n:
        return False
    scale = (P + N) / (p + n)
    bits = p * math.log2(p * scale / P) + (n * math.log2(n * scale / N) if n else 0.0)
    return bits >= min_bits * len(rule.body)


@jit(allocates=False)
def score_across_classes(rule: BinnedRule) -> float:
    """An m-estimate with one prior for all classes, so that their rules can be compared."""
    return (rule.p + 8) / (rule.p + rule.n + 16 + len(rule.body) / 2)


@jit
def find_rule_in(
    problem: ListProblem, config: SearchConfig, examples: Examples, cached: Histograms
) -> BinnedRule:
    """Find a rule from nothing, with the problem's totals and its least coverage for the head."""
    head, rows, costs = examples.head, problem.rows, problem.costs
    if config.original_totals:
        P = weighted_count_and(rows, problem.classes[head], examples.weights)
        examples = with_totals(examples, P, weighted_count_and(rows, rows, examples.weights) - P)
    least = MinCoverage(0.0, problem.min_coverage, costs.rows_per_p[head], costs.rows_per_n[head])
    return find_rule(problem.data, rows, examples, config, least, new_body(0), cached)


@jit
def add_rules(
    rules: list[BinnedRule],
    problem: ListProblem,
    config: SearchConfig,
    plan: CoveringPlan,
    cached: Histograms,
) -> None:
    """Append rules for the rows that `rules` leave.

    A class keeps its candidate until that would win and rows have gone from under it.
    """
    left, positives, negatives = copy_of(problem.rows), copy_of(problem.rows), copy_of(problem.rows)
    for at in range(len(rules)):
        andnot_into(left, left, rules[at].covers)
    n_heads = len(plan.heads)
    candidates, scores, stale = [], np.empty(n_heads), np.empty(n_heads, np.bool_)
    for k in range(n_heads):
        candidates.append(BinnedRule(new_body(0), plan.heads[k], left, 0.0, 0.0, 0))
        scores[k], stale[k] = np.inf, True
    turn = 0
    while len(rules) < plan.max_rules and turn < n_heads and not problem.signals[STOP]:
        if plan.best_first:
            turn = _best_candidate(scores, stale)
        head = plan.heads[turn]
        if stale[turn]:
            and_into(positives, left, problem.classes[head])
            andnot_into(negatives, left, positives)
            weights = weights_for(problem.costs.row_weights, head)
            examples = make_examples(head, positives, negatives, weights)
            candidates[turn] = rule = find_rule_in(problem, config, examples, cached)
            acceptable = is_acceptable(rule, examples.P, examples.N, plan.min_bits)
            scores[turn], stale[turn] = (
                score_across_classes(rule) if acceptable else _NO_RULE,
                False,
            )
        elif scores[turn] == _NO_RULE:
            turn = n_heads if plan.best_first else turn + 1
        else:
            rule, taken = candidates[turn], positives
            rules.append(rule)
            problem.signals[DONE] += rule.p
            and_into(taken, left, rule.covers)
            andnot_into(left, left, taken)
            for k in range(n_heads):
                stale[k] |= scores[k] == _NO_RULE
            # Word by word, as a rule among a thousand classes takes rows from few of them.
            for word in range(len(taken)):
                for k in range(n_heads if taken[word] else 0):
                    if not stale[k]:
                        stale[k] = candidates[k].covers[word] & taken[word] != 0


@jit(allocates=False)
def _best_candidate(scores: Floats, stale: Flags) -> int:
    """Of equal candidates, one that is stale comes first, as it may turn out better."""
    best = 0
    for k in range(len(scores)):
        if scores[k] > scores[best] or (scores[k] == scores[best] and stale[k] > stale[best]):
            best = k
    return best
