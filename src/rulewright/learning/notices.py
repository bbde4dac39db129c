"""What is suspicious about a fit. Each notice names its cure, and is given once for a whole job."""

import math
import shlex
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulewright.learning.binning.prepare import read_min_coverage
from rulewright.learning.settings import Settings
from rulewright.rules.assess.evaluate import evaluate
from rulewright.rules.decisions import decision_of
from rulewright.rules.labels import usual_class
from rulewright.rules.rule import Rule, Rules, as_number
from rulewright.runtime.errors import counted, listing, notify, silenced
from rulewright.tables.classes import positive_class
from rulewright.tables.convert import TrainingSet
from rulewright.tables.identifiers import FEW_VALUES, counts_rows, is_key
from rulewright.tables.table import CODED_KINDS, Labels, Table
from rulewright.tables.target import Target

_MANY_CLASSES = 100
_RARE = 0.2
_LIMITS = ("min_coverage", "max_conditions", "operators", "condition_cost", "min_evidence")
# A column gives the class away if it leaves no more than this share of the errors of guessing.
_ERRORS_LEFT = 0.025
_FEW_ERRORS = 20  # Any column might avoid so few by chance.
_ROWS_A_VALUE = 5  # With fewer, a column's values merely name the rows.
_MANY_NAMES = 100  # So many categories of so few rows stand for customers or cases.
_CLEARLY_DEARER = 1.05


def check_target(labels: Labels) -> None:
    """Before the fit, which so many classes make slow."""
    classes = labels.classes
    if len(classes) > _MANY_CLASSES and classes.dtype.kind in "iuf":
        notify(
            f"The target {labels.name!r} holds whole numbers from {classes[0]:,.0f} to "
            f"{classes[-1]:,.0f}, which are taken as {len(classes):,} classes with no order. If "
            "they are amounts, cut them into a few ranges, or choose another target (--target). "
            "If they are classes, turn them into text."
        )


def check_model(
    model: Rules, training: TrainingSet, settings: Settings, target: Target, command: str = ""
) -> None:
    """`command` is how the command line would fit the same data, if the fit came from there."""
    if not model.rules:
        caps = settings.max_rules, settings.max_total_conditions
        if 0 not in caps and model.positive is None:
            notify(f"No rule was learned. {_why_no_rules(model, settings, command)}")
        return
    if command and (little := _finds_little(model, settings, command)):
        notify(little)
    if command and model.scale:
        _check_cutoff(model, training, settings)
    table = training.table
    places = {column.name: j for j, column in enumerate(table.columns)}
    learned = model.rules[model.provenance.expert_rules :]
    tested = dict.fromkeys(test.column for rule in learned for test in rule.conditions)
    keys = [name for name in tested if _looks_like_key(table, places[name])]
    # `identifier_columns` has spoken of a named counter, unless the user chose the columns.
    spoken = table.named and settings.columns is None
    if new := [name for name in keys if not (spoken and counts_rows(table.values[places[name]]))]:
        notify(
            f"A rule tests {listing(new)}, whose whole numbers never repeat, as in a key or a row "
            "counter. Such a rule learns how the rows were numbered or sorted, and fails on new "
            f"ones. Unless it is a real quantity, {_leave_out(command)}."
        )
    if names := [name for name in tested if _names_cases(table, places[name], learned)]:
        notify(
            f"A rule lists values of {listing(names)}, which average under {_ROWS_A_VALUE} rows "
            "each. If they stand for customers or cases, the rule only remembers these, and "
            f"cross-validation will flatter it. To learn about new ones, {_leave_out(command)}."
        )
    _check_cost(model, settings, target, command)
    for name in _suspects(model) if len(places) > 1 else ():
        right = None if name in keys else _accuracy_alone(model, training, places[name])
        if right is not None:
            right = math.floor(1000 * right + 1e-6) / 1000  # 100.0% is every row.
            notify(
                f"Column {name!r} alone gives the class of {right:.1%} of the rows. If it is known "
                f"only after the outcome, or is made from it, {_leave_out(command)}."
            )
            break


def _has_costs(settings: Settings) -> bool:
    return settings.cost is not None or settings.class_weight is not None


def _leave_out(command: str) -> str:
    return "leave it out with --ignore" if command else "leave it out of X, or of `columns`"


