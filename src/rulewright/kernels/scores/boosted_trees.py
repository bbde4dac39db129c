"""A gradient-boosted tree for the log odds of an event, on binned rows."""

import math
from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulewright.kernels.compiling.jit import jit, kernel
from rulewright.kernels.compiling.signatures import Array
from rulewright.kernels.core.records import Flags, FloatMatrix, Floats, Indexes
from rulewright.kernels.core.rng import RandomState, uniform
from rulewright.kernels.lists.local_search import RowBins

_Splits = Annotated[NDArray[np.int64], Array(np.int64, 2)]


class BoostingData(NamedTuple):
    """The first rows have labels. The others are only scored."""

    bins: RowBins
    offsets: Indexes  # Where each column's bins start among all bins, and lastly where they end.
    is_ordered: Flags
    events: Flags


class TreeSettings(NamedTuple):
    depth: int
    learning_rate: float
    ridge: float  # Added to each node's curvature.
    threshold_share: float  # The chance that a threshold is tried.
    sure_gradient: float  # A row with a smaller gradient is sampled, with a chance in proportion.


class Tree(NamedTuple):
    """Node i has the children 2i and 2i + 1, and the root is 1."""

    splits: _Splits  # For each inner node: a column, and the first and last bin that go right.
    sums: FloatMatrix  # For each node: its gradient and curvature.
    histograms: FloatMatrix  # As [node of a level, 2 * bin]: the same for each bin.
    rows: Indexes  # The sampled rows, each with its node, gradient and curvature.
    nodes: Indexes
    gradients: FloatMatrix


@jit(allocates=False)
def _sample(
    events: Flags, weights: Floats, odds: Floats, sure: float, tree: Tree, random: RandomState
) -> int:
    size = 0
    for row in range(len(events)):
        rate = odds[row] / (1 + odds[row])
        gradient = weights[row] * (events[row] - rate)
        chance = min(0.7, abs(gradient) / sure + 0.02)
        if weights[row] and uniform(random) < chance:
            tree.rows[size], tree.nodes[size] = row, 1
            tree.gradients[size, 0] = gradient / chance
            tree.gradients[size, 1] = weights[row] * rate * (1 - rate) / chance
            size += 1
    return size


@jit(allocates=False)
def _split(
    data: BoostingData,
    settings: TreeSettings,
    tree: Tree,
    node: int,
    sums: Floats,
    random: RandomState,
) -> None:
    """Choose a node's split from its histogram. If none gains, every row goes left."""
    gradient, curvature, ridge = tree.sums[node, 0], tree.sums[node, 1], settings.ridge
    best, split, right = gradient * gradient / (curvature + ridge), tree.splits[node], (0.0, 0.0)
    split[0], split[1], split[2] = 0, 1, 0
    for j in range(len(data.is_ordered) if curvature > 0 else 0):
        start, end = data.offsets[j], data.offsets[j + 1]
        g = h = 0.0
        due = uniform(random)
        for at in range(start, end):
            is_range = data.is_ordered[j] and at > start + 1
            g, h = is_range * g + sums[2 * at], is_range * h + sums[2 * at + 1]
            due += max(settings.threshold_share, 2 / (end - start)) if is_range else 1.0
            if due < 1:
                continue
            due -= 1
            gain = g * g / (h + ridge) + (gradient - g) ** 2 / (curvature - h + ridge)
            if gain > best:
                best, right = gain, (g, h)
                split[0], split[1], split[2] = j, 1 if is_range else at - start, at - start
    tree.sums[2 * node + 1, 0], tree.sums[2 * node + 1, 1] = right
    tree.sums[2 * node, 0], tree.sums[2 * node, 1] = gradient - right[0], curvature - right[1]


@jit(inline=True)
def _child(splits: _Splits, bins: RowBins, row: int, node: int) -> int:
    at = np.uint64(node)
    value = bins[np.uint64(row), np.uint64(splits[at, 0])]
    return 2 * node + ((value >= splits[at, 1]) & (value <= splits[at, 2]))  # type: ignore[no-any-return]


@kernel
def add_tree(
    data: BoostingData,
    weights: Floats,
    settings: TreeSettings,
    tree: Tree,
    random: RandomState,
    odds: Floats,
) -> None:
    """Fit a tree to the labelled rows under these weights, and multiply every row's odds by it."""
    bins, offsets, splits, nodes = data.bins, data.offsets, tree.splits, tree.nodes
    size = _sample(data.events, weights, odds, settings.sure_gradient, tree, random)
    tree.sums[1, 0] = tree.sums[1, 1] = 0.0
    for i in range(size):
        tree.sums[1, 0] += tree.gradients[i, 0]
        tree.sums[1, 1] += tree.gradients[i, 1]
    for level in range(settings.depth):
        first = 1 << level
        for place in range(first):
            for at in range(tree.histograms.shape[1]):
                tree.histograms[place, at] = 0.0
        for i in range(size):
            sums, of_row = tree.histograms[nodes[i] - first], bins[tree.rows[i]]
            gradient, curvature = tree.gradients[i, 0], tree.gradients[i, 1]
            for j in range(len(of_row)):
                cell = 2 * (offsets[j] + of_row[j])
                sums[np.uint64(cell)] += gradient
                sums[np.uint64(cell + 1)] += curvature
        for place in range(first):
            _split(data, settings, tree, first + place, tree.histograms[place], random)
        for i in range(size):
            nodes[i] = _child(splits, bins, tree.rows[i], nodes[i])
    for leaf in range(1 << settings.depth, 2 << settings.depth):
        step = tree.sums[leaf, 0] / (tree.sums[leaf, 1] + settings.ridge)
        tree.sums[leaf, 0] = math.exp(settings.learning_rate * min(max(step, -4.0), 4.0))
    # Level by level, so that no row waits for the one before it.
    for row in range(len(odds)):
        nodes[row] = _child(splits, bins, row, 1)
    for _ in range(1, settings.depth):
        for row in range(len(odds)):
            nodes[row] = _child(splits, bins, row, nodes[row])
    for row in range(len(odds)):
        odds[row] *= tree.sums[np.uint64(nodes[row]), 0]
