"""One offline page about a model and how it does on some rows."""

import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec
import numpy as np

from rulewright.learning.task import rarest_first
from rulewright.rules.assess.confusion import Confusion
from rulewright.rules.assess.labelled import LabelledTable
from rulewright.rules.assess.monitor import Monitoring
from rulewright.rules.assess.performance import (
    USUAL_REVIEW,
    at_budget_of,
    held_out,
    stated_review,
    training_rows,
)
from rulewright.rules.assess.protected import GroupReport, groups_if_any
from rulewright.rules.assess.share import Share
from rulewright.rules.decisions import decision_of, first_match_of
from rulewright.rules.labels import class_index, plain_labels
from rulewright.rules.model import RuleModel
from rulewright.rules.origin import Performance
from rulewright.runtime.errors import RulewrightError
from rulewright.runtime.files import PathLike, write_text
from rulewright.space.paths import Path, class_sizes, fitted_model, labelled_rows, path_class, trace
from rulewright.tables.columns import category_text
from rulewright.tables.table import CODED_KINDS, MISSING
from rulewright.tables.weights import effective_rows
from rulewright.views.model import checks, plain_language
from rulewright.views.model.gains_plots import gains_figure, group_figures
from rulewright.views.model.points_table import points_view
from rulewright.views.model.protected import CAUTION, sections
from rulewright.views.model.rule_layout import LONGEST_SET, SHOWN_OF_SET
from rulewright.views.model.scores import is_about_rare_event, largest_mistakes
from rulewright.views.pages import image_source, render
from rulewright.views.pn.paths import plot_path
from rulewright.views.style import literal, new_figure

_MOST_PATHS = 6


@dataclass(frozen=True)
class Report:
    html: str
    result: Monitoring
    groups: GroupReport | None


class ComparedColumn(NamedTuple):
    """A column of the table that sets training beside test."""

    name: str
    is_fair: bool  # Whether the model did not learn from these rows.
    accuracy: float | None
    majority_accuracy: float | None
    performance: Performance | None


def model_report(
    model: RuleModel,
    X: Any,
    y: Any,
    *,
    sample_weight: Any = None,
    positive: Any = None,
    data_name: str = "the given table",
    by: Any = None,
    review: float | str | None = None,
    value: Any = None,
    title: str | None = None,
    class_names: Mapping[Any, str] | None = None,
    protected: Any = None,
    favourable: bool | None = None,
    out: PathLike | None = None,
) -> str:
    """The page that `rulewright report` writes. With `out`, it is also saved there.

    `by`, `positive`, `review` and `value` are as in `RuleModel.evaluate`. `class_names` gives the
    words for some classes, as in {1: "fraud"}. `protected` and `favourable` are as in
    `RuleModel.groups`.
    """
    report = make_report(
        fitted_model(model),
        X,
        y,
        sample_weight,
        data_name=data_name,
        positive=positive,
        by=by,
        review=review,
        value=value,
        title=title,
        class_names=class_names,
        protected=protected,
        favourable=favourable,
    )
    if out is not None:
        write_text(out, report.html)
    return report.html


