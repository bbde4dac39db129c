"""scikit-learn's searches, which have no time limit, taken apart so that they fill a budget.

A grid or random search is just its learner and its space. Successive halving is run again and
again, each time with as many candidates as are expected to fit in the time that is left.
"""

import math
import warnings
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.model_selection import (
    GridSearchCV,
    HalvingGridSearchCV,
    HalvingRandomSearchCV,
    RandomizedSearchCV,
)

from rulewright.contest.entrants.param_space import Parameters, checked_space, space_size
from rulewright.scoring.splits import RowIndexes, Split

_HALVING = (HalvingRandomSearchCV, HalvingGridSearchCV)
SEARCHES = (GridSearchCV, RandomizedSearchCV, *_HALVING)

_TIME_SHARE = 0.4  # Of what is left, for one halving. It may then take over twice as long.
_MOST_GROWTH = 9
_FITS_A_CANDIDATE, _SECONDS_A_CANDIDATE = 6, 0.005  # A cautious guess, before any is timed.
_LEAST_ROWS_A_CLASS = 10  # scikit-learn's "smallest" with its five folds.

ErrorOnRows = Callable[[Parameters, RowIndexes, RowIndexes], float]  # Training rows, then others.


class Halved(NamedTuple):
    """A successive halving that was tried."""

    candidates: int
    seconds: float
    finished: bool


class Search(NamedTuple):
    given: Any
    space: list[Parameters]

    @property
    def is_exhaustive(self) -> bool:
        return isinstance(self.given, GridSearchCV)

    @property
    def full_resources(self) -> Parameters:
        """The setting that halving raises from round to round, unless that is the rows."""
        resource = getattr(self.given, "resource", "n_samples")
        return {} if resource == "n_samples" else {resource: self.given.max_resources}

    def candidates_for(
        self, seconds: float, earlier: Sequence[Halved], fit_seconds: float
    ) -> int | None:
        """How many to halve next, with `seconds` left. None if there is to be a plain run."""
        if not isinstance(self.given, _HALVING):
            return None
        finished = [one for one in earlier if one.finished]
        if any(one.candidates >= space_size(self.space) for one in finished):
            return None
        room = _TIME_SHARE * seconds
        # More candidates cost at most in proportion. Fewer may cost as much, as they get more rows.
        if earlier:
            slowest = {one.candidates: one.seconds for one in sorted(finished)}
            growths = {size: room / max(took, 1e-6) for size, took in slowest.items()}
            sizes = [size * min(g, _MOST_GROWTH) for size, g in growths.items() if g >= 1]
        else:
            each = _FITS_A_CANDIDATE * fit_seconds + _SECONDS_A_CANDIDATE
            sizes = [min(room / each, max(_MOST_GROWTH, math.ceil(self.given.factor)))]
        below_failures = (one.candidates / 2 for one in earlier if not one.finished)
        size = int(min([max(sizes, default=0), *below_failures]))
        return size if size >= self.given.factor else None

    def halve(
        self,
        candidates: int,
        error: ErrorOnRows,
        splits: list[Split],
        *,
        n_rows: int,
        n_classes: int,
        seed: int,
    ) -> tuple[Parameters, int]:
        """The best settings, and of how many. That is never more than the given search tries."""
        given, by_rows = self.given, not self.full_resources
        most = given.max_resources
        if by_rows:
            most = n_rows if most == "auto" else min(most, n_rows)
        least = given.min_resources
        if isinstance(least, str):
            least = _LEAST_ROWS_A_CLASS * n_classes if by_rows else 1
        least = min(least, most)
        own = getattr(given, "n_candidates", math.inf)
        own = most // least if own == "exhaust" else own
        candidates = int(min(candidates, own, space_size(self.space)))
        rounds = math.floor(math.log(candidates, given.factor))
        search = HalvingRandomSearchCV(
            _Candidate(error, self.full_resources),
            self.space,
            n_candidates=candidates,
            factor=given.factor,
            resource=given.resource,
            # The last round has all the resources, however few the candidates.
            min_resources=max(least, int(most // given.factor**rounds)),
            max_resources=most,
            aggressive_elimination=given.aggressive_elimination,
            cv=splits,
            refit=False,
            return_train_score=False,
            random_state=seed,
        )
        with warnings.catch_warnings(action="ignore"):  # Of candidates that fail on few rows.
            return search.fit(np.arange(n_rows)).best_params_, candidates


def read_search(given: Any) -> Search:
    space = given.param_grid if hasattr(given, "param_grid") else given.param_distributions
    return Search(given, checked_space(space, given.estimator))


class _Candidate(BaseEstimator):
    """Takes row numbers for X, so that the contest encodes, weighs and measures them itself."""

    def __init__(self, error: ErrorOnRows, settings: Parameters) -> None:
        self.error, self.settings = error, settings

    def __sklearn_clone__(self) -> "_Candidate":
        return _Candidate(self.error, self.settings)

    def get_params(self, deep: bool = True) -> Parameters:
        return self.settings

    def set_params(self, **settings: Any) -> Self:
        self.settings = self.settings | settings
        return self

    def fit(self, rows: RowIndexes, y: None = None) -> Self:
        self.rows_ = rows
        return self

    def score(self, rows: RowIndexes, y: None = None) -> float:
        return -self.error(self.settings, self.rows_, rows)