def _check_cost(model: Rules, settings: Settings, target: Target, command: str) -> None:
    """A concept's default rule is never for its own class, however dear that is to miss."""
    if (
        not (decision_of(model).counts_decided_rows and target.has_costs)
        or model.positive is not None
    ):
        return
    classes, sizes, costs = list(model.classes), np.array(model.class_counts), target.costs
    rules = [rule for rule in model.every_rule if rule.counts]
    own, constant = sum(rule.counts @ costs[:, rule.head] for rule in rules), sizes @ costs
    if own > _CLEARLY_DEARER * constant.min() > 0:
        cure = "check the costs and the limits"
        if settings.positive is not None or vars(settings).get("strategy") == "concept":
            cure = f"learn a list, without {'--' if command else ''}positive, or lower the cost"
        notify(
            f"On its training rows this model costs {own / constant.min():.2f} times as much as "
            f"always answering {classes[constant.argmin()]!r}. To do better, {cure}."
        )


def _why_no_rules(model: Rules, settings: Settings, command: str) -> str:
    sizes = {k: size for k, size in enumerate(model.class_counts) if size}
    if len(sizes) < 2:
        return "All the rows have one class. Check the target, and any filter or weights."

    def spelt(name: str) -> str:
        return f"--{name.replace('_', '-')}" if command else name

    total, second = sum(sizes.values()), sorted(sizes.values())[-2]
    least = read_min_coverage(settings.min_coverage, total)
    if least >= min(2 * second, total):  # No such rule could be right for half of its rows.
        return (
            f"Each rule must cover {least:,.0f} rows, and the second largest class has only "
            f"{second:,.0f}: relax {spelt('min_coverage')}."
        )
    changed = model.provenance.settings
    limits = [spelt(name) if name in _LIMITS[:3] else name for name in _LIMITS if name in changed]
    relax = f" The limits may be too tight: relax {' or '.join(limits)}." if limits else ""
    # These may have kept good rules out, so nothing can be said of the table.
    if "stop" in changed:
        return (
            "None was found that passes the stopping criterion and is worth keeping. Relax "
            f"{spelt('stop')}, which says what to reject, or leave it out.{relax}"
        )
    if callable(vars(settings).get("search")):
        return (
            "The search function returned none that was accepted, was right more often than not, "
            f"and was worth keeping.{relax} To see its rules unpruned, give condition_cost=0, "
            "min_evidence=0 and simplify=False."
        )
    rarest = positive_class(model.class_counts)
    label, share = model.classes[rarest], sizes[rarest] / total
    # Among many classes of like size, the smallest is not what stands in the way.
    is_rare = share < _RARE * 2 / len(sizes) and max(sizes.values()) > total / 2
    if not is_rare or model.default.head == rarest:
        plain = "--learner plain" if command else "condition_cost=0 and min_evidence=0"
        return (
            f"No test of the columns does better than always answering "
            f"{model.classes[model.default.head]!r}, by more than chance would in "
            f"{counted(model.provenance.rows or 0, 'row')}.{relax} Add rows or other columns, or "
            f"see the weak rules of the default learner with {plain}."
        )
    if command:
        segments = _segments_command(command, label)
        balanced = "--class-weight balanced or --cost"
    else:
        segments = f"SegmentClassifier(positive={label!r}, review=0.05)"
        balanced = 'class_weight="balanced" or a cost'
    tilted = _has_costs(settings)
    return (
        f"Only {share:.1%} of the rows are {label!r}, and in no group that stands out from chance "
        f"is that the best answer.{relax} "
        + ("" if tilted else f"To make its rows count for more, give {balanced}. ")
        + f"To find the segments where it is most common: {segments}"
    )


def _finds_little(model: Rules, settings: Settings, command: str) -> str | None:
    """For rules that were left to seek accuracy, and so pass over most of a rare class."""
    rare = usual_class(model)
    is_plain = not _has_costs(settings)
    if (
        rare is None
        or not is_plain
        or model.positive is not None
        or not decision_of(model).counts_decided_rows
    ):
        return None
    label, events = model.classes[rare], model.class_counts[rare]
    caught = sum(rule.counts[rare] for rule in model.every_rule if rule.head == rare)
    if events >= _RARE * sum(model.class_counts) or caught >= events / 2:
        return None
    return (
        f"These rules find only {caught / events:.0%} of the {label!r} rows, as a rule must be "
        f"right more often than not. To find the segments where {label!r} is most common: "
        f"{_segments_command(command, label)}"
    )


def _check_cutoff(model: Rules, training: TrainingSet, settings: Settings) -> None:
    """With no costs, a points table is cut at even odds, which a rare class seldom reaches."""
    if _has_costs(settings):
        return
    assert model.positive is not None
    with silenced():
        figures = evaluate(model, *training).confusion.by_class[model.positive]
    if figures.rows < _RARE * sum(model.class_counts) and (figures.recall or 0.0) < 0.5:
        notify(
            f"The cutoff stands at even odds, and finds only {figures.recall or 0.0:.0%} of the "
            f"{model.classes[model.positive]!r} rows. To set it, give --cost, or save the table "
            "and run: rulewright cut MODEL DATA --review 10%"
        )


