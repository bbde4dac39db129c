"""Reduced-error pruning: a rule is grown on some rows and pruned on the others."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from rulewright.learners.finding import Finder
from rulewright.learners.splitting import Splitter
from rulewright.learners.task import BinnedRule, Examples, Task
from rulewright.learners.textbook import prefixes, wide_enough
from rulewright.search.cover import EMPTY_BODY
from rulewright.search.linking import Linked
from rulewright.search.rows import Ints


@dataclass(slots=True)
class ReducedError:
    """Splits, grows and prunes. `shorten` is one of the kernels of `search.prune`."""

    task: Task
    split: Splitter
    finder: Finder
    shorten: Callable[..., Ints]

    @classmethod
    def of(
        cls,
        task: Task,
        grow: Linked,
        shorten: Callable[..., Ints],
        prune_share: float,
        least_p: float = 0.0,
    ) -> "ReducedError":
        split = Splitter(task, prune_share)
        # The growing set holds only its share of a rule's rows.
        growing = replace(task, min_coverage=task.min_coverage * (1 - prune_share))
        return cls(task, split, Finder(growing, grow, least_p=least_p), shorten)

    def grow(self, growing: Examples, start: Ints = EMPTY_BODY) -> Ints:
        return self.finder.climb(growing, start)

    def prune(
        self, body: Ints, pruning: Examples, heuristic: Linked, whole: Examples
    ) -> BinnedRule | None:
        """Return the pruned rule, counted on the `whole`, or None if it has no test left."""
        task = self.task
        if len(body) > 1 and pruning.P + pruning.N > 0:
            _, positives, negatives, weights, _, _ = pruning
            scorer = self.finder.scorer(heuristic, pruning)
            body = self.shorten(task.bins.codes, weights, body, positives, negatives, scorer)
        for prefix in reversed(prefixes(body)):
            rule = task.rule(prefix, whole)
            if wide_enough(task, rule, whole):
                return rule
        return None
