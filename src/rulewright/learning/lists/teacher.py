"""A teacher for the optimiser: a forest that gives class probabilities for made-up rows.

A list that fits the real rows as closely as it can fits their noise. Many more rows, labelled by a
model that averages the noise out, let a thorough search pay. The boosted trees that teach segments
give lists no more accuracy than this, and take twice as long.
"""

import math
from typing import NamedTuple

import numpy as np

from rulewright.kernels.core.records import Codes, Floats
from rulewright.kernels.core.rng import random_state
from rulewright.kernels.lists.local_search import Values
from rulewright.kernels.scores.forest import (
    FAR,
    TreeBuffers,
    TreeData,
    add_tree_votes,
    nearest_of_some,
)
from rulewright.learning.effort import Effort
from rulewright.learning.lists.distinct_rows import DistinctRows

_SWAPPED = 0.4  # The share of a made-up row's cells that come from the neighbour.
_NEIGHBOURS = 6  # The neighbour is about one of so many nearest rows.
_MOST_DRAWN = 96
_LEFT_OUT = 0.2  # The chance that a tree does not see a row.
_MOST_TREES = 400


class Teaching(NamedTuple):
    codes: Codes  # The made-up rows, with the sample's columns.
    weights: Floats  # Their mean is 1.
    probabilities: Values  # As [class, made-up row]. They are rates, untilted by class weights.
    out_of_bag: Values  # As [class, real row], by the trees that did not see it. 0 if all did.
    n_trees: int


def teach(
    sample: DistinctRows,
    n_rows: int,
    class_weights: Floats,
    effort: Effort,
    rng: np.random.Generator,
    leaf_rows: float = 2.0,
) -> Teaching:
    """Make up `n_rows` rows, more of them near the classes that weigh more, and label them.

    Trees are added until the effort is spent. A node of `leaf_rows` rows or fewer is not split.
    """
    n_real, random = len(sample.labels), random_state(rng)
    made_up, weights = make_up_rows(sample, n_rows, class_weights, effort, rng)
    tilted = sample.weights * _relative(class_weights)[sample.labels]

    codes = np.hstack([sample.codes, made_up])
    n_candidates = max(2, int(2 * math.sqrt(len(codes))))
    data = TreeData(
        codes, sample.is_ordered, sample.labels, sample.weights, tilted, n_candidates, leaf_rows
    )
    buffers = TreeBuffers(np.empty((n_real + 2, 4), np.int64), np.empty((2, sample.n_classes)))
    votes = np.zeros((sample.n_classes, n_real + n_rows), np.float32)
    chances, is_asked = _LEFT_OUT**sample.weights, np.ones(n_real + n_rows, np.bool_)
    n_trees = 0
    while n_trees == 0 or (n_trees < _MOST_TREES and effort.done < 1):
        is_asked[:n_real] = rng.random(n_real) < chances
        learned = np.flatnonzero(~is_asked).astype(np.uint32)
        asked = np.flatnonzero(is_asked).astype(np.uint32)
        effort.spend(20_000 + add_tree_votes(data, learned, asked, buffers, random, votes))
        n_trees += 1
    votes /= np.maximum(votes.sum(axis=0), 1e-9)
    return Teaching(made_up, weights, votes[:, n_real:], votes[:, :n_real], n_trees)


def make_up_rows(
    sample: DistinctRows,
    n_rows: int,
    class_weights: Floats,
    effort: Effort,
    rng: np.random.Generator,
) -> tuple[Codes, Floats]:
    """Rows near the sample's, more near the classes that weigh more, and weights that undo that."""
    tilts = _relative(class_weights)[sample.labels]
    tilted = sample.weights * tilts
    spots = (np.arange(n_rows) + rng.random()) * (tilted.sum() / n_rows)
    parents = np.minimum(tilted.cumsum().searchsorted(spots), len(tilts) - 1)
    weights = 1 / tilts[parents].astype(np.float64)
    return _mix(sample, parents, effort, rng), weights / weights.mean()


def _relative(class_weights: Floats) -> np.ndarray:
    return np.asarray(np.maximum(class_weights / class_weights.max(), 1e-3), np.float32)


def _mix(
    sample: DistinctRows, parents: np.ndarray, effort: Effort, rng: np.random.Generator
) -> Codes:
    """Give each parent some of the cells of a row near it."""
    n_columns, n_real = sample.codes.shape
    scales = np.where(sample.is_ordered, 1.5 * FAR // sample.n_bins, FAR).astype(np.int32)
    bins, neighbours = sample.bins(sample.codes).of_rows, np.empty_like(parents)
    work_a_draw = len(parents) * (12 + n_columns // 2)
    n_drawn = max(2, int(min(n_real / _NEIGHBOURS, _MOST_DRAWN, effort.left / 3 / work_a_draw)))
    nearest_of_some(bins, scales, parents, n_drawn, random_state(rng), neighbours)
    swapped = rng.integers(256, size=(n_columns, len(parents)), dtype=np.uint8) < 256 * _SWAPPED
    effort.spend(n_drawn * work_a_draw + 8 * swapped.size)
    return np.where(swapped, sample.codes.take(neighbours, 1), sample.codes.take(parents, 1))
