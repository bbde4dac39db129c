"""I-REP: incremental reduced-error pruning (Fürnkranz & Widmer, 1994)."""

from rulewright.heuristics import get
from rulewright.learners.covering import class_by_class
from rulewright.learners.reduced_error import ReducedError
from rulewright.learners.task import BinnedRule, Examples, Task, Theory
from rulewright.learners.textbook import merged, with_operators
from rulewright.search.linking import link
from rulewright.search.prune import drop_conditions


def learn(task: Task, *, prune_share: float = 1 / 3) -> Theory:
    task = with_operators(task)
    search = ReducedError.of(task, link(get("foil")), drop_conditions, prune_share)
    accuracy = link(get("accuracy"))

    def find(examples: Examples) -> BinnedRule | None:
        growing, pruning = search.split(examples)
        rule = search.prune(search.grow(growing), pruning, accuracy, examples)
        if rule is None:
            return None
        # A class ends at the first rule that does no better on the pruning set than no rule.
        held_out = task.rule(rule.body, pruning)
        return merged(rule) if held_out.p > held_out.n else None

    return class_by_class(task, find, task.rarest_first(), task.max_rules)
