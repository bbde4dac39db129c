"""Evolutionary search: a genetic algorithm whose individuals are rules."""

import numpy as np

from rulewright.kernels.core.body import CODE
from rulewright.kernels.core.records import NO_LIMIT, BinnedRule, Examples
from rulewright.kernels.rule.conjunctions import SCORE, UNUSED, Members
from rulewright.learning.growing.rule_search import RuleSearch
from rulewright.learning.growing.whole_rules import WholeRules

_POPULATION, _ELITE = 200, 4
_GENERATIONS, _PATIENCE = 100, 15
_LONGEST = 10  # Where the user sets no limit.
_TOURNAMENT = 3
_STEP = 3  # The most places that a threshold moves at once.


class EvolutionarySearch(RuleSearch):
    """A rule has a place for each condition. Parents win tournaments and are crossed uniformly."""

    def best(self, examples: Examples) -> BinnedRule | None:
        rules = WholeRules(self, examples)
        if not len(rules.table):
            return None
        limit = self.config.max_conditions
        population = _first_generation(
            rules, min(_LONGEST if limit == NO_LIMIT else limit, len(rules.table))
        )
        best, waited = (False, -np.inf), 0
        for _ in range(_GENERATIONS):
            scored = rules.score(population)
            order = scored.order()
            population = population[order]
            leader = bool(scored.eligible[order[0]]), scored.figures.item(order[0], SCORE)
            best, waited = (leader, 0) if leader > best else (best, waited + 1)
            if waited == _PATIENCE:
                break
            population = np.vstack([population[:_ELITE], _offspring(rules, population)])
        fittest = [rules.simplified(members) for members in population[:_ELITE]]
        return rules.best_of([members for members in fittest if len(members)])


def _first_generation(rules: WholeRules, places: int) -> Members:
    """Each rule has a few conditions that some positive passes, so that it covers one."""
    rng, population = rules.rng, np.full((_POPULATION, places), UNUSED, np.int64)
    for members, passed in zip(
        population, rules.table.passed_by(rules.seeds(_POPULATION)), strict=True
    ):
        if len(options := np.flatnonzero(passed)):
            size = rng.integers(1, min(places, 4) + 1)
            members[rng.permutation(places)[:size]] = options[rng.integers(len(options), size=size)]
    return _without_repeats(population)


def _offspring(rules: WholeRules, ranked: Members) -> Members:
    """Each child then gets a new condition, loses one, or has one moved to a neighbouring code."""
    rng, conditions, size = rules.rng, rules.table.conditions, _POPULATION - _ELITE
    mothers, fathers = ranked[rng.integers(len(ranked), size=(_TOURNAMENT, 2, size)).min(axis=0)]
    children = np.where(rng.random(mothers.shape) < 0.5, mothers, fathers)
    changes, rows = rng.integers(3, size=size), np.arange(size)
    # A new condition may go anywhere. The other changes need a place that is in use.
    is_used = (children != UNUSED) & (changes > 0)[:, None]
    places = (rng.random(children.shape) + is_used).argmax(axis=1)
    old = children[rows, places]
    moved = np.clip(old + rng.integers(-_STEP, _STEP + 1, size), 0, len(conditions) - 1)
    is_alike = (conditions[moved, :CODE] == conditions[old, :CODE]).all(axis=1) & (old != UNUSED)
    added, dropped = rng.integers(len(conditions), size=size), np.full(size, UNUSED)
    children[rows, places] = np.choose(changes, [added, dropped, np.where(is_alike, moved, old)])
    return _without_repeats(children)


def _without_repeats(population: Members) -> Members:
    is_repeat = np.tril(population[:, :, None] == population[:, None, :], -1).any(axis=2)
    return np.where(is_repeat, UNUSED, population)
