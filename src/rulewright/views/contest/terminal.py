"""A contest's result for a terminal."""

import textwrap

from rulewright.contest.outcome.results import Comparison
from rulewright.views.contest.tables import (
    LEGEND,
    Section,
    TextTable,
    dataset_section,
    overall_section,
    versions_text,
)
from rulewright.views.terminal import printable, text_table

_WIDTH = 100


def contest_text(comparison: Comparison) -> str:
    """The tables and verdicts that `rulewright compare` prints."""
    sections = [dataset_section(result, comparison.clock) for result in comparison.datasets]
    if comparison.overall:
        sections.append(overall_section(comparison, comparison.overall))
    closing = _paragraph(f"{LEGEND} {versions_text(comparison)}")
    return "\n\n".join([*map(_section_text, sections), closing])


def _section_text(section: Section) -> str:
    remarks = "\n".join(_paragraph(f"- {remark}", indent="  ") for remark in section.remarks)
    parts = [
        _paragraph(f"{section.title}: {section.subtitle}"),
        _paragraph(section.pick),
        _table(section.table),
        "\n".join(map(_paragraph, filter(None, (section.verdict, section.advice)))),
        *map(_table, section.details),
        remarks,
    ]
    return "\n\n".join(filter(None, parts))


def _table(table: TextTable) -> str:
    return f"{_paragraph(table.caption)}:\n{text_table(table.header, table.rows, table.align)}"


def _paragraph(text: str, indent: str = "") -> str:
    return textwrap.fill(
        printable(text),
        _WIDTH,
        subsequent_indent=indent,
        break_long_words=False,
        break_on_hyphens=False,
    )
