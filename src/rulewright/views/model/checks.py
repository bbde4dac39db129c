"""The verdicts on a model's rules, and how well it ranks, as text for a terminal and as JSON."""

from collections.abc import Iterator
from typing import Any

import msgspec

from rulewright.rules.assess.monitor import GroupCheck, Monitoring, RuleCheck, stability_index
from rulewright.rules.decisions import decision_of
from rulewright.rules.json_format import json_value
from rulewright.rules.origin import Performance
from rulewright.rules.rule import Rules
from rulewright.rules.text.phrases import percent_text
from rulewright.runtime.errors import counted, first_few
from rulewright.tables.columns import category_text
from rulewright.views.terminal import printable, text_table

_MOST_NAMED = 10
_MOST_GROUP_LINES = 200


def percent_or_dash(share: float | None) -> str:
    return "-" if share is None else percent_text(share)


def budget_text(share: float) -> str:
    return f"{100 * share:.3g}%"


def lift_text(lift: float | None) -> str:
    return "-" if lift is None else f"{lift:.1f}"


def amount_text(rows: float | None) -> str:
    if rows is None:
        return "-"
    return f"{rows:,.0f}" if 1000 <= rows < 1e15 else f"{rows:.4g}"


def group_name(group: GroupCheck) -> str:
    return "(missing)" if group.group is None else category_text(group.group)


def performance_lines(found: Performance) -> Iterator[str]:
    value = "" if found.value_recall is None else f", and {found.value_recall:.1%} of their value"
    yield (
        f"Reviewing the top {budget_text(found.review)} finds {found.recall:.1%} of the "
        f"{found.positive!r} rows{value} (lift {found.lift:.1f}, precision {found.precision:.1%})."
    )
    yield (
        f"ROC area {found.roc_area:.3f}; average precision {found.average_precision:.3f}, "
        f"against a base rate of {found.base_rate:.1%}."
    )
    if found.flagged_precision is None:
        yield "The model itself flags no row."
    else:
        yield (
            f"The model itself flags {found.flagged:.1%} of the rows, with recall "
            f"{found.flagged_recall:.1%} and precision {found.flagged_precision:.1%}."
        )
        if found.flagged_value is not None:
            yield f"The flagged rows hold {found.flagged_value:.1%} of the events' value."


def performance_json(found: Performance | None) -> dict[str, Any]:
    if found is None:
        return {}
    figures = msgspec.structs.asdict(found) | {"flagged_precision": found.flagged_precision}
    return {name: figure for name, figure in figures.items() if name != "curve"}


def checks_text(model: Rules, result: Monitoring) -> str:
    """Each rule's training figures beside its new ones, and then each group's."""
    labelled, overall = result.evaluation is not None, result.overall
    parts = [_rates_table(overall) if labelled else _drift_table(overall)]
    if (
        not labelled
        and decision_of(model).counts_decided_rows
        and (index := stability_index(overall)) is not None
    ):
        parts.append(f"Population stability index over the rules: {index:.3f}.")
    if result.groups:
        parts += [_groups_table(result), _group_rules_table(result)]
    return "\n\n".join(filter(None, parts))


def _number(check: RuleCheck) -> int | str:
    return check.rule or "default"


def _interval(check: RuleCheck) -> str:
    return "-" if check.low is None else f"{check.low:.1%} to {percent_or_dash(check.high)}"


def _new_cells(check: RuleCheck) -> list[str]:
    return [f"{check.rows:,}", percent_or_dash(check.rate), _interval(check), lift_text(check.lift)]


def _rates_table(group: GroupCheck) -> str:
    valued = ["value"] * any(check.value is not None for check in group.rules)
    rows = (
        [
            _number(check),
            category_text(check.label),
            amount_text(check.train_rows),
            percent_or_dash(check.train_rate),
            lift_text(check.train_lift),
            *_new_cells(check),
            *(amount_text(check.value) for _ in valued),
            check.verdict or "-",
        ]
        for check in group.rules
        if check.rule or check.rows or check.train_rows
    )
    header = ["rule", "class", "trained on", "rate", "lift", "rows now", "rate", "95% interval"]
    align = "rl" + "r" * (7 + len(valued)) + "l"
    return text_table([*header, "lift", *valued, "verdict"], rows, align)


def _drift_cells(check: RuleCheck) -> list[str]:
    shares = map(percent_or_dash, (check.train_share, check.share))
    return [*shares, f"{check.rows:,}", check.verdict or "-"]


_DRIFT_HEADER = ["in training", "now", "rows", "fires"]


def _drift_table(group: GroupCheck) -> str:
    rows = ([_number(check), *_drift_cells(check), check.text] for check in group.rules)
    return text_table(["rule", *_DRIFT_HEADER, ""], rows, "rrrrll")


