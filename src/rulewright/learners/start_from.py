"""Keeping an expert's rules exactly as they are, and learning the rest."""

import os
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from rulewright.errors import RulewrightError, notify
from rulewright.files import PathLike
from rulewright.learners import boosted
from rulewright.learners.fit import (
    Fit,
    Settings,
    describe_origin,
    resolve_costs,
    split_settings,
)
from rulewright.rules.costs import weighted_costs
from rulewright.rules.directions import Violation, violations
from rulewright.rules.fingerprint import with_fingerprint
from rulewright.rules.labels import plain_labels
from rulewright.rules.model import RuleModel, as_model
from rulewright.rules.predictor import coverage_blocks, deciding_rules, decision_order, scores
from rulewright.rules.rule import Rule, used_columns
from rulewright.rules.storage import load_rules
from rulewright.rules.text.lexer import example_text
from rulewright.rules.text.resolve import from_text
from rulewright.tables.align import align
from rulewright.tables.convert import TrainingSet
from rulewright.tables.table import Table
from rulewright.training.decode import decode
from rulewright.training.directions import read_monotonic_cst, with_pooled_rates
from rulewright.training.prepare import prepare, read_min_coverage
from rulewright.training.progress import Progress
from rulewright.training.task import Task
from rulewright.validation import whole_number

_Show = Callable[[float], None] | None

_HOW_TO_LEARN = {
    "list": "Use a learner of lists, such as the default.",
    "set": "Use the default learner with the strategy 'set', or unordered CN2.",
    "scorecard": "Use the boosted learner.",
}


def read_expert(source: RuleModel | PathLike, training: TrainingSet) -> RuleModel:
    """Read rules, and check that they are about this table's columns and classes."""
    columns, classes = training.table.columns, plain_labels(training.labels.classes)
    if isinstance(source, RuleModel):
        return as_model(from_text(str(source), columns, classes))
    if isinstance(source, str) and " THEN " in source.upper() and not os.path.exists(source):  # noqa: PTH110
        return as_model(from_text(source, columns, classes, needs_else=False))
    if not isinstance(source, str | os.PathLike):
        raise RulewrightError(
            f"Cannot start from a {type(source).__name__}. Give a RuleModel, rule text, or a path."
        )
    return as_model(load_rules(source, columns, classes, needs_else=False))


def fit_after(
    expert: RuleModel,
    learner: str,
    fit: Fit,
    training: TrainingSet,
    settings: Settings,
    show: _Show = None,
) -> RuleModel:
    """Return the expert's rules followed by learned ones. The default rule is learned anew.

    The expert's rules count towards `max_rules` and `max_total_conditions`. The other limits are
    for the learned rules.
    """
    if learner == "segments":
        raise RulewrightError(
            "Segments cannot start from given rules, whose rates on new rows are unknown. Add the "
            "rules to the saved segments, count them on other rows with `score --out`, and flag "
            "them with `cut --review`."
        )
    if (expert.kind == "scorecard") != (learner == "boosted"):
        raise _other_kind(expert, "a scorecard" if learner == "boosted" else "no points")
    fixed = {**resolve_costs(training, settings), "max_rules": _rules_left(expert, settings)}
    if settings.get("max_total_conditions") is not None:
        fixed["max_total_conditions"] = _conditions_left(expert, settings["max_total_conditions"])
    directions = _kept_directions(expert, training, settings)
    if expert.kind == "scorecard":
        model = _joined(expert, training, _learn_points(expert, training, fixed, show))
    elif expert.kind == "list":
        model = _joined(expert, training, _learn_rest(expert, fit, training, fixed, show))
    else:
        # A set's rules are read alone, so each is learned against the rows that the expert covers.
        joined = _joined(expert, training, fit(training, {**fixed, "max_rules": None}, show))
        model = _keep_useful(joined.recount(*training), expert.n_rules, training, fixed)
    origin = {
        **model.origin,
        "settings": _as_given(model.origin.get("settings", {}), settings),
        "rows": training.table.n_rows,
        "expert_rules": expert.n_rules,
    }
    model = replace(model, origin=origin).recount(*training)
    model = _keep_directions(model, expert.n_rules, directions)
    return with_fingerprint(model, training.table, training.labels)


def _kept_directions(
    expert: RuleModel, training: TrainingSet, settings: Settings
) -> dict[str, int]:
    """The directions that are asked for. Given rules that break one are refused."""
    signs = read_monotonic_cst(settings.get("monotonic_cst"), training.table, training.labels)
    if signs is None:
        return {}
    directions = {training.table.columns[j].name: signs.item(j) for j in signs.nonzero()[0]}
    bare = tuple(rule._replace(counts=(), rate=None) for rule in expert.rules)
    # Whatever is learned may follow the given rules, so they must hold before either class.
    for head in (0, 1) if expert.kind != "set" else ():
        for found in violations(replace(expert, rules=bare, default=Rule((), head)), directions, 1):
            raise _broken(found, expert.n_rules)
    return directions


def _keep_directions(model: RuleModel, n_given: int, directions: dict[str, int]) -> RuleModel:
    """The given rules cannot be moved, so a list whose rates are out of order has them pooled."""
    if directions and model.kind == "list" and violations(model, directions, 1):
        model = with_pooled_rates(model)
        notify(
            "The rules' own rates would break a direction, so those that are out of order share "
            "one rate, which is printed beside them."
        )
    for found in violations(model, directions, 1) if directions else ():
        raise _broken(found, n_given)
    return model


