"""Drafting a decision list and revising it, to lower its errors plus a price for each condition."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulewright.learners.task import BinnedRule, Task, Theory
from rulewright.search.cover import EMPTY_BODY
from rulewright.search.lists import BEST_FIRST, CLASS_BY_CLASS, Packed, work_on_list
from rulewright.search.problem import Search
from rulewright.search.revise import MEASURE, PRUNE, REGROW
from rulewright.search.rows import Floats, Rows

_NO_RULES = np.empty((0, 2), np.int64)
_NO_ORDER = np.empty(0, np.int64)


class Draft(NamedTuple):
    """A list in the form that the kernel takes and gives."""

    packed: Packed
    errors: float  # What its mistakes on the training rows cost.
    worths: Floats  # See `search.revise`. Zero until the list is revised.
    covers: Rows

    @property
    def n_conditions(self) -> int:
        return len(self.packed[0])

    def as_theory(self) -> Theory:
        lines, shapes, default = self.packed
        rules, end = [], 0
        for i, (head, size) in enumerate(shapes.tolist()):
            rules.append(BinnedRule(lines[end : end + size], head, self.covers[i], 0.0, 0.0))
            end += size
        return Theory("list", rules, default)


class Drafter:
    """Works on lists for one task. Threads may share one.

    With a `positive` class the lists are concepts, whose default stands for all other classes.
    """

    def __init__(self, task: Task, positive: int = -1) -> None:
        self._task, self._positive, self.is_concept = task, positive, positive >= 0
        floors = np.array([task.floor(head) for head in range(len(task.classes))])
        weights = task.stakes.weight_table
        self._problem = task.bins.codes, task.layout, task.rows, task.classes, weights, floors

    def cover(
        self, search: Search, order: list[int], default: int, bits: float, room: int, best: bool
    ) -> Draft:
        """Learn rules for the classes in `order`, each with `bits` of evidence for a condition."""
        job, empty = BEST_FIRST if best else CLASS_BY_CLASS, (EMPTY_BODY, _NO_RULES, default)
        return self._work(search, empty, job, np.array(order, np.int64), bits, room)

    def measure(self, search: Search, theory: Theory) -> Draft:
        lines = np.concatenate([EMPTY_BODY, *(rule.body for rule in theory.rules)])
        shapes = np.array([(rule.head, len(rule.body)) for rule in theory.rules], np.int64)
        return self._work(search, (lines, shapes.reshape(-1, 2), theory.default), MEASURE)

    def prune(self, search: Search, draft: Draft) -> Draft:
        return self._work(search, draft.packed, PRUNE)

    def regrow(self, search: Search, draft: Draft) -> Draft:
        return self._work(search, draft.packed, REGROW)

    def shorten(self, search: Search, draft: Draft, room: int, adapt: bool = True) -> Draft:
        """Drop the rules that are worth least until `room` are left. The rest `adapt` to that."""
        regrown_at = len(draft.worths)
        while (excess := len(draft.worths) - room) > 0:
            lines, shapes, default = draft.packed
            kept = np.ones(len(shapes), np.bool_)
            # A long list loses several at a time, as one by one would take quadratic time.
            kept[draft.worths.argsort(kind="stable")[: 1 + excess // 8]] = False
            shorter = lines[kept.repeat(shapes[:, 1])], shapes[kept], default
            draft = self._work(search, shorter, PRUNE if adapt else MEASURE)
            if adapt and len(draft.worths) <= max(room, 0.7 * regrown_at):
                draft, regrown_at = self.regrow(search, draft), len(draft.worths)
        return draft

    def _work(
        self,
        search: Search,
        packed: Packed,
        job: int,
        order: NDArray[np.int64] = _NO_ORDER,
        bits: float = 0.0,
        room: int = 0,
    ) -> Draft:
        task = self._task
        done = work_on_list(
            self._problem,
            task.weights,
            task.stakes.costs,
            search,
            packed,
            self._positive,
            job,
            order,
            bits,
            room,
            task.progress.signals,
        )
        task.progress.advance()  # This raises if the kernel was stopped short.
        return Draft(*done)
