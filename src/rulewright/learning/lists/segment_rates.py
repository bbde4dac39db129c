"""What to expect of segments on new rows. It needs only counts, which add up over partitions."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rulewright.kernels.core.bitset import unpack
from rulewright.kernels.core.records import Bitset, FloatMatrix, Floats
from rulewright.learning.task import Task
from rulewright.rules.assess.isotonic import isotonic

# The standard errors by which a search can flatter one condition. Its variance adds up over them.
_LUCK = 1.4
_LEAST_RATE = 1e-9


class SegmentCounts(NamedTuple):
    """Of the rows that each rule decides, and lastly of the rest."""

    rows: Floats
    events: Floats


def count_classes(task: Task, covers: Sequence[Bitset]) -> FloatMatrix:
    """As [rule, class]: the rows that each rule decides, and lastly the rest."""
    return np.array([task.counts(rows) for rows in task.decided(covers)])


def count_segments(task: Task, covers: Sequence[Bitset], positive: int) -> SegmentCounts:
    table = count_classes(task, covers)
    return SegmentCounts(table.sum(axis=1), table[:, positive])


def sum_amounts(task: Task, covers: Sequence[Bitset], positive: int, amounts: Floats) -> Floats:
    """The amounts of the events that `count_segments` counts."""
    weighted = amounts * task.weights if len(task.weights) else amounts
    events = (rows & task.classes[positive] for rows in task.decided(covers))
    return np.array([weighted[unpack(rows, task.n_rows)].sum() for rows in events])


def expected_rates(
    counts: SegmentCounts, held_out: Floats, sizes: Sequence[int], *, falling: bool = True
) -> Floats:
    """Each segment's rate on new rows. `held_out` is the teacher's, by trees blind to each row.

    A segment was chosen because its rows had many events, partly by luck. So its rate is lowered to
    the teacher's, but by no more than luck can explain in a rule of its size: the teacher blurs
    sharp edges. The rest gets the events that the segments so lose. With `falling`, neighbours
    whose rates would rise get their common rate.
    """
    rows, events = counts
    rates = (events + 2 * held_out) / (rows + 2)
    own, errors = rates[:-1], np.sqrt(rates * (1 - rates) / (rows + 2))[:-1]
    own -= np.clip(own - held_out[:-1], -errors / 2, _LUCK * np.sqrt(sizes) * errors)
    if rows[-1]:
        rest = (events.sum() - own @ rows[:-1]) / rows[-1]
        rates[-1] = np.clip(rest, rates[-1], rates[-1] + 3 * np.sqrt(events[-1] + 1) / rows[-1])
    if falling:
        rates = -isotonic(-rates, rows)
    return np.asarray(np.clip(rates, _LEAST_RATE, 1 - 1e-3))
