"""What every wrapper does around its own search: splits, budget, and the best subset so far."""

from abc import abstractmethod
from dataclasses import KW_ONLY, dataclass
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulewright.budget.clock import Budget
from rulewright.errors import RulewrightError, notify
from rulewright.learners.checks import seed_from, whole_number
from rulewright.selection.base import Candidates, Selector
from rulewright.selection.climbing import resize
from rulewright.selection.learners import learner_for, one_thread, warm_up
from rulewright.selection.scoring import OutOfTime, Rows, Scorer, Subset
from rulewright.selection.settings import threads
from rulewright.tables.folds import stratified_folds
from rulewright.tables.table import Labels


class Search(NamedTuple):
    """What a strategy works with."""

    scorer: Scorer
    size: int | None
    candidates: Candidates
    rng: np.random.Generator


@dataclass(repr=False, eq=False)
class Wrapper(Selector):
    """Searches for the subset on which `estimator` (by default `RuleClassifier()`) errs least.

    `cv` is a number of stratified folds, a share of the rows to hold out in a single split, or a
    scikit-learn splitter or list of splits. `budget` is processor time, such as 10 or "2m".
    `n_features_to_select` asks for exactly so many attributes; otherwise the search decides.

    After `fit`, `error_` is the chosen subset's error, which the search makes optimistic.
    `history_` lists each subset scored, with its `attributes`, `error` and `seconds`. `n_fits_`
    counts the fits, and `finished_` is False if the budget ended the search.
    """

    estimator: Any = None
    _: KW_ONLY
    n_features_to_select: float | None = None
    cv: Any = 5
    budget: float | str | None = None
    random_state: Any = 0
    n_jobs: int | None = None

    @abstractmethod
    def _search(self, search: Search) -> Subset:
        """Find a good subset. One that is not of the wanted size is resized afterwards."""

    def _select(self, candidates: Candidates, size: int | None) -> NDArray[np.intp]:
        table, labels, indexes, _ = candidates
        rng = np.random.default_rng(seed_from(self.random_state))
        seed = int(rng.integers(2**31 - 1))
        splits = _splits(self.cv, labels, seed)
        warm_up(self.estimator)
        budget, cache = Budget(self.budget), getattr(self, "cache", True)
        learner = learner_for(self.estimator, table, labels, seed)
        with one_thread("blas"), threads(self.n_jobs) as run:
            scorer = Scorer(
                learner, labels.codes, splits, len(indexes), budget=budget, run=run, cache=cache
            )
            try:
                subset = _settle(scorer, self._search(Search(scorer, size, candidates, rng)), size)
                self.error_, self.finished_ = scorer.merit(subset)[0], True
            except OutOfTime:
                (subset, self.error_), self.finished_ = _best_so_far(scorer, size), False
        self.n_fits_ = scorer.n_fits
        original = indexes.tolist()
        self.history_ = [
            trial._replace(attributes=tuple(original[i] for i in trial.attributes))
            for trial in scorer.history
        ]
        return np.array(subset, np.intp)


def _settle(scorer: Scorer, subset: Subset, size: int | None) -> Subset:
    if not subset and size is None:
        # No learner can be fitted on no columns.
        notify("No attribute improved on always predicting the largest class. The best is kept.")
        size = 1
    subset = resize(scorer, subset, size or len(subset))
    if not scorer.knows(subset):
        scorer.errors([subset])
    return subset


def _best_so_far(scorer: Scorer, size: int | None) -> tuple[Subset, float]:
    scored = [trial.attributes for trial in scorer.history if trial.attributes]
    if not scored:
        notify("The budget ended before any subset was scored, so all attributes are kept.")
        return tuple(range(scorer.n_columns)), np.nan
    best = min(scored, key=lambda s: (abs(len(s) - (size or len(s))), scorer.merit(s)))
    if size not in (None, len(best)):
        notify(f"The budget ended with {len(best)} attributes chosen, not {size}. Give more time.")
    return best, scorer.merit(best)[0]


def _splits(cv: Any, labels: Labels, seed: int) -> list[tuple[Rows, Rows]]:
    n_rows = len(labels.codes)
    if isinstance(cv, Integral):
        n_folds = min(whole_number("cv", cv, 2), n_rows)
        folds = stratified_folds(labels.codes, n_folds, seed)
        return [(np.flatnonzero(folds != f), np.flatnonzero(folds == f)) for f in range(n_folds)]
    if isinstance(cv, Real) and 0 < float(cv) < 1:
        # With a fold for each row, the folds number the rows class by class.
        places = stratified_folds(labels.codes, n_rows, seed).astype(np.int64)
        wanted = int(np.clip(round(float(cv) * n_rows), 1, n_rows - 1))
        held_out = (places + 1) * wanted // n_rows > places * wanted // n_rows
        return [(np.flatnonzero(~held_out), np.flatnonzero(held_out))]
    return _given_splits(cv, labels)


def _given_splits(cv: Any, labels: Labels) -> list[tuple[Rows, Rows]]:
    rows = np.arange(len(labels.codes))
    cure = (
        "Give a number of folds, a share to hold out such as 0.3, a scikit-learn splitter, "
        "or a list of (training rows, held-out rows)."
    )
    try:
        pairs = cv.split(rows[:, None], labels.codes) if hasattr(cv, "get_n_splits") else cv
        splits = [(rows[np.asarray(train)], rows[np.asarray(test)]) for train, test in pairs]
    except (TypeError, ValueError, IndexError) as error:
        raise RulewrightError(f"Cannot split the rows by cv={cv!r:.60}: {error}. {cure}") from error
    if not splits or not all(len(train) and len(test) for train, test in splits):
        raise RulewrightError(f"cv gives no split, or one with no rows on a side. {cure}")
    return splits
