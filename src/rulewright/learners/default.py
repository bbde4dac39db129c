"""The default learner: cover in two class orders, simplify both lists, and polish the cheaper."""

import math
from dataclasses import dataclass
from typing import Any

from rulewright.errors import RulewrightError, check_choice
from rulewright.heuristics import get
from rulewright.learners import covering
from rulewright.learners.checks import flag, number, whole_number
from rulewright.learners.costs import find_class
from rulewright.learners.evidence import bits_of_evidence, price_of_condition
from rulewright.learners.finding import Finder
from rulewright.learners.simplifying import Reviser, training_cost, with_best_heads
from rulewright.learners.task import NO_LIMIT, BinnedRule, Examples, Task, Theory
from rulewright.learners.thinning import on_all_rows, thin
from rulewright.learners.threads import run_all
from rulewright.learners.validating import by_reliability
from rulewright.search.linking import link

STRATEGIES = ("list", "set", "concept")
CLASS_ORDERS = ("auto", "rarest", "commonest", "best")
K = dict(m=40.0, mdiv=50.0, pdiv=1e-4*2, mm=16.0, sample=8192, size=1.5, regrow=True, cdiv=0.0)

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
    min_evidence: float = 0.3,
    simplify: bool = True,
    max_rows: int | None = 200_000,
) -> Theory:
    check_choice("strategy", strategy, STRATEGIES)
    check_choice("class order", class_order, CLASS_ORDERS)
    check_choice("totals", totals, ("remaining", "original"))
    if positive is not None and strategy != "concept":
        raise RulewrightError("A positive class is for concept learning. Set strategy to 'concept'.")
    if condition_cost is not None:
        condition_cost = number("condition_cost", condition_cost)
    sample = task if max_rows is None else thin(task, whole_number("max_rows", max_rows, 100))
    sizes = sorted((sample.counts(sample.rows) * sample.stakes.class_weights).tolist())
    runner_up = sizes[-2] if len(sizes) > 1 else 0.0
    m = max(K["m"], round(runner_up / K["mdiv"] - 80, -1))
    select = f"m-estimate(m={m:g})" if heuristic is None else heuristic
    grow = next(h for h in (grow_heuristic, heuristic, "ripper-gain") if h is not None)
    prune = select if prune_heuristic is None and simplify else prune_heuristic
    least_price = max(0.5, runner_up * K["pdiv"])
    finder = Finder(
        sample,
        link(get(grow), flag("inverted", inverted)),
        link(get(select)),
        None if prune is None else link(get(prune)),
        whole_number("beam_width", beam_width),
        charge=max(0.5, least_price / 2) if condition_cost is None else condition_cost / 2,
        sample=NO_LIMIT if max_rows is None else K["sample"],
        original_totals=totals == "original",
    )
    bits = sample.bits_per_condition()
    recipe = _Recipe(
        finder,
        number("min_evidence", min_evidence) * bits,
        condition_cost,
        least_price,
        flag("simplify", simplify),
    )
    if strategy == "list":
        theory = recipe.ordered(class_order)
    elif strategy == "set":
        theory = recipe.unordered()
    elif positive is None:
        theory = recipe.concept(sample.rarest_first()[0])
    else:
        theory = recipe.concept(find_class(positive, task.labels.classes.tolist(), "positive class"))
    return theory if sample is task else on_all_rows(task, theory)


@dataclass(slots=True)
class _Recipe:
    finder: Finder
    bits_needed: float
    price: float | None
    least_price: float
    simplify: bool

    @property
    def room(self) -> int:
        """A list that will be simplified is learned whole, so that the best rules can be kept."""
        return NO_LIMIT if self.simplify else self.finder.task.max_rules

    def find(self, examples: Examples) -> BinnedRule | None:
        rule = self.finder.find(examples)
        if rule is None or rule.p <= rule.n:
            return None
        needed = self.bits_needed * len(rule.body)
        return rule if bits_of_evidence(rule.p, rule.n, examples.P, examples.N) >= needed else None

    def ordered(self, class_order: str) -> Theory:
        task = self.finder.task
        classes = task.rarest_first()
        orders = [class_order]
        if class_order == "auto":
            orders = ["rarest", "commonest" if len(classes) <= 2 else "best"]
        threads = task.n_jobs if task.bins.codes.size > 100_000 else 1
        lists = run_all(lambda order: self._cover(order, classes), orders, threads)
        reviser = self._reviser(lists[0])
        if self.simplify:
            lists = run_all(lambda t: reviser.shorten(reviser.prune(t), task.max_rules), lists, threads)
        best = min(lists, key=lambda theory: round(training_cost(task, theory, K["size"] * reviser.price), 6))
        if self.simplify and K["regrow"]:
            best = reviser.regrow(best)
        return with_best_heads(task, best) if len(classes) > 2 else best

    def concept(self, positive: int) -> Theory:
        task = self.finder.task
        theory = covering.concept(task, self.find, positive, self.room)
        if not self.simplify:
            return theory
        reviser = self._reviser(theory, positive)
        return reviser.regrow(reviser.shorten(reviser.prune(theory), task.max_rules))

    def unordered(self) -> Theory:
        raise NotImplementedError

    def _cover(self, order: str, classes: list[int]) -> Theory:
        task = self.finder.task
        if order == "best":
            return covering.best_of_any_class(task, self.find, _merit, self.room)
        return covering.class_by_class(task, self.find, classes[:: 1 if order == "rarest" else -1], self.room)

    def _reviser(self, theory: Theory, positive: int | None = None) -> Reviser:
        price = self.price
        if price is None:
            price = max(self.least_price, price_of_condition(self.finder.task, theory))
        return Reviser(self.finder, price, positive)


def _merit(rule: BinnedRule, _: Examples) -> tuple[float]:
    mm = K["mm"]
    return ((rule.p + mm / 2) / (rule.p + rule.n + mm + 0.5 * len(rule.body)),)
