"""A rare event is seldom the likeliest answer, so the default list goes on with its segments."""

from dataclasses import replace
from itertools import compress

import numpy as np

from rulewright.kernels.core.records import NO_LIMIT, BinnedRule, Floats
from rulewright.learning.binning.rounding import settle_thresholds
from rulewright.learning.lists.constraints import count_rules
from rulewright.learning.settings import DefaultSettings, SegmentSettings, Settings
from rulewright.learning.task import SegmentRates, Task, Theory
from rulewright.rules.assess.luck import drawn_back
from rulewright.rules.decisions.shares import PRIOR_ROWS, expected_shares
from rulewright.rules.model import RuleModel
from rulewright.runtime.errors import silenced
from rulewright.tables.classes import RARE

_LUCK = 2.0  # As in a list whose tests take twice as many nats to name as they tell.
_LEAST_EVENTS = 10  # Fewer that the rules leave show no group.
_LEAST_SIZE = 4  # The conditions for segments, after a list that has used up the usual size.
# Whoever sets one of these studies the search, and wants just what it finds.
_OF_THE_SEARCH = frozenset(
    {"heuristic", "grow_heuristic", "prune_heuristic", "search", "stop", "simplify", "class_order"}
)


def is_rare_event(task: Task, settings: Settings) -> bool:
    """Whether this is a default list, for one of two classes that is under a fifth of the rows."""
    counts = task.target.counts
    if len(counts) != 2 or not 0 < counts[task.target.positive] < RARE * counts.sum():
        return False
    is_list = isinstance(settings, DefaultSettings) and settings.strategy != "set"
    return is_list and _OF_THE_SEARCH.isdisjoint(settings.changed())


def with_segments(task: Task, theory: Theory) -> Theory:
    """Add the groups of the other rows in which the event is most common."""
    from rulewright.learning.learners import segments  # Its kernels are not for every fit.

    event = task.target.positive
    counted = list(count_rules(task, theory))
    missed = task.counts(task.uncovered([rule for rule, _ in counted]))[event]
    sure = (rule for rule, counts in counted if _is_sure(task, rule, counts))
    rules = [rule._replace(covers=task.covers(rule.body)) for rule in sure]
    size, left = sum(len(rule.body) for rule in rules), task.uncovered(rules)
    room = task.max_total_conditions - size
    if task.max_total_conditions == NO_LIMIT:
        room = max(segments.USUAL_SIZE - size, _LEAST_SIZE)
    if theory.default == event or missed < _LEAST_EVENTS or room < 1:
        return theory
    rest = replace(task, rows=left, auto_rounded=frozenset())
    rest = replace(rest, max_total_conditions=room, max_rules=task.max_rules - len(rules))
    with silenced():
        found = segments.learn(rest, SegmentSettings()) if rest.max_rules > 0 else None
    if found is None or found.ranking is None or not found.rules:
        return theory
    rates = [*[None] * len(rules), *found.ranking.rates]
    rules += [rule._replace(covers=task.covers(rule.body)) for rule in found.rules]
    # Cuts are placed on all the rows: near one of them, the rules may have left none.
    whole, gaps = settle_thresholds(task, Theory("list", rules, theory.default))
    kept = {id(rule) for rule, _ in count_rules(task, whole)}
    rates = list(compress(rates, [*(id(rule) in kept for rule in whole.rules), True]))
    return whole._replace(ranking=SegmentRates(event, rates, gaps))


def _is_sure(task: Task, rule: BinnedRule, counts: Floats) -> bool:
    """Whether it keeps its answer, allowing for luck. If not, segments make more of its room."""
    event, rows = task.target.positive, float(counts.sum())
    base = task.target.counts[event] / task.target.counts.sum()
    smoothed = (counts[event] + PRIOR_ROWS * base) / (rows + PRIOR_ROWS)
    rate = drawn_back(smoothed, rows, len(rule.body), base, _LUCK)
    return task.costs.cheapest(np.where(np.arange(2) == event, rate, 1 - rate)) == rule.head


def with_cheapest_answers(model: RuleModel, task: Task) -> RuleModel:
    """Each learned rule answers as costs least, by its rate to expect."""
    if model.positive is None:
        return model
    given = model.provenance.expert_rules
    learned = (
        rule._replace(head=task.costs.cheapest(expected_shares(model, rule)))
        for rule in model.every_rule[given:]
    )
    return model.with_rules([*model.rules[:given], *learned])