def failing_text(group: GroupCheck) -> str:
    """The rules that fail in a group, as in "rules 2, 5 gone; rule 3 weaker"."""
    numbers: dict[str | None, list[int]] = {}
    for check in group.rules:
        if check.fails:
            numbers.setdefault(check.verdict, []).append(check.rule)
    return "; ".join(
        f"rule{'s' * (len(rules) > 1)} {_some(rules)} {verdict}"
        for verdict, rules in numbers.items()
    )


def _some(numbers: list[int]) -> str:
    return first_few(map(str, numbers), _MOST_NAMED)


def _groups_table(result: Monitoring) -> str:
    def cells(group: GroupCheck) -> dict[str, str]:
        found, shown = group.performance, {"rows": f"{group.rows:,}"}
        if result.positive is not None:
            shown["flagged"] = percent_or_dash(group.flagged)
        if result.performance is not None:
            shown["base rate"] = percent_or_dash(group.base_rate)
            shown["ROC area"] = "-" if found is None else f"{found.roc_area:.3f}"
            lift = f"lift at {budget_text(result.performance.review)}"
            shown[lift] = lift_text(None if found is None else found.lift)
        elif result.evaluation is not None:
            shown["accuracy"] = percent_or_dash(group.accuracy)
        return shown

    header = [result.by or "group", *cells(result.overall), "failing"]
    rows = ([group_name(g), *cells(g).values(), failing_text(g)] for g in result.groups)
    return text_table(header, rows, "l" + "r" * (len(header) - 2) + "l")


def _group_rules_table(result: Monitoring) -> str:
    """Rule by rule, so that each reads down the groups. If that is too long, only the failures."""
    by_rule = range(len(result.overall.rules))
    pairs = [(group, group.rules[at]) for at in by_rule for group in result.groups]
    note = ""
    if len(pairs) > _MOST_GROUP_LINES:
        pairs = [pair for pair in pairs if pair[1].fails][:_MOST_GROUP_LINES]
        note = "Only failing verdicts are listed. --json has every rule in every group."
    if result.evaluation is None:
        header, cells = _DRIFT_HEADER, [_drift_cells(check) for _, check in pairs]
    else:
        header = ["base rate", "rows", "rate", "95% interval", "lift", "verdict"]
        cells = [
            [percent_or_dash(check.base_rate), *_new_cells(check), check.verdict or "-"]
            for _, check in pairs
        ]
    rows = [[_number(c), group_name(g), *own] for (g, c), own in zip(pairs, cells, strict=True)]
    align = "rl" + "r" * (len(header) - 1) + "l"
    table = text_table(["rule", result.by or "group", *header], rows, align) if rows else ""
    return "\n".join(filter(None, [table, note]))


def check_remarks(result: Monitoring) -> list[str]:
    """A sentence for each thing that a reader of the verdicts must not miss."""
    rules, found = result.overall.rules[:-1], []
    if failing := failing_text(result.overall):
        found.append(f"Failing: {failing}.")
    if groups := [group_name(group) for group in result.groups if failing_text(group)]:
        named = printable(first_few(groups, _MOST_NAMED))
        found.append(f"Rules fail in {len(groups):,} of {len(result.groups):,} groups: {named}.")
    if empty := [check.rule for check in rules if _caught_nothing(check)]:
        found.append(
            f"{counted(len(empty), 'rule')} of {len(rules):,} caught nothing: {_some(empty)}."
        )
    if uncounted := [check.rule for check in rules if check.train_rows is None]:
        found.append(
            f"No verdict on rule{'s' * (len(uncounted) > 1)} {_some(uncounted)}, for lack of "
            "training counts. Score with --out saves counts to compare with."
        )
    return found


def _caught_nothing(check: RuleCheck) -> bool:
    """No events is no news of a rule for safe rows, or of a band that never had a row."""
    should = check.rows > 0 if check.train_rows is None else (check.train_lift or 0.0) > 1
    return should and check.events == 0


def check_json(check: RuleCheck) -> dict[str, Any]:
    figures = check._asdict()
    figures["rate_of"] = json_value(figures.pop("label"))
    return figures


def groups_json(result: Monitoring) -> dict[str, Any]:
    groups = [
        {
            "group": json_value(group.group),
            **{name: getattr(group, name) for name in ("rows", "flagged", "base_rate", "accuracy")},
            **performance_json(group.performance),
            "rules": list(map(check_json, group.rules[:-1])),
            "default": check_json(group.rules[-1]),
        }
        for group in result.groups
    ]
    return {"failing": bool(result.failures), "by": result.by, "groups": groups}
