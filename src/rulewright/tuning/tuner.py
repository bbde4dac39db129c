"""Spending a budget on a better list, and on the front of accuracy against size."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from rulewright.budget import Budget
from rulewright.errors import counted, notify
from rulewright.interrupts import catching_ctrl_c
from rulewright.kernels.records import NO_LIMIT, Floats, RuleList
from rulewright.learners.fit import Settings, describe_origin, resolve_costs
from rulewright.learners.small import ListSearch
from rulewright.learners.start_from import fit_after
from rulewright.learners.tuned_rules import TunedRules
from rulewright.rules.costs import weighted_costs
from rulewright.rules.fingerprint import with_fingerprint
from rulewright.rules.model import RuleModel
from rulewright.rules.recount import with_training_rates
from rulewright.tables.convert import TrainingSet, as_table
from rulewright.tables.labels import as_labels
from rulewright.tables.table import Labels, Table
from rulewright.training.decode import decode
from rulewright.training.effort import WORK_A_SECOND, Effort
from rulewright.training.prepare import prepare
from rulewright.training.task import Task, Theory
from rulewright.tuning.front import Figures, Optimism, greedy_list

_Show = Callable[[float], None] | None

USUAL_SECONDS = 2.0
_TRIAL_WORK = 2e7  # Or, for a large table, this for each cell:
_TRIAL_WORK_A_CELL = 100
_MOST_POINTS = 10
_FIRST_ROWS, _USUAL_ROWS = 5_000, 200_000


class FrontPoint(NamedTuple):
    """A model that is estimated to do better on new rows than every smaller one."""

    n_conditions: int
    accuracy: float  # To expect on new rows. NaN if there was no time or no data to estimate it.
    loss: float  # The share of all the costs at stake that is lost. Without costs, the error.
    settings: dict[str, Any]  # With these, `RuleClassifier` gives this model for the same rows.
    model: RuleModel

    def __str__(self) -> str:
        size = f"{counted(self.n_conditions, 'condition')} in {counted(self.model.n_rules, 'rule')}"
        if math.isnan(self.accuracy):
            return f"{size}: too little time or data for an estimate"
        has_costs = abs(self.accuracy + self.loss - 1) > 1e-6
        lost = f", and {self.loss:.1%} of the costs at stake lost" * has_costs
        return f"{size}: {self.accuracy:.1%} right{lost}"


class Tuning(NamedTuple):
    model: RuleModel
    settings: dict[str, Any]
    front: list[FrontPoint]  # From the smallest model to the best.
    trials: int
    examined: int  # The rules that annealing scored, without the folds that give the estimates.
    taught: bool


class _Outcome(NamedTuple):
    points: list[FrontPoint]  # The first is the chosen one.
    trials: int
    interrupted: bool
    examined: int
    taught: bool


def tune(
    table: Table,
    labels: Labels,
    weights: Floats | None,
    settings: Settings,
    *,
    budget: float | str | None = None,
    trials: int | None = None,
    expert: RuleModel | None = None,
    show_progress: _Show = None,
    teacher: bool = True,
) -> Tuning:
    """`settings` are those that all learners share. The greedy list is learned in any budget.

    Without `teacher` only real rows are searched, which is for studying what a teacher does.
    """
    seconds = USUAL_SECONDS if budget is None and trials is None else budget
    Budget(seconds, trials)  # A mistake is refused before the wait for the compiler.
    _warm_up()
    clock, training = Budget(seconds, trials, "wall"), TrainingSet(table, labels, weights)
    if expert is None:
        outcome = _search(training, settings, clock, show_progress, teacher)
    else:
        outcome = _search_after(expert, training, settings, clock, show_progress, teacher)
    if outcome.interrupted:
        notify("Stopped early. This is the best model that was found so far.")
    return _with_front(outcome)


def _search(
    training: TrainingSet,
    settings: Settings,
    clock: Budget,
    show: _Show,
    teacher: bool = True,
    strategy: str = "list",
) -> _Outcome:
    task = prepare(*training, **settings)
    origin = describe_origin(task, "default", {**settings, "strategy": strategy})
    greedy, options, greedy_seconds = _greedy_in_time(task, strategy, clock)
    cells = task.n_rows * len(task.searched_columns())
    trial_work = max(_TRIAL_WORK, _TRIAL_WORK_A_CELL * cells)
    work = math.inf if clock.trials is None else (clock.trials - 1) * trial_work
    search = ListSearch(task, greedy, min(work, clock.left * WORK_A_SECOND), teacher=teacher)

    def build(rules: RuleList) -> RuleModel:
        model = with_training_rates(decode(task, search.as_theory(rules), origin), training)
        return with_fingerprint(model, training.table, training.labels)

    tuned_rules, began = TunedRules(task), clock.spent
    first, optimism, interrupted = search.best(), Optimism(task, options, teacher), False
    first_model = build(first)
    build_seconds = clock.spent - began
    reserve = max(3 * build_seconds, min(2 * _MOST_POINTS * build_seconds, 0.25 * clock.left))
    effort = Effort(
        work,
        clock.left - reserve,
        watch=lambda: show(effort.done) if show else None,
        now=clock.now,
    )
    try:
        with catching_ctrl_c():
            if effort.left > 40 * min(cells, 500_000):
                search.prepare(effort, 0.2)
                search.sweep(effort.part(0.2))
                # With `trials` alone no step may depend on a time.
                timed = clock.seconds is not None
                greedy_work = greedy_seconds * WORK_A_SECOND if timed else 0.0
                optimism.cross_validate(effort.part(0.35), greedy_work)
                search.improve(effort)
    except KeyboardInterrupt:
        interrupted = True

    best = search.best()
    lists = [best, *_others(search, best)] if effort.work_done else [best]
    points: list[FrontPoint] = []
    estimates = optimism.estimates(lists)
    chosen = optimism.choose(lists, estimates)
    for at in sorted(range(len(lists)), key=lambda at: at != chosen):
        rules, figures = lists[at], estimates[at]
        if points and clock.left < build_seconds - 0.03 * (clock.seconds or 0):
            break
        model = first_model if rules is first else build(rules)
        own = dict(settings)
        if effort.work_done:
            own["max_total_conditions"] = len(rules.conditions)
        if strategy == "list" and (effort.work_done or search.is_capped or "max_rows" in options):
            own["tuned_rules"] = tuned_rules.write(search.as_theory(rules))
        points.append(FrontPoint(model.n_conditions, *figures, own, model))
    trials = min(1 + math.ceil(effort.work_done / trial_work), clock.trials or NO_LIMIT)
    if clock.trials and clock.seconds is None and not interrupted:
        trials = clock.trials  # Any that were left would have found nothing.
    return _Outcome(points, trials, interrupted, search.examined, search.is_taught)


def _greedy_in_time(task: Task, strategy: str, clock: Budget) -> tuple[Theory, Settings, float]:
    """Return the greedy list, its options and its seconds.

    A long table's is learned from ever larger samples, while the next is expected to fit well.
    """
    most = min(task.n_rows, _USUAL_ROWS)
    n_rows = _FIRST_ROWS if clock.seconds and most > 2 * _FIRST_ROWS else most
    while True:
        options = {"strategy": strategy} | ({"max_rows": n_rows} if n_rows < most else {})
        began = clock.spent
        greedy = greedy_list(task, options)
        seconds = clock.spent - began
        if n_rows >= most:
            return greedy, options, seconds
        # More rows give more rules, so the time grows faster than the rows.
        growth = min((0.4 * clock.left / max(seconds, 1e-4)) ** 0.7, 8)
        if growth < 1.5:
            return greedy, options, seconds
        n_rows = int(n_rows * growth)


def _others(search: ListSearch, best: RuleList) -> list[RuleList]:
    ratio = max(1.3, search.max_size ** (1 / _MOST_POINTS))
    size = len(best.conditions)
    return [
        rules
        for rules in search.front(ratio)
        if not size / 1.15 <= len(rules.conditions) <= size * 1.15
    ]


def _search_after(
    expert: RuleModel,
    training: TrainingSet,
    settings: Settings,
    clock: Budget,
    show: _Show,
    teacher: bool,
) -> _Outcome:
    """Every point is the expert's rules, followed by a list for the rows that they leave."""
    outcomes = []

    def fit_rest(rest: TrainingSet, fixed: Settings, _: _Show) -> RuleModel:
        outcomes.append(_search(rest, fixed, clock, show, teacher, expert.kind))
        return outcomes[0].points[0].model

    def joined(point: FrontPoint, model: RuleModel | None = None) -> FrontPoint:
        model = model or fit_after(expert, "default", lambda *_: point.model, training, settings)
        figures = Figures(math.nan, math.nan)
        if expert.kind == "list":
            figures = _joined_figures(point, model, _cost_matrix(training, settings))
        own = dict(settings)
        if (size := point.settings.get("max_total_conditions")) is not None:
            own["max_total_conditions"] = expert.n_conditions + size
        if "tuned_rules" in point.settings:
            own["tuned_rules"] = point.settings["tuned_rules"]
        return FrontPoint(model.n_conditions, *figures, own, model)

    chosen = fit_after(expert, "default", fit_rest, training, settings)
    learned = outcomes[0].points
    points = [joined(learned[0], chosen)]
    for point in learned[1:] if expert.kind == "list" else []:
        if clock.seconds is None or clock.spent < 1.05 * clock.seconds:
            points.append(joined(point))
    return outcomes[0]._replace(points=points)


