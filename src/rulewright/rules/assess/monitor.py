"""A model on new rows: each rule's training figures beside its new ones, in all and by group."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulewright.rules.assess.curve import Gains
from rulewright.rules.assess.evaluate import Evaluation, evaluation_of
from rulewright.rules.assess.group_sums import GroupSums, Question, sum_groups
from rulewright.rules.assess.grouping import Grouping, grouping, own_value_column, row_values
from rulewright.rules.assess.labelled import labelled_table
from rulewright.rules.assess.performance import review_budget
from rulewright.rules.assess.share import Share, Sums
from rulewright.rules.assess.tally import members_of
from rulewright.rules.assess.verdicts import (
    FAILING,
    Rates,
    rule_drift,
    rule_verdict,
    significance_level,
)
from rulewright.rules.decisions import decision_of
from rulewright.rules.decisions.shares import expected_shares
from rulewright.rules.frames import as_kind, frame_kind
from rulewright.rules.labels import class_index, plain_labels, usual_class
from rulewright.rules.origin import HeldOut, Performance
from rulewright.rules.rule import Label, Rule, Rules, rule_numbers
from rulewright.runtime.errors import RulewrightError

if TYPE_CHECKING:
    from narwhals import Implementation

Floats = NDArray[np.float64]

RARE = 0.25  # Below this share of the rows, a class is a rare event.
_MOST_CHECKS = 1_000_000


class RuleCheck(NamedTuple):
    """One rule on one group of rows. A figure is None where nothing defines it.

    A rule's rows are those that it decides in a list, and otherwise all that it fires on. `rows`
    and `events` count rows; shares and rates heed the weights.
    """

    rule: int  # From 1; 0 is the default rule.
    text: str
    label: Label  # The class that the rates are of.
    train_rows: float | None
    train_share: float | None
    train_rate: float | None
    train_lift: float | None
    rows: int
    share: float | None
    drift: str | None
    events: int | None = None
    rate: float | None = None
    low: float | None = None
    high: float | None = None
    lift: float | None = None
    base_rate: float | None = None
    recall: float | None = None
    value: float | None = None
    verdict: str | None = None  # With no labels, the drift.

    @property
    def fails(self) -> bool:
        """The default rule takes whatever the others leave, so its verdict fails nothing."""
        return self.rule > 0 and self.verdict in FAILING


class GroupCheck(NamedTuple):
    group: Any
    rows: int
    flagged: float | None  # The share of the rows put in the positive class.
    base_rate: float | None
    accuracy: float | None
    performance: Performance | None
    rules: tuple[RuleCheck, ...]  # In the model's order, with the default rule last.


@dataclass(frozen=True, repr=False)
class Monitoring:
    """What `model.evaluate` found. `to_frame` has a row for each rule, and each group."""

    overall: GroupCheck
    groups: tuple[GroupCheck, ...]
    by: str | None
    positive: Label | None
    one_class: bool  # Whether every rule's rate is of the positive class, and not of its own.
    weighted: bool
    evaluation: Evaluation | None  # None if the rows have no labels.
    gains: Gains | None
    kind: Implementation | None = field(default=None, compare=False)

    @property
    def accuracy(self) -> float | None:
        return self.overall.accuracy

    @property
    def performance(self) -> Performance | None:
        """ROC area, average precision, and recall and lift at the review budget."""
        return self.overall.performance

    @property
    def failures(self) -> list[tuple[GroupCheck, RuleCheck]]:
        """Each failing verdict, on all the rows and then in each group."""
        groups = (self.overall, *self.groups)
        return [(group, check) for group in groups for check in group.rules if check.fails]

    def held_out(self, source: str) -> HeldOut:
        """The figures that a model file keeps of its test."""
        assert self.evaluation is not None
        confusion = self.evaluation.confusion
        accuracies = confusion.accuracy, confusion.majority_accuracy
        return HeldOut(source, self.overall.rows, 0, *accuracies, self.performance)

    def check_judged(self) -> None:
        """Refuse to pass a model whose rules could not have failed."""
        if unjudged := [check.rule for check in self.overall.rules[:-1] if check.verdict is None]:
            raise RulewrightError(
                f"Rule {unjudged[0]} has no training counts, so it cannot be checked. Count it "
                "first: `rulewright score MODEL DATA --out NEW.json`."
            )

    def to_frame(self) -> Any:
        """The figures, in the kind of frame that was evaluated, or else in polars."""
        import polars as pl

        groups = self.groups or (self.overall,)
        checks = [check for group in groups for check in group.rules]
        types: dict[str, Any] = dict.fromkeys(RuleCheck._fields, pl.Float64)
        types |= dict.fromkeys(("rule", "rows", "events"), pl.Int64)
        types |= dict.fromkeys(("text", "drift", "verdict"), pl.String) | {"label": None}
        frame = pl.DataFrame(
            pl.Series(name, [getattr(check, name) for check in checks], dtype)
            for name, dtype in types.items()
        ).rename({"label": "class"})
        if frame["value"].null_count() == len(frame):
            frame = frame.drop("value")
        if self.groups:
            labels = [group.group for group in groups for _ in group.rules]
            frame = frame.insert_column(0, pl.Series("group", labels))
        return as_kind(frame, self.kind)

    def __repr__(self) -> str:
        parts = [f"{self.overall.rows:,} rows"]
        if self.accuracy is not None:
            parts.append(f"accuracy {self.accuracy:.1%}")
        if found := self.performance:
            parts.append(f"ROC area {found.roc_area:.3f}")
            parts.append(f"recall {found.recall:.1%} at {100 * found.review:.3g}% reviewed")
        failing = sorted({check.rule for _, check in self.failures})
        return f"<Monitoring: {', '.join(parts)}; failing rules: {failing or 'none'}>"

    def _repr_html_(self) -> str:
        from html import escape

        table = getattr(self.to_frame(), "_repr_html_", str)()
        return f"<p>{escape(repr(self)[1:-1])}</p>{table or ''}"


def monitor(
    model: Rules,
    X: Any,
    y: Any = None,
    by: Any = None,
    *,
    positive: Any = None,
    review: Any = None,
    value: Any = None,
    sample_weight: Any = None,
) -> Monitoring:
    """See `RuleModel.evaluate`."""
    question = read_question(model, positive, review, value)
    labelled = labelled_table(model, X, y, sample_weight)
    groups = None if by is None else grouping(X, by)
    check_groups(model, groups)
    scale = float(labelled.weights.max())
    tally = sum_groups(model, question, labelled, amounts_of(model, question, X), groups, scale)
    return judge(model, question, tally, labelled.classes, groups, frame_kind(X))


def read_question(model: Rules, positive: Any, review: Any, value: Any) -> Question:
    head = usual_class(model) if positive is None else class_index(model, positive)
    if head is None and (review is not None or value is not None):
        raise RulewrightError("A review budget or a value is about one class. Name the positive.")
    focus = head if positive is not None or _is_about(model, head) else None
    return Question(head, focus, review_budget(model, review), value)


def amounts_of(model: Rules, question: Question, X: Any) -> Floats | None:
    value = question.value
    if value is None and question.head == model.positive:
        value = own_value_column(model, X)
    return None if value is None else row_values(X, value)


def check_groups(model: Rules, groups: Grouping | None) -> None:
    if groups and len(groups.labels) * model.n_rules > _MOST_CHECKS:
        raise RulewrightError(
            f"{len(groups.labels):,} groups of {model.n_rules:,} rules are more than "
            f"{_MOST_CHECKS:,} checks. Take fewer groups."
        )


def judge(
    model: Rules,
    question: Question,
    tally: GroupSums,
    classes: list[Label],
    groups: Grouping | None,
    kind: Implementation | None = None,
) -> Monitoring:
    head, ranked, is_labelled = question.head, tally.ranked, tally.counts is not None
    checks = _checks(model, question, tally, groups.name if groups else None)

    def summary(group: Any, at: int, members: NDArray[np.intp] | None) -> GroupCheck:
        rows, weight, *parts = tally.outcomes[:, at].tolist()
        flagged, events, right = (part / weight if weight else None for part in parts)
        own = ranked if ranked is None or members is None else ranked.take(members)
        return GroupCheck(
            group,
            int(rows),
            None if head is None else flagged,
            None if own is None else events,
            right if is_labelled else None,
            None if own is None or head is None else own.performance(model, head, question.budget),
            tuple(checks[at]),
        )

    labels = groups.labels if groups else []
    members = members_of(tally.ranked_groups, len(labels))
    return Monitoring(
        summary(None, -1, None),
        tuple(map(summary, labels, range(len(labels)), members)),
        groups.name if groups else None,
        None if head is None else plain_labels(model.classes)[head],
        question.focus is not None,
        tally.weighted,
        None if tally.counts is None else evaluation_of(model, classes, tally.counts),
        None if ranked is None else ranked.gains(),
        kind,
    )


def _is_about(model: Rules, head: int | None) -> bool:
    """Whether every rule is best read by its rate of this class, whatever class it predicts."""
    if head is None or model.positive is not None:
        return head is not None
    return bool(model.class_counts) and model.class_counts[head] < RARE * sum(model.class_counts)


def _checks(
    model: Rules, question: Question, tally: GroupSums, by: str | None
) -> list[list[RuleCheck]]:
    """The rules' checks in each group, and last on all the rows."""
    rules, heads = model.every_rule, question.heads(model)
    totals, inside, n_groups = tally.totals, tally.inside, tally.inside.shape[-1] - 1
    levels = [significance_level(model.n_rules * n_groups)] * n_groups
    levels.append(significance_level(model.n_rules))
    checks: list[list[RuleCheck]] = [[] for _ in levels]
    names = zip(rule_numbers(model).tolist(), decision_of(model).texts(), strict=True)
    classes = plain_labels(model.classes)
    dependent = _dependent_rules(model, by)
    for (number, text), rule, head, own in zip(names, rules, heads, inside, strict=True):
        trained = _trained(model, rule, head)
        parts = Sums(*own), Sums(*(totals[head] - own)), Sums(*totals[head])
        for group, level in enumerate(levels):
            check = _coverage(number, text, classes[head], trained, parts, group, level)
            if group < n_groups and number in dependent:
                check = check._replace(drift=None, verdict=None)
            if tally.counts is not None:
                check = _with_rates(check, trained, parts, group, level)
                if not number and question.focus is not None:  # The rest claims no lift.
                    check = check._replace(verdict=None)
                if tally.has_values:
                    check = check._replace(value=float(parts[0].value[group]))
            checks[group].append(check)
    return checks


