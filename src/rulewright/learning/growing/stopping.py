"""A stopping criterion in a learner: which rules it accepts."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from rulewright.heuristics.stopping import with_defaults
from rulewright.kernels.core.heuristic import compile_heuristic, score_of
from rulewright.kernels.core.records import BinnedRule, Bitset, Examples, Scorer
from rulewright.kernels.rule.conjunctions import StopTest
from rulewright.learning.task import Task

_GRID = 200


class Stop:
    """It counts as a printed model does: in rows under the user's weights, with costs left aside.

    P and N are those of all training rows, so a criterion is one region wherever a rule stands.
    p0 and n0 are those of the rows that reach the rule. `with_costs` weighs each row by its class.
    """

    def __init__(self, task: Task, spec: Any, with_costs: bool = False) -> None:
        self._per_row = task.costs.class_weights if with_costs else np.ones(len(task.classes))
        self._task, self._sizes = task, task.counts(task.rows) * self._per_row
        self._criterion = with_defaults(spec, {"bits": task.bits_per_condition()})
        self._indicator = compile_heuristic(self._criterion.indicator)
        self._reads_parent = bool({"p0", "n0"} & set(self._criterion.indicator.arguments))
        self._least_positives: dict[int, float] = {}

    def accepts(self, rule: BinnedRule, examples: Examples) -> bool:
        """Judge a rule on the examples that it was learned from."""
        return self.holds(rule, examples.positives | examples.negatives)

    def holds(self, rule: BinnedRule, reaching: Bitset) -> bool:
        counts = self._count(rule.covers & reaching, rule.head)
        parent = self._count(reaching, rule.head) if self._reads_parent else counts
        return score_of(self._scorer(rule.head), *counts, len(rule.body), *parent) == 0

    def obeyed(self, rules: Iterable[BinnedRule], rows: Bitset, is_list: bool = True) -> list[bool]:
        """Tell which rules to keep. In a list, those that are not kept leave their rows."""
        kept = []
        for rule in rules:
            kept.append(self.holds(rule, rows))
            rows = rows & ~rule.covers if kept[-1] and is_list else rows
        return kept

    def as_test(self, examples: Examples) -> StopTest:
        """For kernels, whose p and n count costs in. Unequal costs among the negatives make it an
        estimate, so what a kernel finds is judged again."""
        p, n = self._count(examples.positives | examples.negatives, examples.head)
        per_p, per_n = p / (examples.P or 1.0), n / (examples.N or 1.0)
        return StopTest(self._scorer(examples.head), per_p, per_n)

    def min_p(self, head: int) -> float:
        """About the least p, with costs counted in, at which a short and pure rule is accepted."""
        if head not in self._least_positives:
            _, P, N, _ = self._scorer(head)
            ps = np.unique(np.geomspace(1, max(P, 1), _GRID).round())
            first = int(np.argmin(self._criterion(ps, 0, P, N, length=1)))
            least = ps.item(first - 1) + 1 if first else 0.0
            self._least_positives[head] = least / self._task.costs.rows_per_p.item(head)
        return self._least_positives[head]

    def _count(self, rows: Bitset, head: int) -> tuple[float, float]:
        counts = (self._task.counts(rows) * self._per_row).tolist()
        return counts.pop(head), sum(counts)

    def _scorer(self, head: int) -> Scorer:
        P = self._sizes.item(head)
        return Scorer(self._indicator, P, float(self._sizes.sum()) - P, 0.0)


def stop_for(task: Task, spec: Any) -> Stop | None:
    return None if spec is None else Stop(task, spec)