def _cost_matrix(training: TrainingSet, settings: Settings) -> Floats:
    classes, counts = training.labels.classes.tolist(), training.class_counts()
    costs = weighted_costs(resolve_costs(training, settings), classes, counts)
    return costs - costs.diagonal()[:, None]


def _joined_figures(rest: FrontPoint, model: RuleModel, costs: Floats) -> Figures:
    """Given rules were not fitted, so their own counts estimate them."""
    given = model.rules[: model.origin["expert_rules"]]
    counts, misses = np.array(model.class_counts), costs.sum(axis=1) / max(len(costs) - 1, 1)
    left = counts - sum(np.array(rule.counts) for rule in given)
    right = sum(rule.counts[rule.head] for rule in given) + rest.accuracy * left.sum()
    lost = sum(costs[:, rule.head] @ rule.counts for rule in given) + rest.loss * (left @ misses)
    return Figures(float(right / counts.sum()), float(lost / max(counts @ misses, 1e-300)))


def _with_front(outcome: _Outcome) -> Tuning:
    """Keep the points that beat all smaller ones, and note them in the chosen model."""
    chosen, front = outcome.points[0], list[FrontPoint]()
    for point in sorted(outcome.points, key=lambda point: point.n_conditions):
        if point is not chosen and point.n_conditions == chosen.n_conditions:
            continue
        if front and point.n_conditions == front[-1].n_conditions:
            continue
        if not front or point.loss < front[-1].loss or math.isnan(point.loss):
            front.append(point)
    shown = front if any(point is chosen for point in front) else [*front, chosen]
    summaries = [
        {
            "n_conditions": point.n_conditions,
            "n_rules": point.model.n_rules,
            "accuracy": None if math.isnan(point.accuracy) else point.accuracy,
            "loss": None if math.isnan(point.loss) else point.loss,
            "chosen": point is chosen,
            "settings": {
                **point.model.origin["settings"],
                "max_total_conditions": point.n_conditions,
            },
        }
        for point in sorted(shown, key=lambda point: point.n_conditions)
        if outcome.trials > 1
    ]
    origin = {**chosen.model.origin, "trials": outcome.trials, "front": summaries}
    if outcome.interrupted:
        origin["interrupted"] = True
    model = replace(chosen.model, origin=origin)
    front = [point._replace(model=model) if point is chosen else point for point in front]
    return Tuning(model, chosen.settings, front, outcome.trials, outcome.examined, outcome.taught)


@cache
def _warm_up() -> None:
    """Compile or load the kernels, which is no part of a budget."""
    rng = np.random.default_rng(0)
    X = rng.random((60, 3))
    training = TrainingSet(as_table(X), as_labels(X[:, 0] + 0.5 * rng.random(60) > 0.7))
    _search(training, {}, Budget(trials=2), None)
