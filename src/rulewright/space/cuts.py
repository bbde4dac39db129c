"""Moving a model along its path to the point that suits given costs or a review budget."""

import math
from collections.abc import Mapping
from dataclasses import replace
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from rulewright.heuristics.tree import Floats
from rulewright.rules.assess.fingerprint import is_training_data
from rulewright.rules.assess.labelled import LabelledTable
from rulewright.rules.assess.recount import recount_rows
from rulewright.rules.assess.review import Demand, flagged_steps, read_demand
from rulewright.rules.decisions import decision_of, first_match_of, points_of
from rulewright.rules.decisions.shares import expected_shares
from rulewright.rules.model import RuleModel
from rulewright.rules.origin import CutNote
from rulewright.rules.rule import Rule
from rulewright.runtime.errors import RulewrightError, notify
from rulewright.space.ordering import as_list, in_best_order
from rulewright.space.paths import (
    Path,
    class_sizes,
    fitted_model,
    labelled_rows,
    path_class,
    step_order,
    trace,
)
from rulewright.tables.classes import positive_class
from rulewright.tables.costs import cost_matrix

_NO_DEMAND = Demand()


class BinaryCosts(NamedTuple):
    positive: int
    miss: float  # The cost of missing a positive.
    false_alarm: float


class Cut(NamedTuple):
    model: RuleModel
    path: Path  # Of the model before it was cut.
    point: int
    costs: Floats  # The expected cost of a row at each point of the path.
    binary_costs: BinaryCosts
    share: float


class Flagging(NamedTuple):
    """A model cut to a demand. Its figures are of the rows that it was cut on."""

    model: RuleModel
    demand: Demand
    flagged: float  # The share of the rows.
    precision: float
    recall: float


class Adjustment(NamedTuple):
    model: RuleModel  # After reordering and cutting.
    path: Path  # After reordering, before cutting.
    cut: Cut | None
    area_before: float | None  # Before reordering.
    flagging: Flagging | None = None


def best_cut(
    model: RuleModel,
    X: Any = None,
    y: Any = None,
    *,
    cost: Any = None,
    share: float | None = None,
    positive: Any = None,
    sample_weight: Any = None,
    review: float | str | None = None,
    min_precision: float | str | None = None,
) -> RuleModel:
    """Return the model cut to the least expected cost, or to a review budget or a precision.

    Args:
        X, y: The rows to count on. Without them, a list uses its training counts.
        cost: How much more it costs to miss a positive than to raise a false alarm, as 5 or "5:1";
            or the cost of missing each class, as {"bad": 5}; or a matrix, as for a learner.
        share: The share of positives where the model will be used. By default, that of the rows.
        positive: By default the class that is dearest to miss, or that the model is about.
        review: In place of a cost, flag at most this share of the rows, as 0.05 or "5%".
        min_precision: In place of a cost, flag as many rows as keep this precision.
    """
    model = fitted_model(model)
    rows = labelled_rows(model, X, y, sample_weight)
    if any(demand := read_demand(review, min_precision)):
        return adjust(model, rows, cost=cost, share=share, positive=positive, demand=demand).model
    return choose_cut(model, rows, binary_costs(model, rows, cost, positive), share).model


def adjust(
    model: RuleModel,
    rows: LabelledTable | None,
    *,
    cost: Any = None,
    share: float | None = None,
    positive: Any = None,
    reorder: bool = False,
    demand: Demand = _NO_DEMAND,
) -> Adjustment:
    """Trace a model's path, after reordering it if asked, and cut it if given what to cut for."""
    if any(demand):
        if cost is not None:
            raise RulewrightError(
                "A cost and a review budget or least precision each set the cut. Give one of them."
            )
        head = binary_costs(model, rows, None, positive).positive
        area = trace(model, rows, head).area if reorder else None
        ordered = in_best_order(model, rows, head) if reorder else model
        flagging = cut_to_demand(ordered, rows, head, demand, share)
        path = _expected_path(flagging.model, rows, head)
        return Adjustment(flagging.model, path, None, area, flagging)
    cutting = cost is not None or share is not None
    binary = binary_costs(model, rows, cost, positive) if cutting else None
    head = binary.positive if binary else path_class(model, positive, rows)
    ordered = in_best_order(model, rows, head) if reorder else model
    cut = choose_cut(ordered, rows, binary, share) if binary else None
    area_before = trace(model, rows, head).area if reorder else None
    path = cut.path if cut else _expected_path(ordered, rows, head)
    return Adjustment(cut.model if cut else ordered, path, cut, area_before)


