"""I-REP: incremental reduced-error pruning (Fürnkranz & Widmer, 1994)."""

from dataclasses import replace

from rulewright.kernels.core.body import drop_implied
from rulewright.kernels.core.heuristic import compile_heuristic
from rulewright.kernels.core.records import BinnedRule, Examples, SearchConfig
from rulewright.kernels.rule.holdout import split_examples
from rulewright.kernels.rule.prune import prefix_covering
from rulewright.learning.growing.holdout import plan_holdout, split_seeds
from rulewright.learning.growing.rule_search import RuleSearch
from rulewright.learning.growing.stopping import stop_for
from rulewright.learning.learners.named import heads_in_turn, on_whole, to_search
from rulewright.learning.lists.covering import class_by_class
from rulewright.learning.settings import IREPSettings
from rulewright.learning.task import Task, Theory


def learn(whole: Task, settings: IREPSettings) -> Theory:
    task = to_search(whole, settings)
    criterion = stop_for(task, settings.stop)
    holdout, seeds = plan_holdout(task, settings.prune_share), split_seeds(task)
    # The growing set holds only its share of the rows that a rule must cover.
    on_growing_set = replace(task, min_coverage=task.min_coverage * (1 - settings.prune_share))
    grow = compile_heuristic("foil" if settings.heuristic is None else settings.heuristic)
    prune = compile_heuristic(
        "accuracy" if settings.prune_heuristic is None else settings.prune_heuristic
    )
    config = SearchConfig(grow, max_conditions=task.max_conditions)
    search = RuleSearch(on_growing_set, config, stop=criterion)

    def find(examples: Examples) -> BinnedRule | None:
        growing, pruning = split_examples(holdout, examples, next(seeds))
        rows, grown = examples.positives | examples.negatives, search.climb(growing).body
        # A rule stays unpruned only where pruning would take it into the criterion's region.
        for body in (search.prune(grown, pruning, prune), grown):
            kept = prefix_covering(task.data.codes, body, rows, task.weights, task.min_coverage)
            rule, held_out = task.rule(drop_implied(kept), examples), task.rule(kept, pruning)
            if search.accepts(rule, examples):
                # A class ends at the first rule that does no better than no rule.
                return rule if len(kept) and held_out.p > held_out.n and rule.p > rule.n else None
        return None

    theory = class_by_class(task, find, heads_in_turn(task), task.max_rules)
    return on_whole(whole, task, theory, criterion)