def _segments_command(command: str, label: Any) -> str:
    return f"{command} --positive {shlex.quote(str(label))} --review 5%"


def _looks_like_key(table: Table, j: int) -> bool:
    """Distinct whole numbers that are sorted, or fill their range, or are long and much alike."""
    name, kind, *_ = table.columns[j]
    if kind != "numeric" or table.n_rows < FEW_VALUES:
        return False
    values = table.values[j]
    if values.item(0) % 1 or values.item(0) == values.item(1) == values.item(2):
        return False
    first = values[:FEW_VALUES].tolist()  # These settle nearly every column.
    if len(set(first)) < 0.9 * FEW_VALUES or not all(map(float.is_integer, first)):
        return False
    if table.named and is_key(name, values):
        return True
    ordered = np.sort(values)  # Missing values come last.
    low, high = ordered.item(0), ordered.item(-1)
    n_distinct = 1 + np.count_nonzero(ordered[1:] != ordered[:-1])
    if n_distinct < 0.98 * len(values) or not math.isfinite(low + high) or (ordered % 1).any():
        return False
    rises = np.mean(values[1:] > values[:-1])
    in_order, is_dense = not 0.02 < rises < 0.98, high - low < 2 * len(values)
    return in_order or is_dense or 1e5 <= low <= high < 1.5 * low


def _names_cases(table: Table, j: int, rules: Sequence[Rule]) -> bool:
    """Whether rules pick out many categories of a column that has few rows of each."""
    name, kind, categories, *_ = table.columns[j]
    if kind != "categorical" or len(categories) < _MANY_NAMES:
        return False
    tests = [test for rule in rules for test in rule.conditions if test.column == name]
    if sum(test.size for test in tests) < FEW_VALUES:
        return False
    sizes = np.bincount(table.values[j].astype(np.intp) + 1)[1:]
    n_values = np.count_nonzero(sizes)
    return bool(n_values >= _MANY_NAMES and sizes.sum() < _ROWS_A_VALUE * n_values)


def _suspects(model: Rules) -> list[str]:
    """The columns of the weightiest rule and the most tested, unless the counts rule a leak out."""
    if decision_of(model).has_points:
        rule = max(model.rules, key=lambda rule: rule.points * sum(rule.counts))
    else:
        rules = model.every_rule
        errors = sum(sum(rule.counts) - rule.counts[rule.head] for rule in rules if rule.counts)
        if errors > 2 * _ERRORS_LEFT * (sum(model.class_counts) - max(model.class_counts)):
            return []
        rule = max(model.rules, key=lambda rule: sum(rule.counts))
    tests = Counter([test.column for each in model.rules for test in each.conditions])
    most_tested = [name for name, _ in tests.most_common(1)]
    return list(dict.fromkeys([*(test.column for test in rule.conditions), *most_tested]))


def _accuracy_alone(model: Rules, training: TrainingSet, j: int) -> float | None:
    """The share of rows that have the commonest class of their value, if that is nearly all."""
    table, labels, weights = training
    cells, n_classes = _cells(model, table, j), len(labels.classes)
    n_cells = int(cells.max()) + 1
    if n_cells * _ROWS_A_VALUE > table.n_rows or n_cells * n_classes > 10 * table.n_rows:
        return None
    counts = np.bincount(cells * n_classes + labels.codes, weights, n_cells * n_classes)
    counts = counts.reshape(n_cells, n_classes)
    total = counts.sum()
    guessing, errors = total - counts.sum(axis=0).max(), total - counts.max(axis=1).sum()
    is_leak = guessing >= _FEW_ERRORS and errors <= _ERRORS_LEFT * guessing
    return float(1 - errors / total) if is_leak else None


def _cells(model: Rules, table: Table, j: int) -> NDArray[np.intp]:
    """Number each row by its category, or by its place among the model's cuts. Missing is 0."""
    (name, kind, *_), values = table.columns[j], table.values[j]
    if kind in CODED_KINDS:
        return values.astype(np.intp) + 1
    tests = (test for rule in model.rules for test in rule.conditions if test.column == name)
    cuts: list[Any] = sorted({as_number(test.value) for test in tests if test.value is not None})
    return np.where(np.isnan(values), 0, np.searchsorted(np.array(cuts, np.float64), values) + 1)