def make_report(
    model: RuleModel,
    X: Any,
    y: Any,
    weights: Any,
    *,
    data_name: str,
    positive: Any = None,
    by: Any = None,
    review: float | str | None = None,
    value: Any = None,
    title: str | None = None,
    class_names: Mapping[Any, str] | None = None,
    protected: Any = None,
    favourable: bool | None = None,
) -> Report:
    if y is None:
        raise RulewrightError("A report needs labelled rows. Give their classes, y.")
    options = {"review": review, "value": value, "sample_weight": weights}
    result = model.evaluate(X, y, by, positive=positive, **options)
    groups = groups_if_any(
        model, X, y, protected, positive=positive, favourable=favourable, sample_weight=weights
    )
    asked = review is not None and result.performance is not None
    rare = asked or is_about_rare_event(model, result)
    with warnings.catch_warnings():
        # Reading the rows again would repeat their notices. A browser has its own fonts.
        warnings.simplefilter("ignore")
        if rare and not result.one_class:  # Every rate is then the event's.
            result = model.evaluate(X, y, by, positive=result.positive, **options)
        rows = labelled_rows(model, X, y, weights)
        assert rows is not None and result.evaluation is not None
        confusion = result.evaluation.confusion
        names = _class_names(model, confusion, class_names or {})
        compared = _compared(model, result)
        drawn = result.positive if rare else positive
        unit = "weight" if result.weighted else "rows"
        paths = [(path, _picture(path, names, unit)) for path in _paths(model, rows, drawn)]
        gains = _gains_picture(result, compared, names) if rare else None
        trends = [image_source(one) for one in group_figures(result)]
    # Intervals rest on the number of equal rows that would say as much, whatever the weights' unit.
    accuracy = Share(confusion.accuracy, effective_rows(rows.weights / rows.weights.max()))
    tested = {column.name for column in rows.table.columns}
    html = render(
        "report.html",
        model=model,
        decision=decision_of(model),
        title=title,
        data_name=data_name,
        result=result,
        rare=rare,
        one_class=result.one_class,
        judged=result.is_test and bool(model.class_counts),
        failures=list(checks.failure_lines(result)),
        group_verdicts=checks.group_verdicts(result),
        seen_words=checks.SEEN_WORDS.get(result.seen),
        own_budget=review is None and stated_review(model) is None and _is_flagged_share(result),
        n_rows=result.overall.rows,
        weighted=result.weighted,
        confusion=confusion,
        accuracy_interval=accuracy.interval(),
        compared=compared,
        lead=_leading(compared, result, rare),
        classes=list(names.values()),
        mistakes=largest_mistakes(confusion),
        rules=list(_rules(model, result)),
        points=points_view(model, rows),
        protected=sections(groups, _name_of(groups.positive, names)) if groups else [],
        caution=CAUTION,
        gains=gains,
        trends=trends,
        paths=paths,
        columns=list(_columns(model, rows)),
        unused=[column.name for column in model.columns if column.name not in tested],
        facts=list(plain_language.model_facts(model, list(names.values()))),
        longest_set=LONGEST_SET,
        shown_of_set=SHOWN_OF_SET,
        amount=checks.amount_text,
        percent=checks.percent_or_dash,
        budget=checks.budget_text,
        lift=checks.lift_text,
        onset_name=checks.onset_name,
        group_name=checks.group_name,
        text=lambda label: _name_of(label, names),
    )
    return Report(html, result, groups)


def _class_names(
    model: RuleModel, confusion: Confusion, given: Mapping[Any, str]
) -> dict[Any, str]:
    names = {label: category_text(label) for label in confusion.classes}
    for label, name in given.items():
        names[confusion.classes[class_index(model, label)]] = str(name)
    return names


def _name_of(label: Any, names: Mapping[Any, str]) -> str:
    return names[plain_labels([label])[0]]


def _compared(model: RuleModel, result: Monitoring) -> list[ComparedColumn]:
    """These rows, then the held-out figures that the model keeps, then its training counts."""
    here, found = result.held_out(""), result.performance
    name = "these rows" + f" ({result.seen})" * result.seen.endswith("training")
    compared = [ComparedColumn(name, result.is_test, here.accuracy, here.majority_accuracy, found)]
    for held in held_out(model).values():
        if msgspec.structs.replace(held, source="", performance=here.performance) == here:
            continue  # These rows are the test file.
        name = f"test file {held.source}" if held.source else "cross-validation"
        kept = at_budget_of(held.performance, found) if held.performance and found else None
        compared.append(ComparedColumn(name, True, held.accuracy, held.majority_accuracy, kept))
    if found is not None and result.is_test:
        head = class_index(model, result.positive)
        if (counted := training_rows(model, head)) is not None:
            right = sum(
                rule.counts[rule.head] for rule in first_match_of(model).decided_rules or ()
            )
            total = float(counted.weights.sum()) or 1.0
            commonest = max(model.class_counts) / total if model.class_counts else None
            in_training = counted.performance(model, head, found.review)
            compared.append(
                ComparedColumn("training", False, right / total, commonest, in_training)
            )
    return compared


