"""The teacher's kernels: near neighbours to mix rows with, and extremely randomised trees."""

from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulewright.kernels.compiling.jit import jit, kernel
from rulewright.kernels.compiling.signatures import Array
from rulewright.kernels.core.records import (
    Codes,
    ColumnCodes,
    Flags,
    FloatMatrix,
    Floats,
    Indexes,
    Ints,
    RowList,
)
from rulewright.kernels.core.rng import RandomState, below, uniform
from rulewright.kernels.lists.local_search import RowBins, Values

FAR = 256  # The most that one column adds to a distance.
_RANKING_ROWS = 400  # Of a larger node, about this many rows rank the splits.

_Nodes = Annotated[NDArray[np.int64], Array(np.int64, 2)]


class TreeData(NamedTuple):
    """The first rows have labels. A tree learns from some of them, and votes on other rows."""

    codes: Codes
    is_ordered: Flags  # For each column: whether it is cut at a threshold, or by one category.
    labels: Ints
    weights: Floats
    split_weights: Floats  # With costs counted in, so that a rare, dear class guides the splits.
    n_candidates: int  # The random splits among which a node takes the best.
    leaf_weight: float  # A node that weighs no more is not split.


class TreeBuffers(NamedTuple):
    nodes: _Nodes  # A stack, with a place for each labelled row and two more.
    sums: FloatMatrix  # As [2, class]: a node's weights, and those of its left side.


@kernel
def nearest_of_some(
    bins: RowBins, scales: Ints, rows: Indexes, n_drawn: int, random: RandomState, out: Indexes
) -> None:
    """For each of `rows`, draw some other rows at random and put the nearest into `out`."""
    for i in range(len(rows)):
        own, least = bins[rows[i]], 1 << 40
        out[i] = rows[i]
        for _ in range(n_drawn):
            row = below(random, len(bins))
            other, distance = bins[row], 0
            for j in range(len(scales)):
                apart = np.int32(abs(np.int32(np.int32(own[j]) - np.int32(other[j]))) * scales[j])
                distance += apart if apart < FAR else np.int32(FAR)  # type: ignore[assignment]
            if distance < least and row != rows[i]:
                least, out[i] = distance, row


@jit(allocates=False)
def _partition(rows: RowList, column: ColumnCodes, low: int, high: int) -> int:
    """Move the rows whose code is from `low` to `high` to the front, and count them."""
    front = 0
    for i in range(len(rows)):
        row = rows[i]
        rows[i] = rows[front]
        rows[front] = row
        front += (column[row] >= low) & (column[row] <= high)
    return front


@jit(allocates=False)
def _best_split(
    data: TreeData, rows: RowList, sums: FloatMatrix, random: RandomState
) -> tuple[int, int, int]:
    """Return the column and the range of codes of the purest of some random splits, or -1."""
    stride, whole, left = 1 + len(rows) // _RANKING_ROWS, sums[0], sums[1]
    for k in range(len(whole)):
        whole[k] = 0.0
    for i in range(0, len(rows), stride):
        whole[data.labels[rows[i]]] += data.split_weights[rows[i]]
    best, best_purity, n_found = (-1, 0, 0), 0.0, 0
    for _ in range(4 * data.n_candidates + len(data.codes)):
        j = below(random, len(data.codes))
        column = data.codes[j]
        low = high = int(np.int64(column[rows[below(random, len(rows))]]))
        if data.is_ordered[j] and low:
            other = int(np.int64(column[rows[below(random, len(rows))]]))
            low, high = 0, int(high + (other - high) * uniform(random))
        for k in range(len(left)):
            left[k] = 0.0
        for i in range(0, len(rows), stride):
            row = rows[i]
            inside = (column[row] >= low) & (column[row] <= high)
            left[data.labels[row]] += inside * data.split_weights[row]
        left_sum = right_sum = left_squares = right_squares = 0.0
        for k in range(len(left)):
            right = whole[k] - left[k]
            left_sum, left_squares = left_sum + left[k], left_squares + left[k] * left[k]
            right_sum, right_squares = right_sum + right, right_squares + right * right
        if left_sum > 0 and right_sum > 1e-9 * left_sum:
            purity = left_squares / left_sum + right_squares / right_sum
            if purity > best_purity:
                best, best_purity = (j, low, high), purity
            n_found += 1
            if n_found == data.n_candidates:
                break
    return best


@kernel
def add_tree_votes(
    data: TreeData,
    learned: RowList,
    asked: RowList,
    buffers: TreeBuffers,
    random: RandomState,
    votes: Values,
) -> int:
    """Grow a tree on the `learned` rows, and add its class shares to the votes of the `asked`.

    Both lists are sorted down the tree together, so it is never stored. Return the work done.
    """
    nodes, shares, work, depth = buffers.nodes, buffers.sums[0], 0, 1
    nodes[0, 0], nodes[0, 1], nodes[0, 2], nodes[0, 3] = 0, len(learned), 0, len(asked)
    while depth:
        depth -= 1
        start, end, first, last = nodes[depth, 0], nodes[depth, 1], nodes[depth, 2], nodes[depth, 3]
        rows, questions, total = learned[start:end], asked[first:last], 0.0
        is_pure = True
        for i in range(len(rows)):
            total += data.weights[rows[i]]
            is_pure &= data.labels[rows[i]] == data.labels[rows[0]]
        column, low, high = -1, 0, 0
        if len(questions) and total > data.leaf_weight and not is_pure:
            column, low, high = _best_split(data, rows, buffers.sums, random)
            work += data.n_candidates * (3 * min(len(rows), _RANKING_ROWS) + 2 * len(shares) + 90)
        work += 3 * (len(rows) + len(questions))
        if column >= 0:
            middle = start + _partition(rows, data.codes[column], low, high)
            between = first + _partition(questions, data.codes[column], low, high)
            nodes[depth, 1], nodes[depth, 3] = middle, between
            nodes[depth + 1, 0], nodes[depth + 1, 1] = middle, end
            nodes[depth + 1, 2], nodes[depth + 1, 3] = between, last
            depth += 2
            continue
        for k in range(len(shares)):
            shares[k] = 0.0
        for i in range(len(rows)):
            shares[data.labels[rows[i]]] += data.weights[rows[i]] / total
        for k in range(len(shares)):
            if shares[k]:
                for i in range(len(questions)):
                    votes[k, questions[i]] += shares[k]
    return work