def _broken(found: Violation, n_given: int) -> RulewrightError:
    numbers = sorted({number for side in found.rules for number in side if 0 < number <= n_given})
    low, high = (example_text(row[found.column]) for row in found.rows)
    what = "rate" if found.predictions[0] == found.predictions[1] else "prediction"
    return RulewrightError(
        f"The rules to start from break the direction of {found.column!r}: from {low} to {high} "
        f"the {what} moves the wrong way, by rule {' and '.join(map(str, numbers))}. Change or "
        "reorder the rules, or leave the direction out."
    )


def _rules_left(expert: RuleModel, settings: Settings) -> int | None:
    if settings.get("max_rules") is None:
        return None
    most = whole_number("max_rules", settings["max_rules"], 0)
    if most < expert.n_rules:
        raise RulewrightError(
            f"max_rules is {most}, and the rules to start from are already {expert.n_rules}. "
            "Raise the limit, or start from fewer rules."
        )
    return most - expert.n_rules


def _conditions_left(expert: RuleModel, limit: int) -> int:
    most = whole_number("max_total_conditions", limit, 0)
    if most < expert.n_conditions:
        raise RulewrightError(
            f"max_total_conditions is {most}, and the rules to start from already have "
            f"{expert.n_conditions}. Raise the limit, or start from fewer rules."
        )
    return most - expert.n_conditions


def _learn_rest(
    expert: RuleModel, fit: Fit, training: TrainingSet, settings: Settings, show: _Show
) -> RuleModel:
    left = deciding_rules(expert, _coded(expert, training)) == expert.n_rules
    if training.weights is not None:
        left &= training.weights > 0
    if by_class := settings.get("class_weight"):
        left &= np.array(list(by_class.values()))[training.labels.codes] > 0
    weights = np.ones(len(left)) if training.weights is None else training.weights
    least = read_min_coverage(settings.get("min_coverage"), float(weights.sum()))
    if left.any() and least <= (rest := float(weights[left].sum())):
        if least:  # As a share, which means the same when the rest's weights are scaled anew.
            settings = {**settings, "min_coverage": least / rest if least < rest else "100%"}
        return fit(training.take(left), settings, show)
    return fit(training, {**settings, "max_rules": 0}, show)


def _learn_points(
    expert: RuleModel, training: TrainingSet, settings: Settings, show: _Show
) -> RuleModel:
    shared, options = split_settings("boosted", settings)
    task = prepare(*training, **shared)
    task.progress = Progress(show)
    theory = boosted.learn(
        task, scores(replace(expert, base_points=()), _coded(expert, task)), **options
    )
    return decode(task, theory, describe_origin(task, "boosted", settings))


def _keep_useful(
    model: RuleModel, n_kept: int, training: TrainingSet, settings: Settings
) -> RuleModel:
    """To a set's first rules, add one by one the rule that saves most, while any saves."""
    costs = weighted_costs(settings, list(model.classes), training.class_counts())
    true = training.labels.codes
    weights = np.ones(len(true)) if training.weights is None else training.weights
    fires = np.hstack([fired for _, fired in coverage_blocks(model, _coded(model, training))])
    ranks = np.argsort(decision_order(model))
    deciding_rank, answer = (
        np.full(len(true), model.n_rules),
        np.full(len(true), model.default.head),
    )

    def taken_by(at: int) -> NDArray[np.intp]:
        return np.flatnonzero(fires[at] & (ranks[at] < deciding_rank))

    def saving(at: int) -> float:
        rows = taken_by(at)
        change = costs[true[rows], answer[rows]] - costs[true[rows], model.rules[at].head]
        return float(change @ weights[rows])

    kept: list[int] = []
    waiting = list(range(model.n_rules))
    max_new = settings["max_rules"]
    while waiting and (max_new is None or len(kept) < n_kept + max_new):
        at = waiting[0] if len(kept) < n_kept else max(waiting, key=saving)
        if len(kept) >= n_kept and saving(at) <= 0:
            break
        rows = taken_by(at)
        deciding_rank[rows], answer[rows] = ranks[at], model.rules[at].head
        kept.append(at)
        waiting.remove(at)
    return replace(model, rules=tuple(model.rules[at] for at in sorted(kept)))


def _coded(model: RuleModel, rows: TrainingSet | Task) -> Table:
    return align(rows.table, used_columns(model), model.columns)


def _joined(expert: RuleModel, training: TrainingSet, learned: RuleModel) -> RuleModel:
    if learned.kind != expert.kind:
        raise _other_kind(expert, f"a {learned.kind}")
    default, given = learned.default, expert.default
    if learned.classes[default.head] == expert.classes[given.head]:
        default = default._replace(name=given.name, comment=given.comment)
    elif given.name or given.comment:
        notify("The default rule now gives another class, so its name and comment are dropped.")
    # A segment's rate was of other rows, and the joined rules are about to be recounted.
    kept = tuple(rule._replace(rate=None, value=None) for rule in expert.rules)
    return replace(
        learned, rules=kept + learned.rules, default=default, columns=training.table.columns
    )


def _other_kind(expert: RuleModel, gives: str) -> RulewrightError:
    return RulewrightError(
        f"The rules to start from are a {expert.kind}, and this learner gives {gives}. "
        f"{_HOW_TO_LEARN[expert.kind]}"
    )


def _as_given(used: Settings, given: Settings) -> Settings:
    """The settings for a model's origin: the user's, and not those worked out for the rest."""
    changed = ("max_rules", "max_total_conditions", "min_coverage", "cost", "class_weight")
    own = {name: given[name] for name in changed if given.get(name) is not None}
    return {
        **used,
        **{name: v if isinstance(v, int | float) else str(v) for name, v in own.items()},
    }