def _leading(compared: list[ComparedColumn], result: Monitoring, rare: bool) -> ComparedColumn:
    """The first figures that are a fair test, or else those of these rows."""
    fair = (one for one in compared if one.is_fair and (one.performance or not rare))
    return next(fair, compared[0])


def _is_flagged_share(result: Monitoring) -> bool:
    return result.performance is not None and result.performance.review != USUAL_REVIEW


def _gains_picture(
    result: Monitoring, compared: list[ComparedColumn], names: Mapping[Any, str]
) -> str:
    assert result.gains is not None and result.performance is not None
    others = {one.name: one.performance for one in compared[1:] if one.performance}
    event, review = _name_of(result.positive, names), result.performance.review
    return image_source(gains_figure(result.gains, compared[0].name, review, event, others))


def _rules(model: RuleModel, result: Monitoring) -> Iterator[dict[str, Any]]:
    """In the order in which they are tried, so that a reader can apply a set as a list."""
    assert result.evaluation is not None
    rules, found = model.every_rule, 0.0
    default = [] if decision_of(model).has_points else [model.n_rules]
    for at in (*decision_of(model).order, *default):
        check = result.overall.rules[at]
        found += check.recall or 0.0
        yield {
            "figures": result.evaluation.rules[at],
            "check": check,
            "found": min(1.0, round(found, 12)),
            "clauses": plain_language.clauses(rules[at]),
            "rule": rules[at],
        }


def _paths(model: RuleModel, rows: LabelledTable, positive: Any) -> list[Path]:
    """With two classes, one path is the mirror of the other."""
    if positive is not None:
        return [trace(model, rows, path_class(model, positive, rows))]
    present = np.unique(rows.true[rows.weights > 0])
    if len(present) < 2:
        return []
    if len(model.classes) == 2 and {0, 1} <= set(present):
        return [trace(model, rows, path_class(model, None, rows))]
    drawn = [head for head in rarest_first(class_sizes(model, rows).tolist()) if head in present][
        :_MOST_PATHS
    ]
    return [trace(model, rows, head) for head in drawn]


def _picture(path: Path, names: Mapping[Any, str], unit: str) -> str:
    figure = new_figure(4.5, 3.7)
    # A scorecard has a step for every score, which are too many to name.
    named, label = "default" in path.steps, _name_of(path.positive, names)
    ax = plot_path(path, ax=figure.add_subplot(), names=named, label=label)
    name = literal(label, longest=24)
    ax.set(xlabel=f"other {unit} taken (n)", ylabel=f"“{name}” {unit} taken (p)")
    ax.set_box_aspect(None)
    return image_source(figure)


def _columns(model: RuleModel, rows: LabelledTable) -> Iterator[dict[str, Any]]:
    numbers: dict[str, list[int]] = {}
    for number, rule in enumerate(model.rules, 1):
        for name in {condition.column for condition in rule.conditions}:
            numbers.setdefault(name, []).append(number)
    pairs = zip(rows.table.columns, rows.table.values, strict=True)
    for column, cells in sorted(pairs, key=lambda pair: -len(numbers[pair[0].name])):
        missing = cells == MISSING if column.kind in CODED_KINDS else np.isnan(cells)
        yield {
            "name": column.name,
            "holds": plain_language.KIND_WORDS[column.kind],
            "order": column.categories if column.kind == "ordered" else (),
            "rules": numbers[column.name],
            "missing": int(missing.sum()),
        }
