"""The default learner."""

from typing import Any

from rulewright.heuristics import get
from rulewright.learners.covering import class_by_class
from rulewright.learners.finding import Finder
from rulewright.learners.simplifying import simplify as simplify_list
from rulewright.learners.task import BinnedRule, Examples, Task, Theory
from rulewright.search.linking import link


def learn(
    task: Task,
    *,
    heuristic: Any = None,
    grow_heuristic: Any = None,
    prune_heuristic: Any = None,
    beam_width: int = 1,
    strategy: str = "list",
    positive: Any = None,
    class_order: str = "auto",
    inverted: bool = False,
    totals: str = "remaining",
    condition_cost: float | None = None,
    simplify: bool = True,
) -> Theory:
    select = link(get(heuristic or "m-estimate"))
    grow = link(get(grow_heuristic or heuristic or "foil"))
    price = 1.0 if condition_cost is None else condition_cost
    finder = Finder(task, grow, select, select if simplify else None, beam_width, price / 2)

    def find(examples: Examples) -> BinnedRule | None:
        rule = finder.find(examples)
        return rule if rule and rule.p > rule.n else None

    theory = class_by_class(task, find, task.rarest_first(), task.max_rules)
    return simplify_list(task, theory, price) if simplify else theory
