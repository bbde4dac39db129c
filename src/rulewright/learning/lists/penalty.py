"""The penalty for a condition, worked out from description lengths."""

from dataclasses import replace
from math import log2, sqrt

import numpy as np

from rulewright.kernels.core.records import NO_CLASS, FloatMatrix
from rulewright.kernels.lists.optimize import ScoredList
from rulewright.learning.task import Task, rarest_first

_TOY_ROWS = 40
_FEW_ROWS = 10
_MARGIN_BITS = 5.0  # Chance saves so many bits more than a list takes once in 2**5 times at most.
_MOST_SURCHARGE = 3.0  # More would silence the light rows, where a few have most of the weight.
_MOST_TESTS = 64
_MIN_PENALTY = 0.5
# On a large table, a condition that saves a few rows is not worth reading.
_ROWS_A_PENALTY = 27_000
_BITS_COUNTED = 0.55  # Many tests say nearly the same, so not all of a condition's bits are due.


class MdlPenalty:
    """All amounts are in rows. A `condition_cost` fixes the penalty.

    Attributes:
        grow_penalty: The negatives that a condition counts for while its rule is found.
        min_bits: The evidence that a rule needs for each of its conditions.
    """

    def __init__(self, task: Task, condition_cost: float | None, min_evidence: float) -> None:
        counts = task.counts(task.rows)
        self.sizes = (counts * task.costs.class_weights).tolist()
        self.rarest_first, self.total = rarest_first(self.sizes), sum(self.sizes)
        self._wrong_classes = max(1, len(self.rarest_first) - 1)
        leniency = min(self.total / _TOY_ROWS, 1)  # From a toy table, people expect rules anyway.
        squares = counts
        if task.rows_given.ratios:
            squares = replace(task, weights=task.weights**2).counts(task.rows)
        inflation = _inflation(counts.tolist(), self.sizes, squares.tolist())
        n_bins = task.mapper.n_bins[task.searched_columns()].tolist()
        bits, n_columns = _bits_per_condition(n_bins), len(n_bins)
        # Rows of a group that agree save bits over and over, so each bit is charged as often.
        price = leniency * task.rows_given.design_effect
        # Under uneven ratios, the root alone would let a few heavy rows pay for a condition.
        uneven = min(max(float(squares.sum() / counts.sum()), 1.0), _MOST_SURCHARGE)
        self._bits, self._fixed = price * sqrt(inflation) * uneven * bits, condition_cost
        # The tests of one column are much alike, but among many columns each is a new chance.
        chances = max(_BITS_COUNTED * bits, log2(max(n_columns, 1)) + 3)
        self._task, self._chance_bits = task, price * chances
        self._margin_bits = price * _MARGIN_BITS
        # The second largest class sets the scale, so that a rare class in a large table is found.
        scale = self.sizes[self.rarest_first[-2]] if len(self.rarest_first) > 1 else 0.0
        self._least = max(_MIN_PENALTY, scale / _ROWS_A_PENALTY)
        self.grow_penalty = _MIN_PENALTY if condition_cost is None else condition_cost / 2
        # Among many rows a true rule has evidence to spare, and asking for more ends noise sooner.
        self.min_bits = min_evidence * self._bits * min(max(sqrt(scale / 4000), 1), 3)

    def list_penalty(self, scored: ScoredList) -> float:
        """The errors that a condition must save: the bits that name it, over those of an error.

        Where labels are noisy an error takes few bits, and so the penalty is high.
        """
        if self._fixed is not None:
            return self._fixed
        # A training error is optimistic, so each condition is taken to hide half an error.
        error = self._rate(scored.errors + 1 + scored.n_conditions / 2, 0.98)
        penalty = _BITS_COUNTED * self._bits / log2((1 - error) / error * self._wrong_classes)
        return max(self._least, penalty)

    def passes_mdl_test(self, scored: ScoredList, positive: int = NO_CLASS) -> bool:
        """Whether the list saves clearly more bits on the labels than its conditions take.

        A concept is judged by what it tells of its `positive` class alone.
        """
        if self._fixed is not None or not scored.n_conditions:
            return True
        needed = self._chance_bits * scored.n_conditions + self._margin_bits
        if self._task.rows_given.ratios:
            return _bits_under_ratios(self._task, scored, positive) >= needed
        if not self._task.costs.row_weights.size and (positive == NO_CLASS or len(self.sizes) == 2):
            # Where errors are plain counts, they alone give a quick lower bound.
            saved = self._error_bits(self.total - max(self.sizes)) - self._error_bits(scored.errors)
            if saved >= needed or positive == NO_CLASS:
                return saved >= needed
        return self.total * _information(_confusion(self._task, scored, positive)) >= needed

    def _rate(self, errors: float, most: float) -> float:
        """The error rate, up to a share of that of guessing."""
        return min(errors / self.total, most * self._wrong_classes / (self._wrong_classes + 1))

    def _error_bits(self, errors: float) -> float:
        rate = max(self._rate(errors, 1.0), 1e-12)
        return -self.total * (rate * log2(rate / self._wrong_classes) + (1 - rate) * log2(1 - rate))


def _bits_per_condition(n_bins: list[int]) -> float:
    """A column with many values counts as any other, as its categories are filtered for luck."""
    n_tests = sum([size - 1 if size <= _MOST_TESTS else _MOST_TESTS for size in n_bins])
    return log2(2 * max(n_tests, 1))


def _inflation(counts: list[float], sizes: list[float], squares: list[float]) -> float:
    """How many times costs and ratios overstate the evidence, by Kish's effective sample size.

    `squares` sums the squared weights of each class's observations.
    Classes of a few rows are left out, or one of them would silence the rest.
    """
    least = _FEW_ROWS * sum(counts) / sum(sizes)
    kept = [sums for sums in zip(counts, sizes, squares, strict=True) if sums[0] >= least]
    if not kept:
        return 1.0
    rows, weight, _ = map(sum, zip(*kept, strict=True))
    spread = sum(size * size / count * (square / count) for count, size, square in kept)
    return float(spread * rows / weight**2)


def _bits_under_ratios(task: Task, scored: ScoredList, positive: int) -> float:
    """A heavy row is still one observation. A pattern may show in all rows, or in the heavy."""
    rows, sums, squares = (
        _confusion(replace(task, weights=task.weights**power), scored, positive)
        for power in range(3)
    )
    # The rows of each prediction are scaled to their effective number.
    scales = sums.sum(axis=1) / np.maximum(squares.sum(axis=1), 1e-300)
    return max(float(each.sum()) * _information(each) for each in (rows, sums * scales[:, None]))


def _confusion(task: Task, scored: ScoredList, positive: int) -> FloatMatrix:
    """The weight of each [prediction, class], with costs left aside."""
    confusion, left = np.zeros((len(task.classes),) * 2), task.rows
    heads = [*scored.rules.heads, scored.rules.default]
    for head, covers in zip(heads, [*scored.covers, task.rows], strict=True):
        confusion[head] += task.counts(left & covers)
        left = left & ~covers
    if positive != NO_CLASS:
        own = confusion[:, positive]
        confusion = np.column_stack([own, confusion.sum(axis=1) - own])
    return confusion


def _information(confusion: FloatMatrix) -> float:
    """The bits that a prediction tells of a row's class."""
    shares = confusion / confusion.sum()
    expected, seen = np.outer(shares.sum(axis=1), shares.sum(axis=0)), shares > 0
    return float(shares[seen] @ np.log2(shares[seen] / expected[seen]))
