"""RIPPER (Cohen, 1995), with the choices that Weka's JRip makes where the two differ."""

from itertools import compress

import numpy as np

from rulewright.kernels.core.body import drop_implied
from rulewright.kernels.core.heuristic import compile_heuristic
from rulewright.kernels.core.records import BinnedRule, RuleList, SearchConfig
from rulewright.kernels.lists.mdl import MdlParams
from rulewright.kernels.lists.ripper import RipperConfig, RipperProblem, delete_rules, ripper_pass
from rulewright.learning.growing.holdout import plan_holdout, split_seeds
from rulewright.learning.growing.stopping import stop_for
from rulewright.learning.learners.named import heads_in_turn, on_whole, to_search
from rulewright.learning.settings import RipperSettings
from rulewright.learning.task import Task, Theory
from rulewright.runtime.checks import number, whole_number

# Compiled code cannot hear Ctrl-C, so it comes back after rules that scan about this many cells.
_CELLS_A_CALL = 1 << 24
_NO_RULES = RuleList.of([], 0)


def learn(whole: Task, settings: RipperSettings) -> Theory:
    passes = whole_number("optimizations", settings.optimizations, 0)
    min_p = number("min_positives", settings.min_positives)
    task = to_search(whole, settings)
    criterion = stop_for(task, settings.stop)
    holdout, seeds = plan_holdout(task, settings.prune_share), split_seeds(task)
    grow = compile_heuristic("ripper-gain" if settings.heuristic is None else settings.heuristic)
    pruners = (
        ("laplace", "accuracy")
        if settings.prune_heuristic is None
        else (settings.prune_heuristic,) * 2
    )
    prune_new, prune_variant = map(compile_heuristic, pruners)
    search = SearchConfig(
        grow, prune=prune_new, max_conditions=task.max_conditions, examined=task.progress.examined
    )
    stride = min(max(_CELLS_A_CALL // task.data.codes.size, 1), 256)
    rules: list[BinnedRule] = []

    def optimize_and_cover(problem: RipperProblem, config: RipperConfig, own: RuleList) -> RuleList:
        """Revise or replace each rule, and then add rules for the positives that are left."""
        seed, max_rules = next(seeds), task.max_rules - len(rules)
        for first in range(0, max_rules, stride):
            end = min(first + stride, max_rules)
            own = ripper_pass(problem, config, own, first, end, seed)
            task.progress.advance()
            if len(own.heads) < end:
                break
        return own

    sizes, n_tests = sorted(filter(None, task.class_sizes().tolist())), _count_tests(task)
    rows = task.rows
    for place, head in enumerate(heads_in_turn(task)):
        examples = task.examples(head, rows)
        if not examples.P:
            continue
        mdl = MdlParams(n_tests, examples.P, examples.N, sizes[place] / sum(sizes[place:]))
        problem = RipperProblem(task.data, rows, examples, mdl)
        # The growing set holds only its share of the rows that a rule must cover.
        least = task.min_coverage_for(head, min_p)
        growing = least._replace(rows=least.rows * (1 - settings.prune_share))
        config = RipperConfig(search, prune_variant, holdout, growing, least.rows, task.weights)
        own = optimize_and_cover(problem, config, _NO_RULES)
        for _ in range(passes):
            own = delete_rules(problem, optimize_and_cover(problem, config, own))
        found = [task.rule(drop_implied(body), examples) for body in own.bodies()]
        if criterion is not None:
            found = list(compress(found, criterion.obeyed(found, rows)))
        rules += found
        rows = rows & task.uncovered(found)
        task.progress.advance(examples.P)
    return on_whole(whole, task, Theory("list", rules, task.best_head(rows)), criterion)


def _count_tests(task: Task) -> float:
    """The tests allowed: one for each category, and two for each distinct number."""
    n_levels = task.mapper.n_levels()
    return float(np.where(n_levels, 2.0 * n_levels, task.mapper.n_bins - 1) @ (task.operators != 0))