def _expected_path(model: RuleModel, rows: LabelledTable | None, head: int) -> Path:
    """The path by the rates to expect, where segments have them: their counts were lucky."""
    path = trace(model, rows, head)
    if model.positive != head or not _has_expected_rates(model):
        return path
    counted = model if rows is None else recount_rows(model, rows)
    if not _has_expected_rates(counted):
        return path
    rules = counted.every_rule
    rates = [rules[at].rate for at in step_order(model, head)]
    steps = zip(rates, np.diff(path.p), np.diff(path.p + path.n), strict=True)
    p = np.cumsum([0.0, *(own if rate is None else rate * size for rate, own, size in steps)])
    return replace(path, p=p, n=path.p + path.n - p, is_expected=True)


def _has_expected_rates(model: RuleModel) -> bool:
    return any(rule.rate is not None for rule in model.rules)


def cut_to_demand(
    model: RuleModel,
    rows: LabelledTable | None,
    head: int,
    demand: Demand,
    share: float | None = None,
) -> Flagging:
    """Flag the rows with the highest rates, or values, as many as the demand allows.

    A list keeps all its rules, so it ranks as before and can be cut again. Only heads change.
    """
    is_directed, has_points = model.provenance.is_directed, decision_of(model).has_points
    may_be_directed = is_directed or (model.from_text and _has_expected_rates(model))
    if not has_points:
        model = _as_segments(model, rows, head)
    path = _expected_path(model, rows, head)
    p, n = np.diff(path.p), np.diff(path.n)
    order = list(range(len(p)))
    if not has_points:
        steps = [model.every_rule[at] for at in step_order(model, head)]
        by_value = not is_directed and all(step.value is not None for step in steps)
        order.sort(key=lambda at: -_worth(model, steps[at], head, by_value=by_value))
    if share is not None:
        p, n = p * _checked_share(share) / path.P, n * (1 - share) / path.N
    # Passing over a rule can free a row for getting worse, which a direction forbids.
    may_skip = not has_points and not is_directed
    taken = flagged_steps(p + n, p, order, demand, may_skip=may_skip)
    if has_points:
        assert rows is not None
        cut = _shifted(model, rows, head, taken[-1] + 1)
    else:
        places = step_order(model, head)
        chosen = {places[at] for at in taken}
        cut = _with_heads(model, head, chosen)
        if may_be_directed and max(chosen) >= len(chosen):
            notify(
                "The cut flags a rule below one that it does not flag. If the model must keep "
                "directions, check them again with `score --increasing` and `--decreasing`."
            )
    if demand.min_precision is not None and _is_optimistic(model, rows):
        notify(
            "The precision is counted on the training rows, so expect less of new ones. "
            "Cut on other labelled rows if you have them."
        )
    cut = _noted(cut, CutNote(str(path.positive), **demand._asdict()))
    events, flagged = float(p[taken].sum()), float((p + n)[taken].sum())
    return Flagging(cut, demand, flagged / (p + n).sum(), events / flagged, events / p.sum())


def _worth(model: RuleModel, rule: Rule, head: int, *, by_value: bool) -> float:
    """What one of a rule's rows is expected to bring, in events or in value."""
    rate = float(expected_shares(model, rule)[head])
    return rate * (rule.value or 0.0) / (rule.counts[head] or 1.0) if by_value else rate


def _is_optimistic(model: RuleModel, rows: LabelledTable | None) -> bool:
    if _has_expected_rates(model):
        return False
    return rows is None or bool(is_training_data(model, rows.X, rows.y))


def _as_segments(model: RuleModel, rows: LabelledTable | None, positive: int) -> RuleModel:
    """The list that decides as the model does, counted, and with its rates of one class."""
    if rows is not None:
        listed = recount_rows(as_list(model), rows)
    elif (decided := first_match_of(model).decided_rules) is not None:
        *rules, default = decided
        tried = tuple(rules[at] for at in decision_of(model).order)
        listed = replace(model, kind="list", rules=tried, default=default)
    else:
        trace(model, None, positive)  # Says which counts are lacking.
        listed = model
    if listed.positive != positive:
        plain = (rule._replace(rate=None, value=None) for rule in listed.every_rule)
        listed = replace(listed.with_rules(plain), value_column="")
    return replace(listed, positive=positive, class_weights=())


def _noted(model: RuleModel, note: CutNote) -> RuleModel:
    """Say in the origin what it was cut for. Held-out figures were of the uncut model."""
    origin = model.provenance
    rates = None if decision_of(model).counts_decided_rows else origin.rates
    return replace(model, provenance=origin.but(cut=note, validation=None, rates=rates))


