"""Counting a sample's rules on all the rows, with sums that add up over partitions."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from rulewright.kernels.records import Flags, FloatMatrix, Floats
from rulewright.rules.evaluate import cross_count
from rulewright.rules.fingerprint import hashed_columns, sum_of_hashes, with_digest
from rulewright.rules.grouping import row_values
from rulewright.rules.model import RuleModel
from rulewright.rules.predictor import as_printed, coverage_blocks, deciding_rules
from rulewright.rules.rates import with_decided_counts
from rulewright.rules.rule import used_columns
from rulewright.tables.align import align
from rulewright.tables.convert import TrainingSet
from rulewright.tables.survey import Surveyed
from rulewright.tables.table import Table
from rulewright.training.large_sample import exact_weights

_FEW_CLASSES = 32


class _Sums(NamedTuple):
    counts: FloatMatrix  # For each [rule, class], with the default rule last.
    values: Floats  # The amounts of each segment's events.
    hashes: int


def count_all_rows(model: RuleModel, surveyed: Surveyed, counted: Flags) -> RuleModel:
    """One pass. Return the model with the counts, the values and the fingerprint of all rows."""
    sums = _add_up(model, surveyed, counted, by_deciding=model.kind == "list")
    *rules, default = (
        rule._replace(counts=tuple(counts), value=as_printed(value) if model.value_column else None)
        for rule, counts, value in zip(
            (*model.rules, model.default), sums.counts.tolist(), sums.values.tolist(), strict=True
        )
    )
    model = replace(model, rules=tuple(rules), default=default)
    return with_digest(model, surveyed.table.n_rows, sums.hashes)


def count_decided_rows(model: RuleModel, surveyed: Surveyed, counted: Flags) -> RuleModel:
    """One more pass for a set, whose counts say which rule decides."""
    return with_decided_counts(model, _add_up(model, surveyed, counted, by_deciding=True).counts)


def _add_up(model: RuleModel, surveyed: Surveyed, counted: Flags, by_deciding: bool) -> _Sums:
    names = [column.name for column in used_columns(model)]
    names += [model.value_column] if model.value_column not in ("", *names) else []
    parts = iter(surveyed.map(partial(_sums, model, counted, by_deciding), names))
    total: _Sums = next(parts)
    for part in parts:
        total = _Sums(*(so_far + more for so_far, more in zip(total, part, strict=True)))
    return total


def _sums(model: RuleModel, counted: Flags, by_deciding: bool, rows: TrainingSet, _: int) -> _Sums:
    given = rows.table._replace(named=True)
    table, labels = align(given, used_columns(model)), rows.labels.codes
    weights, values = exact_weights(rows, counted), np.zeros(model.n_rules + 1)
    if by_deciding:
        deciding = deciding_rules(model, table)
        counts = cross_count(deciding, labels, (len(values), len(model.classes)), weights)
        if model.value_column:
            amounts = row_values(given, model.value_column) * (labels == model.positive)
            values += np.bincount(
                deciding, amounts * (1 if weights is None else weights), len(values)
            )
    else:
        counts = _covered(model, table, rows, weights)
    hashed = [column for column in given.columns if column.name in hashed_columns(model)]
    return _Sums(counts, values, sum_of_hashes(labels, align(given, hashed).values))


def _covered(
    model: RuleModel, table: Table, rows: TrainingSet, weights: Floats | None
) -> FloatMatrix:
    n_classes = len(model.classes)
    counts = np.zeros((model.n_rules + 1, n_classes))
    for block, fired in coverage_blocks(model, table):
        labels, hits = rows.labels.codes[block], np.vstack([fired, ~fired.any(axis=0)])
        if weights is None and n_classes <= _FEW_CLASSES:
            bits = np.packbits(hits, axis=1)
            for k in range(n_classes):
                counts[:, k] += np.bitwise_count(bits & np.packbits(labels == k)).sum(axis=1)
            continue
        for own, covered in zip(counts, map(np.flatnonzero, hits), strict=True):
            each = None if weights is None else weights[block][covered]
            own += np.bincount(labels[covered], each, n_classes)
    return counts