def _dependent_rules(model: Rules, column: str | None) -> set[int]:
    """The numbers of the rules whose rows depend on a column, and so differ between its groups."""
    testing = [
        number
        for number, rule in enumerate(model.rules, 1)
        if any(test.column == column for test in rule.conditions)
    ]
    if not testing:
        return set()
    return {
        0,
        *(
            range(testing[0], model.n_rules + 1)
            if decision_of(model).counts_decided_rows
            else testing
        ),
    }


class _Trained(NamedTuple):
    coverage: Share
    rates: Rates
    shown_rate: float | None  # As the printout has it. `rates` holds it smoothed.


def _trained(model: Rules, rule: Rule, head: int) -> _Trained | None:
    total = sum(model.class_counts)
    if not rule.counts or not total:
        return None
    rows, events = sum(rule.counts), model.class_counts[head]
    rest = max(0.0, total - rows)
    outside = min(1.0, max(0.0, events - rule.counts[head]) / rest) if rest else 0.0
    expected = float(expected_shares(model, rule)[head])
    rates = Rates(Share(expected, rows), Share(outside, rest), events / total)
    shown = None if not rows else rule.counts[head] / rows if model.positive is None else expected
    return _Trained(Share(min(1.0, rows / total), total), rates, shown)


_Parts = tuple[Sums, Sums, Sums]  # A rule's rows, the other rows, and all.