def choose_cut(
    model: RuleModel, rows: LabelledTable | None, binary: BinaryCosts, share: float | None
) -> Cut:
    head, miss, false_alarm = binary
    path = _expected_path(model, rows, head)
    share = path.P / (path.P + path.N) if share is None else _checked_share(share)
    per_positive, per_negative = miss * share / path.P, false_alarm * (1 - share) / path.N
    costs = per_positive * (path.P - path.p) + per_negative * path.n
    cheapest = np.flatnonzero(costs <= costs.min() * (1 + 1e-12))
    point = int(cheapest[np.abs(cheapest - path.cut).argmin()])
    if decision_of(model).has_points:
        assert rows is not None
        stays = point == path.cut
        cut = (
            points_of(model).with_base_moved(model, head, 0)
            if stays
            else _shifted(model, rows, head, point)
        )
    else:
        counted = model if rows is None else recount_rows(as_list(model), rows)
        order = step_order(counted if model.positive is None else model, head)
        # With these weights, its probabilities cross one half where its predictions change.
        class_weights = [1.0] * len(counted.classes)
        class_weights[head] = per_positive / per_negative
        cut = replace(
            _relabelled(counted, head, {*order[:point]}), class_weights=tuple(class_weights)
        )
    note = CutNote(str(path.positive), miss / false_alarm, share)
    return Cut(_noted(cut, note), path, point, costs, binary, share)


def binary_costs(
    model: RuleModel, rows: LabelledTable | None, cost: Any, positive: Any
) -> BinaryCosts:
    if len(model.classes) < 2:
        raise RulewrightError(
            "This model knows one class, so it has no cut. Fit it on two or more."
        )
    head = path_class(model, positive, rows)
    if _is_ratio(cost):
        return BinaryCosts(
            head, float(cost_matrix(cost, ("positive", "negative"), (1, 2))[0, 1]), 1.0
        )
    matrix = cost_matrix(cost, model.classes, ())
    regrets = matrix - matrix.diagonal()[:, None]
    is_dearest = regrets.max(axis=1) == regrets.max()
    if positive is None and not is_dearest[head]:
        head = positive_class(np.maximum(class_sizes(model, rows), 1e-300) * is_dearest)
    misses, false_alarms = np.delete(regrets[head], head), np.delete(regrets[:, head], head)
    if np.ptp(misses) or np.ptp(false_alarms) or not false_alarms[0]:
        raise RulewrightError(
            f"A cut weighs {model.classes[head]!r} against all other classes as one, but these "
            "costs tell the others apart. Give one ratio, or fit a model with the whole costs."
        )
    return BinaryCosts(head, float(misses[0]), float(false_alarms[0]))


def best_ratios(path: Path, share: float | None = None) -> dict[int, tuple[float, float]]:
    """For each corner of the hull, the lowest and highest cost ratio at which it is best."""
    corners = list(path.hull)
    gained, lost = np.diff(path.p[corners]), np.diff(path.n[corners])
    scale = 1 if share is None else (1 - share) / share * path.P / path.N
    with np.errstate(divide="ignore"):
        bounds = [0.0, *(scale * lost / gained).tolist(), math.inf]
    return {at: (bounds[i], bounds[i + 1]) for i, at in enumerate(corners)}


def _is_ratio(cost: Any) -> bool:
    if isinstance(cost, str):
        return "=" not in cost and ";" not in cost
    return not isinstance(cost, Mapping) and not hasattr(cost, "__len__")


def _checked_share(share: Any) -> float:
    if not (isinstance(share, Real) and 0 < float(share) < 1):
        raise RulewrightError(
            f"The share of positives is {share!r}. Make it a number between 0 and 1, such as 0.05."
        )
    return float(share)


def _with_heads(model: RuleModel, positive: int, flagged: set[int]) -> RuleModel:
    """Make these rules say positive, and the others not."""
    rules = list(model.every_rule)
    for at, rule in enumerate(rules):
        if at in flagged:
            rules[at] = rule._replace(head=positive)
        elif rule.head == positive:
            rules[at] = rule._replace(head=_runner_up(model, rule))
    return model.with_rules(rules)


def _relabelled(model: RuleModel, positive: int, flagged: set[int]) -> RuleModel:
    """The same in as few rules, unless they are segments, which still rank."""
    model = _with_heads(model, positive, flagged)
    if model.positive is not None:
        return model
    rules = list(model.every_rule)
    default = rules.pop()
    while rules and rules[-1].head == default.head:
        pooled = np.add(rules.pop().counts, default.counts)
        default = default._replace(counts=tuple(pooled.tolist()))
    return replace(model, rules=tuple(rules), default=default)


def _runner_up(model: RuleModel, rule: Rule) -> int:
    others = (at for at in range(len(model.classes)) if at != rule.head)
    return max(others, key=lambda at: (rule.counts[at], at == model.default.head))


def _shifted(model: RuleModel, rows: LabelledTable, positive: int, point: int) -> RuleModel:
    """Change a scorecard's base points so that it divides halfway between two steps."""
    seen = np.unique(points_of(model).leads(rows.table, positive))[::-1].tolist()
    above, below = [seen[0] + 1, *seen, seen[-1] - 1][point : point + 2]
    return points_of(model).with_base_moved(model, positive, -((above + below) // 2))
