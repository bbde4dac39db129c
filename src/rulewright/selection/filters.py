"""Filters, which rank attributes without asking a learner."""

from abc import abstractmethod
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import xlogy

from rulewright.errors import notify
from rulewright.learners.checks import number, whole_number
from rulewright.selection.base import Candidates, Selector
from rulewright.selection.information import Entropies, Floats, discretise
from rulewright.tables.table import Labels, Table

Ranked = tuple[Floats, NDArray[np.intp]]  # Each column's score, and the columns from best to worst.


def by_score(scores: Floats) -> Ranked:
    return scores, np.argsort(-scores, kind="stable")


class Filter(Selector):
    """Keeps the first `n_features_to_select`, or those above `threshold`, or else the better half.

    After `fit`, `scores_` has each attribute's score and `ranking_` its place, from 1.
    """

    threshold: float | None = None

    @abstractmethod
    def _rank(self, table: Table, labels: Labels) -> Ranked: ...

    def _select(self, candidates: Candidates, size: int | None) -> NDArray[np.intp]:
        if self.threshold is not None:
            number("threshold", self.threshold, -np.inf, np.inf)
        scores, order = self._rank(candidates.table, candidates.labels)
        self.scores_ = np.zeros(self.n_features_in_)
        self.scores_[candidates.indexes] = scores
        self.ranking_ = np.empty(self.n_features_in_, np.intp)
        everything = np.concatenate([candidates.indexes[order], candidates.left_out])
        self.ranking_[everything] = np.arange(1, self.n_features_in_ + 1)
        if size is None:
            size = self._usual_size(scores)
        return order[:size]

    def _usual_size(self, scores: Floats) -> int:
        if self.threshold is None:
            return max(1, len(scores) // 2)
        above = int(np.count_nonzero(scores > self.threshold))
        if not above:
            notify(f"No attribute scores above {self.threshold:g}, so the best one is kept.")
        return max(1, above)


class InformationGain(Filter):
    """Scores each attribute alone by H(class) − H(class | attribute), in bits.

    Numbers are cut into `n_bins` bins of about equal frequency. As in Weka, rows that miss the
    attribute are spread over its values in proportion to their frequencies.
    """

    def __init__(
        self,
        *,
        n_features_to_select: float | None = None,
        threshold: float | None = None,
        n_bins: int = 5,
    ) -> None:
        self.n_features_to_select = n_features_to_select
        self.threshold = threshold
        self.n_bins = n_bins

    def _rank(self, table: Table, labels: Labels) -> Ranked:
        n_bins = whole_number("n_bins", self.n_bins, 2)
        pairs = zip(table.columns, table.values, strict=True)
        return by_score(np.array([_gain(discretise(*pair, n_bins), labels) for pair in pairs]))


def _gain(codes: NDArray[Any], labels: Labels) -> float:
    n_classes, n_values = len(labels.classes), int(codes.max()) + 1
    cells = codes.astype(np.intp) * n_classes + labels.codes
    counts = np.bincount(cells, minlength=n_values * n_classes).reshape(n_values, n_classes)
    missing, known = counts[0], counts[1:]
    joint = (known + np.outer(known.sum(axis=1) / known.sum(), missing)) / len(codes)
    gain = _entropy(joint.sum(axis=0)) + _entropy(joint.sum(axis=1)) - _entropy(joint)
    return max(0.0, gain)


def _entropy(shares: Floats) -> float:
    return float(-xlogy(shares, shares).sum() / np.log(2))


class MarkovBlanket(Filter):
    """Koller and Sahami's backward elimination, which drops redundant attributes too.

    It repeatedly removes the attribute that says least about the class once its blanket is known:
    the `blanket_size` others that best stand in for it. `ranking_` is the reverse of that order.
    `scores_` is what each still said when it went, in bits, so it need not fall with rank.
    """

    def __init__(
        self, *, n_features_to_select: float | None = None, blanket_size: int = 2, n_bins: int = 5
    ) -> None:
        self.n_features_to_select = n_features_to_select
        self.blanket_size = blanket_size
        self.n_bins = n_bins

    def _rank(self, table: Table, labels: Labels) -> Ranked:
        size = whole_number("blanket_size", self.blanket_size, 0)
        entropies = Entropies(table, whole_number("n_bins", self.n_bins, 2))
        # gamma[i, j] is what i says about the class once j is known.
        gamma = np.array([entropies.about(labels.codes, j) for j in entropies.codes]).T
        np.fill_diagonal(gamma, np.inf)
        alive = np.ones(len(gamma), bool)
        blankets = np.zeros(gamma.shape, bool)
        delta = np.zeros(len(gamma))
        stale, removed = np.flatnonzero(alive), []
        for n_alive in range(len(gamma), 0, -1):
            for i in stale:
                nearest = np.argsort(np.where(alive, gamma[i], np.inf), kind="stable")
                blanket = nearest[: min(size, n_alive - 1)]
                blankets[i, blanket] = True
                known = entropies.codes[blanket]
                delta[i] = entropies.about(labels.codes, *known, columns=slice(i, i + 1))[0]
            # Of equals, such as two copies of a column, the last goes.
            weakest = np.flatnonzero(alive & (delta == delta[alive].min()))[-1]
            alive[weakest] = False
            removed.append(weakest)
            stale = np.flatnonzero(alive & blankets[:, weakest])
        return delta, np.array(removed[::-1])
