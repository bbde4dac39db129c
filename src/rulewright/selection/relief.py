"""Relief and ReliefF: an attribute is good if it tells a row from its nearest other-class rows."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulewright.learners.checks import seed_from, whole_number
from rulewright.search.neighbours import NUMERIC, Neighbourhoods
from rulewright.selection.filters import Filter, Ranked, by_score
from rulewright.selection.information import Floats
from rulewright.selection.settings import threads
from rulewright.tables.table import CODED_KINDS, Column, Labels, Table

_CELLS_A_CALL = 10**9  # About a tenth of a second, so that Ctrl-C is heard.


def _gap(column: Column) -> float:
    """The diff of a missing value: the chance that two of the values differ."""
    if column.kind == "categorical":
        return 1 - 1 / len(column.categories)
    return 0.5 if column.kind == "boolean" else NUMERIC


def _scaled(column: Column, values: NDArray[Any]) -> Floats:
    """Numbers and ranks in [0, 1], other categories as their codes, and NaN for missing."""
    coded = column.kind in CODED_KINDS
    numbers = np.where(values < 0, np.nan, values) if coded else values.astype(np.float64)
    if _gap(column) != NUMERIC:
        return numbers
    numbers /= 2  # Exact, and keeps the range of the largest numbers finite.
    finite = numbers[np.isfinite(numbers)]
    low, high = (finite.min(), finite.max()) if len(finite) else (0.0, 0.0)
    return np.clip((numbers - low) / (high - low or 1.0), 0.0, 1.0)


def _scores(
    table: Table, labels: Labels, sample: NDArray[Any], k: int, squared: bool, n_jobs: int | None
) -> Floats:
    gaps = np.array([_gap(column) for column in table.columns])
    columns = np.empty((len(gaps), table.n_rows))
    for index, column in enumerate(table.columns):
        columns[index] = _scaled(column, table.values[index])
    weigh = partial(Neighbourhoods(columns, gaps, labels.codes, squared).weights, k=k)
    # The pieces do not depend on the number of threads, so neither does their sum.
    step = 8 * int(np.clip(_CELLS_A_CALL // (8 * columns.size), 1, 16))
    pieces = [sample[start : start + step] for start in range(0, len(sample), step)]
    with threads(n_jobs) as run:
        return sum(run(weigh, pieces), np.zeros(len(gaps))) / len(sample)


def _sample(n_rows: int, sample_size: int | None, random_state: Any) -> NDArray[np.int64]:
    if sample_size is None or whole_number("sample_size", sample_size) >= n_rows:
        return np.arange(n_rows, dtype=np.int64)
    rng = np.random.default_rng(seed_from(random_state))
    return np.sort(rng.choice(n_rows, sample_size, replace=False))


class _NeighbourFilter(Filter):
    sample_size: int | None
    random_state: Any
    n_jobs: int | None

    def _weigh(self, table: Table, labels: Labels, k: int, *, squared: bool) -> Ranked:
        sample = _sample(table.n_rows, self.sample_size, self.random_state)
        return by_score(_scores(table, labels, sample, k, squared, self.n_jobs))


class ReliefF(_NeighbourFilter):
    """Kononenko's ReliefF, with Weka's rules for missing values and ties.

    Each row is compared with its `n_neighbors` nearest rows of every class, which takes time
    quadratic in the rows. With `sample_size` only that many rows are, and the time is linear.
    """

    def __init__(
        self,
        *,
        n_features_to_select: float | None = None,
        threshold: float | None = None,
        n_neighbors: int = 10,
        sample_size: int | None = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.n_features_to_select = n_features_to_select
        self.threshold = threshold
        self.n_neighbors = n_neighbors
        self.sample_size = sample_size
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _rank(self, table: Table, labels: Labels) -> Ranked:
        return self._weigh(
            table, labels, whole_number("n_neighbors", self.n_neighbors), squared=False
        )


class Relief(_NeighbourFilter):
    """Kira and Rendell's Relief: one nearest hit and miss for each sampled row, and squared diffs.

    The original is for two classes and complete data. Other data get ReliefF's rules: misses from
    every class, weighted by its share, and Weka's diff for a missing value.
    """

    def __init__(
        self,
        *,
        n_features_to_select: float | None = None,
        threshold: float | None = 0.0,
        sample_size: int | None = 250,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.n_features_to_select = n_features_to_select
        self.threshold = threshold
        self.sample_size = sample_size
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _rank(self, table: Table, labels: Labels) -> Ranked:
        return self._weigh(table, labels, 1, squared=True)