def _coverage(
    number: int,
    text: str,
    label: Label,
    trained: _Trained | None,
    parts: _Parts,
    group: int,
    level: float,
) -> RuleCheck:
    own, _, every = parts
    now = every.share(float(own.weight[group]), group)
    rows, share = int(own.rows[group]), now.share if now.rows else None
    if trained is None:
        return RuleCheck(number, text, label, None, None, None, None, rows, share, None)
    coverage, rates, rate = trained
    drift = rule_drift(coverage, now, level)
    lift = rate / rates.base if rate is not None and rates.base else None
    before = rates.inside.rows, coverage.share, rate, lift
    return RuleCheck(number, text, label, *before, rows, share, drift, verdict=drift)


def _with_rates(
    check: RuleCheck, trained: _Trained | None, parts: _Parts, group: int, level: float
) -> RuleCheck:
    own, others, every = parts
    now = Rates(own.rate(group), others.rate(group), every.rate(group).share)
    verdict: str | None = None
    if trained is not None:
        verdict = "gone" if check.drift == "gone" else rule_verdict(trained.rates, now, level)
    all_events = float(every.hit_weight[group])
    check = check._replace(
        events=int(own.hits[group]),
        base_rate=now.base if every.rows[group] else None,
        recall=float(own.hit_weight[group]) / all_events if all_events else None,
        verdict=verdict,
    )
    rate, rows = now.inside
    if not rows:
        return check
    low, high = now.inside.interval()
    lift = rate / now.base if now.base else None
    return check._replace(rate=rate, low=float(low), high=float(high), lift=lift)


def stability_index(group: GroupCheck) -> float | None:
    """The population stability index of a list's rows over its rules, against training."""
    total = 0.0
    for check in group.rules:
        if check.train_share is None or check.share is None:
            return None
        floor = 0.5 / group.rows  # Half a row stands in for none.
        before, now = max(check.train_share, floor), max(check.share, floor)
        total += (now - before) * math.log(now / before)
    return total
