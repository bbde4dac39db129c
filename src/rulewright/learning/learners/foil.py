"""Propositional FOIL (Quinlan, 1990)."""

import numpy as np

from rulewright.heuristics.stopping import criterion
from rulewright.kernels.core.body import drop_implied, prefixes
from rulewright.kernels.core.heuristic import compile_heuristic
from rulewright.kernels.core.records import BinnedRule, Body, Examples, SearchConfig
from rulewright.kernels.rule.grow import add_examined
from rulewright.learning.growing.conjunctions import ConditionTable
from rulewright.learning.growing.exhaustive import ExhaustiveSearch
from rulewright.learning.growing.rule_search import RuleSearch
from rulewright.learning.growing.stopping import Stop, stop_for
from rulewright.learning.learners.named import heads_in_turn, on_whole, to_search
from rulewright.learning.lists.covering import class_by_class, with_patience
from rulewright.learning.settings import FoilSettings
from rulewright.learning.task import Task, Theory
from rulewright.runtime.checks import number

_LOOKAHEAD_BINS = 2_000  # Among more, pairs of tests are too many, and luck finds a good one.
_LOOKAHEAD_WORK = 30_000_000


def learn(whole: Task, settings: FoilSettings) -> Theory:
    least = number("min_precision", settings.min_precision, 0, 1)
    task = to_search(whole, settings, ("=", "!=", "<=", ">"))
    config = SearchConfig(compile_heuristic("foil"), max_conditions=task.max_conditions)
    search = RuleSearch(task, config, stop=stop_for(task, settings.stop))
    precision = compile_heuristic("precision")
    encoding = Stop(task, "encoding-length", with_costs=True)
    is_impure = criterion(f"min-precision({least * (1 - 1e-12)})")

    def grown(body: Body, examples: Examples) -> BinnedRule | None:
        """The rule as it was before a test made it longer than a list of its positives."""
        rule = None
        for prefix in prefixes(body):
            longer = task.rule(drop_implied(prefix), examples)
            if not encoding.accepts(longer, examples):
                break
            rule = longer
        return None if rule is None or is_impure(rule.p, rule.n) else rule

    def find(examples: Examples) -> BinnedRule | None:
        climbed = search.climb(examples)
        rule = grown(climbed.body, examples)
        if rule is None and (body := _look_ahead(search, climbed, examples)) is not None:
            rule = grown(search.climb(examples, body).body, examples)
        if rule is None:
            return None
        pruned = task.rule(search.prune(rule.body, examples, precision), examples)
        return next((one for one in (pruned, rule) if search.accepts(one, examples)), None)

    find_patiently = with_patience(task, find, settings.patience)
    theory = class_by_class(task, find_patiently, heads_in_turn(task), task.max_rules)
    return on_whole(whole, task, theory, search.stop)


def _look_ahead(search: RuleSearch, stuck: BinnedRule, examples: Examples) -> Body | None:
    """Where no single test gains anything, add the pair of tests that gains most."""
    task = search.task
    n_bins = task.data.features["n_bins"][task.searched_columns()].sum()
    if not stuck.n or len(stuck.body) + 2 > task.max_conditions or n_bins > _LOOKAHEAD_BINS:
        return None
    covered = task.examples(stuck.head, stuck.covers & (examples.positives | examples.negatives))
    table = ConditionTable(task, covered)
    by_gain = RuleSearch(task, search.config._replace(select=search.config.grow))
    pairs = ExhaustiveSearch(table, by_gain.objective(covered), 2)
    pairs.run(lambda: pairs.work < _LOOKAHEAD_WORK)
    add_examined(search.config.examined, pairs.examined)
    found = pairs.found.members
    return np.vstack([stuck.body, table.body(found[0])]) if len(found) else None
