"""The rows and tests that the optimiser searches: a task's distinct rows, in a fixed order."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulewright.kernels.core.bitset import pack, unpack
from rulewright.kernels.core.body import DIFFERS, EQUALS, IN_SET
from rulewright.kernels.core.records import Codes, Flags, Floats, Indexes, Ints
from rulewright.kernels.lists.local_search import Bins, SearchRows
from rulewright.learning.task import Task

_FEW_CATEGORIES = 16  # Of more, a test names only those that have `_CATEGORY_ROWS` rows.
_CATEGORY_ROWS = 10
_MOST_BINS = 250
_NAMING = 1 << EQUALS | 1 << DIFFERS | 1 << IN_SET


class DistinctRows:
    """Equal rows are merged and sorted, so that neither copies nor their order cost anything.

    Attributes:
        columns: The task's columns that are searched. All else here has only these.
        weights: In rows, each as heavy as all its copies.
        row_of: For each of the task's rows to learn from, its row here.
    """

    def __init__(self, task: Task) -> None:
        self.columns = task.searched_columns()
        self.operators: Ints = task.operators[self.columns]
        rows = np.flatnonzero(unpack(task.rows, task.n_rows))
        codes = task.data.codes[self.columns].take(rows, axis=1)
        labels = task.labels.codes[rows]
        first, self.row_of = _distinct(codes, labels)
        self.codes: Codes = codes.take(first, axis=1)
        self.labels: Ints = labels[first].astype(np.int32)
        weights = task.weights[rows] if len(task.weights) else None
        # Rounding gives weights of any scale the same bits, and so the same search.
        self.weights: Floats = np.bincount(self.row_of, weights).astype(np.float32).astype(float)
        self.n_classes = len(task.classes)

        features = task.data.features[self.columns]
        kinds = [task.table.columns[j].kind for j in self.columns.tolist()]
        self.is_ordered: Flags = np.array([k not in ("categorical", "boolean") for k in kinds])
        self.n_bins: Indexes = features["n_bins"].astype(np.int64)
        self._shifts = features["shift"].astype(np.uint16)
        self._regrouped: dict[int, _Regrouping] = {}
        many = self.n_bins > np.where(self.is_ordered, _MOST_BINS, _FEW_CATEGORIES + 1)
        for j in np.flatnonzero(many).tolist():
            self._regrouped[j] = self._regroup(j, int(features["n_bins"][j]))
            self.n_bins[j] = len(self._regrouped[j].codes)

    def bins(self, codes: Codes) -> Bins:
        """Bin rows that have this sample's columns."""
        binned = codes >> self._shifts[:, None]
        offsets = np.append(0, self.n_bins.cumsum())
        within = np.arange(offsets[-1]) - offsets[:-1].repeat(self.n_bins)
        tops = np.where(within, ((within + 1) << self._shifts.repeat(self.n_bins)) - 1, 0)
        for j, regrouping in self._regrouped.items():
            binned[j] = regrouping.bin_of_code[binned[j]]
            tops[offsets[j] : offsets[j + 1]] = regrouping.codes
        return Bins(binned.T.astype(np.uint8, order="C"), offsets, tops.astype(np.int32))

    def search_rows(self, values: NDArray[np.floating], more: Codes | None = None) -> SearchRows:
        """These rows and then `more` of them, with a value for each [head, row]."""
        codes = self.codes if more is None else np.hstack([self.codes, more])
        rows = pack(np.ones(codes.shape[1], np.bool_))
        padded = np.zeros((len(codes), 64 * len(rows)), np.uint16)
        padded[:, : codes.shape[1]] = codes
        padded.flags.writeable = False
        return SearchRows(padded, rows, np.ascontiguousarray(values, np.float32), self.bins(codes))

    def _regroup(self, j: int, n_bins: int) -> "_Regrouping":
        shift = int(self._shifts[j])
        if self.is_ordered[j]:  # Neighbours share a bin, which then has no one code to name.
            width = -(-n_bins // 64)
            self.operators[j] &= ~_NAMING
            bins = (np.arange(n_bins) + width - 1) // width
            tops = ((np.arange(bins[-1] + 1) * width + 1) << shift) - 1
            return _Regrouping(bins, np.append(0, tops[1:]))
        sizes = np.bincount(self.codes[j], self.weights, n_bins)[1:]
        named = np.argsort(-sizes, kind="stable")[:_MOST_BINS]
        named = np.sort(named[sizes[named] >= _CATEGORY_ROWS]) + 1
        bins = np.full(n_bins, len(named) + 1)
        bins[0], bins[named] = 0, np.arange(1, len(named) + 1)
        return _Regrouping(bins, np.concatenate([[0], named, [0]]))


class _Regrouping(NamedTuple):
    bin_of_code: Indexes
    codes: Indexes  # See `Bins.codes`.


def _distinct(codes: Codes, labels: Ints) -> tuple[Indexes, Indexes]:
    """Return one of each kind of row, and each row's place among those, by a 64-bit hash."""
    hashes = labels.astype(np.uint64) + np.uint64(1)
    for column in codes:
        hashes = hashes * np.uint64(0x9E3779B97F4A7C15)
        hashes ^= hashes >> np.uint64(29)
        hashes += column
    _, first, merged = np.unique(hashes * np.uint64(0x9E3779B97F4A7C15), True, True)
    return first, merged
