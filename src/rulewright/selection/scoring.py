"""The one scorer that all wrappers share: a learner's held-out error on a subset of attributes."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulewright.budget.clock import Budget
from rulewright.selection.settings import Map

Rows = NDArray[np.intp]
Subset = tuple[int, ...]  # Column indexes, in order.
Losses = NDArray[np.bool_]  # Which held-out rows were misclassified.
Predictor = Callable[[Subset], NDArray[Any]]  # Fits on some columns, and predicts class indexes.
Learner = Callable[[Rows, Rows], Predictor]  # Takes the training rows and the held-out rows.


class Trial(NamedTuple):
    """One subset that a wrapper scored."""

    attributes: Subset
    error: float
    seconds: float  # Since the search began.


class OutOfTime(Exception):
    """The budget is spent. It ends a search from however deep."""


class Split:
    """Training rows, held-out rows, and the learner made ready for them."""

    def __init__(self, learner: Learner, classes: NDArray[Any], train: Rows, test: Rows) -> None:
        counts = np.bincount(classes[train])
        self._majority = counts.argmax()
        self._one_class = counts.max() == len(train)
        self._truth = classes[test]
        self._predict = learner(train, test)
        self.n_held_out = len(test)

    def needs_fit(self, subset: Subset) -> bool:
        return bool(subset) and not self._one_class

    def losses(self, subset: Subset) -> Losses:
        predicted = self._predict(subset) if self.needs_fit(subset) else self._majority
        return self._truth != predicted  # type: ignore[no-any-return]


class Scorer:
    """Scores subsets on the same splits, remembers the scores, and stops when time is up."""

    def __init__(
        self,
        learner: Learner,
        classes: NDArray[Any],
        splits: Iterable[tuple[Rows, Rows]],
        n_columns: int,
        *,
        budget: Budget,
        run: Map = map,
        cache: bool = True,
    ) -> None:
        self.split = partial(Split, learner, classes)
        self.splits = [self.split(train, test) for train, test in splits]
        self.n_rows, self.n_columns = len(classes), n_columns
        self.history: list[Trial] = []
        self.n_fits = 0
        self._n_held_out = sum(split.n_held_out for split in self.splits)
        self._budget, self._run, self._cache = budget, run, cache
        self._errors: dict[Subset, float] = {}

    def errors(self, subsets: Sequence[Subset]) -> list[float]:
        """The share of held-out rows that the learner gets wrong with each subset."""
        new = [s for s in dict.fromkeys(subsets) if not (self._cache and s in self._errors)]
        losses = self.losses([(subset, split) for subset in new for split in self.splits])
        for subset in new:
            self.record(subset, [next(losses) for _ in self.splits])
        return [self._errors[subset] for subset in subsets]

    def ranked(self, subsets: Sequence[Subset]) -> list[Subset]:
        """The subsets from best to worst: by error, then size, then column order."""
        self.errors(subsets)
        return sorted(subsets, key=self.merit)

    def knows(self, subset: Subset) -> bool:
        return subset in self._errors

    def merit(self, subset: Subset) -> tuple[float, int, Subset]:
        """A sort key for a subset that has been scored. Lower is better."""
        return self._errors[subset], len(subset), subset

    def losses(self, fits: Sequence[tuple[Subset, Split]]) -> Iterator[Losses]:
        """Make single fits, which are not remembered, in order."""
        for (subset, split), losses in zip(fits, self._run(self._fit, fits), strict=True):
            self.n_fits += split.needs_fit(subset)
            yield losses

    def record(self, subset: Subset, losses: Sequence[Losses]) -> None:
        """Note a subset's losses on all the splits."""
        error = sum(map(np.count_nonzero, losses)) / self._n_held_out
        self._errors[subset] = float(error)
        self.history.append(Trial(subset, float(error), self._budget.spent))

    def _fit(self, fit: tuple[Subset, Split]) -> Losses:
        if self._budget.seconds is not None and not self._budget.fits():
            raise OutOfTime
        subset, split = fit
        return split.losses(subset)
