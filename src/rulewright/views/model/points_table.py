"""A points table as the report shows it: its bands, and what its totals stand for."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rulewright.rules.assess.labelled import LabelledTable
from rulewright.rules.assess.share import Share
from rulewright.rules.decisions import points_of
from rulewright.rules.points_table import bands_of, base_of, cutoff_of
from rulewright.rules.rule import Rules
from rulewright.rules.text.phrases import band_texts, scale_text
from rulewright.rules.text.printer import rates_by_total, shared_text
from rulewright.tables.weights import effective_rows
from rulewright.views.model import plain_language


class BandRow(NamedTuple):
    rule: int  # Its index.
    text: str
    points: int
    name: str  # Empty if it is the column's.
    comment: str


class ColumnBands(NamedTuple):
    column: str
    name: str
    comment: str
    bands: list[BandRow]


class TotalRange(NamedTuple):
    lowest: int
    highest: int
    rows: int
    expected: float
    rate: float
    interval: tuple[float, float]


class PointsView(NamedTuple):
    base: int
    cutoff: int
    scale: str
    columns: list[ColumnBands]
    ranges: list[TotalRange]


def points_view(model: Rules, rows: LabelledTable) -> PointsView | None:
    if model.scale is None:
        return None
    parts = list(_columns(model)), list(_ranges(model, rows))
    return PointsView(base_of(model), cutoff_of(model), scale_text(model.scale), *parts)


def _columns(model: Rules) -> Iterator[ColumnBands]:
    texts = band_texts(model)
    for column, bands in bands_of(model).items():
        rules = [model.rules[at] for at in bands]
        name = shared_text([rule.name for rule in rules])
        comment = shared_text([rule.comment for rule in rules])
        rows = [
            BandRow(
                at,
                plain_language.band_words(rule) if texts[at] != "other" else "any other",
                rule.points,
                "" if rule.name == name else rule.name,
                "" if rule.comment == comment else rule.comment,
            )
            for at, rule in zip(bands, rules, strict=True)
        ]
        yield ColumnBands(column, name, comment, rows)


def _ranges(model: Rules, rows: LabelledTable) -> Iterator[TotalRange]:
    """The rows between round totals, divided at the cutoff too."""
    assert model.scale is not None and model.positive is not None
    counted = rows.weights > 0
    totals = points_of(model).scores(rows.table)[counted, 1 - model.positive]
    events, weights = rows.true[counted] == model.positive, rows.weights[counted]
    ranges = np.searchsorted(sorted({*rates_by_total(model), cutoff_of(model)}), totals, "right")
    for inside in (ranges == one for one in np.unique(ranges)):
        own, shares = totals[inside], weights[inside] / weights[inside].max()
        shares /= shares.sum()
        rate, effective = float(np.average(events[inside], weights=shares)), effective_rows(shares)
        expected = float(shares @ model.scale.rate(own))
        interval = Share(rate, effective).interval()
        yield TotalRange(int(own.min()), int(own.max()), len(own), expected, rate, interval)
