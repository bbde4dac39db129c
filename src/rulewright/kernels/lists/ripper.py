"""RIPPER's stages for one class. On small tables, Python between them would double the time."""

from typing import NamedTuple

import numpy as np

from rulewright.kernels.compiling.jit import jit, kernel
from rulewright.kernels.core.bitset import and_into, andnot_into, copy_of
from rulewright.kernels.core.body import new_body
from rulewright.kernels.core.coverage import (
    count_covered,
    covered_rows,
    examples_among,
    with_totals,
)
from rulewright.kernels.core.histogram import Histograms, empty_histograms
from rulewright.kernels.core.records import (
    BinnedData,
    BinnedRule,
    Bitset,
    Body,
    CompiledHeuristic,
    Examples,
    Floats,
    MinCoverage,
    RuleList,
    Scorer,
    SearchConfig,
)
from rulewright.kernels.lists.mdl import (
    TALLY,
    MdlParams,
    Tallies,
    delete_by_mdl,
    rule_bits,
    surplus_bits,
)
from rulewright.kernels.lists.rule_list import from_rule_list, to_rule_list
from rulewright.kernels.rule.grow import hill_climb
from rulewright.kernels.rule.holdout import HoldoutPlan, split_examples
from rulewright.kernels.rule.prune import best_prefix, prefix_covering

_SURPLUS_BITS = 64  # How far the description length may rise above its least before covering ends.


class RipperProblem(NamedTuple):
    data: BinnedData
    rows: Bitset  # The positives and the negatives together.
    examples: Examples
    mdl: MdlParams


class RipperConfig(NamedTuple):
    search: SearchConfig  # Grows any rule, and prunes a new one.
    prune_variant: CompiledHeuristic  # Prunes a revision of an old rule, or its replacement.
    holdout: HoldoutPlan
    growing_coverage: MinCoverage  # On a growing set.
    min_coverage: float  # On all rows, under the user's `weights`.
    weights: Floats


class _Holdout(NamedTuple):
    rows: Bitset  # Those that reach the rule.
    growing: Examples
    pruning: Examples


@kernel
def ripper_pass(
    problem: RipperProblem,
    config: RipperConfig,
    rule_list: RuleList,
    first: int,
    end: int,
    seed: int,
) -> RuleList:
    """Optimise the rules at the places from `first` up to `end`, and fill those that are empty.

    Fewer than `end` rules come back if covering has stopped.
    """
    data, examples, left = problem.data, problem.examples, copy_of(problem.rows)
    rules = from_rule_list(rule_list, data.codes, left)
    cached, empty = empty_histograms(data.features, len(left)), new_body(0)
    tallies = np.empty(max(len(rules), end), TALLY)
    _tally(tallies, examples, rules, 0, left)
    for at in range(first):
        andnot_into(left, left, rules[at].covers)
    for at in range(first, end):
        reaching = examples_among(examples, left, examples.weights)
        growing, pruning = split_examples(config.holdout, reaching, seed + at)
        for later in range(at + 1, len(rules)):
            andnot_into(pruning.positives, pruning.positives, rules[later].covers)
            andnot_into(pruning.negatives, pruning.negatives, rules[later].covers)
        holdout = _Holdout(left, with_totals(growing, examples.P, examples.N), pruning)
        prune = config.prune_variant if at < len(rules) else config.search.prune
        new = _grow_and_prune(problem, config, holdout, prune, empty, cached)
        if at < len(rules):
            old = rules[at]
            revision = _grow_and_prune(problem, config, holdout, prune, old.body, cached)
            _keep_shortest(tallies, problem, rules, at, left, (old, revision, new))
        elif len(new.body) == 0:
            break
        else:
            rules.append(new)
            _tally(tallies, examples, rules, at, left)
            half_wrong = tallies[at]["n"] >= tallies[at]["p"]
            if half_wrong or surplus_bits(problem.mdl, tallies[: at + 1]) > _SURPLUS_BITS:
                rules.pop(at)
                break
        andnot_into(left, left, rules[at].covers)
    return to_rule_list(rules, rule_list.default)


@kernel
def delete_rules(problem: RipperProblem, rule_list: RuleList) -> RuleList:
    """Drop, last first, the rules that do not shorten the description."""
    rules = from_rule_list(rule_list, problem.data.codes, problem.rows)
    tallies = np.empty(len(rules), TALLY)
    _tally(tallies, problem.examples, rules, 0, problem.rows)
    _, deleted = delete_by_mdl(problem.mdl, tallies, len(rules) - 1, -1, -1)
    for at in range(len(rules) - 1, -1, -1):
        if deleted[at]:
            rules.pop(at)
    return to_rule_list(rules, rule_list.default)


@jit
def _grow_and_prune(
    problem: RipperProblem,
    config: RipperConfig,
    holdout: _Holdout,
    prune: CompiledHeuristic,
    start: Body,
    cached: Histograms,
) -> BinnedRule:
    data, examples = problem.data, problem.examples
    body = hill_climb(data, holdout.growing, config.search, config.growing_coverage, start, cached)
    p, n = count_covered(holdout.rows, holdout.pruning)
    if len(body) > 1 and p + n > 0:
        pruner = Scorer(prune, examples.P, examples.N, 0.0)
        body = best_prefix(data.codes, body, holdout.pruning, pruner)
    body = prefix_covering(data.codes, body, holdout.rows, config.weights, config.min_coverage)
    return BinnedRule(
        body, examples.head, covered_rows(data.codes, body, problem.rows), 0.0, 0.0, 0
    )


@jit
def _keep_shortest(
    tallies: Tallies,
    problem: RipperProblem,
    rules: list[BinnedRule],
    at: int,
    reaching: Bitset,
    variants: tuple[BinnedRule, BinnedRule, BinnedRule],
) -> None:
    """Keep the variant with the least description length, once later rules may be deleted."""
    best, least = rules[at], np.inf
    for variant in variants:
        if len(variant.body):
            rules[at] = variant
            _tally(tallies, problem.examples, rules, at, reaching)
            length, _ = delete_by_mdl(problem.mdl, tallies[: len(rules)], at + 1, len(rules), 1)
            length += rule_bits(problem.mdl, tallies[at]["n_conditions"])
            if length < least - 1e-6:
                best, least = variant, length
    rules[at] = best
    _tally(tallies, problem.examples, rules, at, reaching)


@jit
def _tally(
    tallies: Tallies, examples: Examples, rules: list[BinnedRule], first: int, reaching: Bitset
) -> None:
    """Tally the rules from `first` on, given the rows that reach it."""
    left, decided = copy_of(reaching), copy_of(reaching)
    for at in range(first, len(rules)):
        rule, tally = rules[at], tallies[at]
        and_into(decided, left, rule.covers)
        andnot_into(left, left, decided)
        tally["p"], tally["n"] = count_covered(decided, examples)
        tally["n_conditions"] = len(rule.body)
