"""A rare event is seldom the likeliest answer, so the default list goes on with its segments."""

from dataclasses import replace

from rulewright.kernels.core.records import NO_LIMIT
from rulewright.learning.binning.rounding import settle_thresholds
from rulewright.learning.lists.constraints import count_rules, enforce
from rulewright.learning.settings import DefaultSettings, SegmentSettings, Settings
from rulewright.learning.task import SegmentRates, Task, Theory
from rulewright.rules.decisions.shares import expected_shares
from rulewright.rules.model import RuleModel
from rulewright.runtime.errors import silenced

_RARE = 0.2
_LEAST_EVENTS = 10  # Fewer that the rules leave show no group.
_LEAST_SIZE = 4  # The conditions for segments, after a list that has used up the usual size.
# Whoever sets one of these studies the search, and wants just what it finds.
_OF_THE_SEARCH = frozenset(
    {"heuristic", "grow_heuristic", "prune_heuristic", "search", "stop", "simplify", "class_order"}
)


def is_rare_event(task: Task, settings: Settings) -> bool:
    """Whether this is a default list, for one of two classes that is under a fifth of the rows."""
    counts = task.target.counts
    if len(counts) != 2 or not 0 < counts[task.target.positive] < _RARE * counts.sum():
        return False
    is_list = isinstance(settings, DefaultSettings) and settings.strategy != "set"
    return is_list and _OF_THE_SEARCH.isdisjoint(settings.changed())


def with_segments(task: Task, theory: Theory) -> Theory:
    """Add the groups of the other rows in which the event is most common."""
    from rulewright.learning.learners import segments  # Its kernels are not for every fit.

    event = task.target.positive
    settled, gaps = settle_thresholds(task, theory)
    rules = [rule for rule, _ in count_rules(task, enforce(task, settled))]
    size, left = sum(len(rule.body) for rule in rules), task.uncovered(rules)
    room = task.max_total_conditions - size
    if task.max_total_conditions == NO_LIMIT:
        room = max(segments.USUAL_SIZE - size, _LEAST_SIZE)
    if theory.default == event or task.counts(left)[event] < _LEAST_EVENTS or room < 1:
        return theory
    rest = replace(
        task, rows=left, max_total_conditions=room, max_rules=task.max_rules - len(rules)
    )
    with silenced():
        found = segments.learn(rest, SegmentSettings()) if rest.max_rules > 0 else None
    if found is None or found.ranking is None or not found.rules:
        return theory
    added = [rule._replace(covers=rule.covers & left) for rule in found.rules]
    rates = [*[None] * len(rules), *found.ranking.rates]
    ranking = SegmentRates(event, rates, gaps | found.ranking.gaps)
    return Theory("list", [*rules, *added], theory.default, ranking=ranking)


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
