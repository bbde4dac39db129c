"""Splitting rows at random, in a way that depends on their values and not on their order."""

from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulewright.kernels.compiling.jit import jit, kernel
from rulewright.kernels.compiling.signatures import Array
from rulewright.kernels.core.bitset import andnot_into, copy_of, or_into, popcount_and
from rulewright.kernels.core.coverage import examples_among
from rulewright.kernels.core.records import Bitset, Codes, Examples, Floats, Indexes, Ints, RowList

Hashes = Annotated[NDArray[np.uint64], Array(np.uint64)]


class HoldoutPlan(NamedTuple):
    order: RowList  # In which rows are drawn.
    copies: Ints  # The rows that each stands for. If empty, one.
    prune_share: float


@jit(inline=True)
def _mix(bits: np.uint64) -> np.uint64:
    """Scramble a word, with the constants of SplitMix64."""
    bits = (bits + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@kernel
def hash_rows(codes: Codes, columns: Indexes, labels: Ints) -> Hashes:
    """Return a number for each row, which rows share if they agree in class and these columns."""
    hashes = np.empty(len(labels), np.uint64)
    for row in range(len(labels)):
        hashes[row] = _mix(np.uint64(labels[row]))
    for column in columns:
        for row in range(len(labels)):
            hashes[row] = _mix(hashes[row] ^ np.uint64(codes[column, row]))
    return hashes


@jit
def _draw(plan: HoldoutPlan, among: Bitset, seed: np.uint64, drawn: Bitset, shares: Floats) -> None:
    """Mark the rows that have a copy drawn, and note what share of each row that is."""
    order, copies, share = plan
    listed = np.empty(popcount_and(among, among) + 1, np.uint32)
    size = 0
    for row in order:
        listed[size] = row
        size += bool((among[row >> 6] >> np.uint64(row & 63)) & np.uint64(1))
    left = size
    for i in range(size if len(copies) else 0):
        left += copies[listed[i]] - 1
    wanted = int(left * share + 1e-9)
    # Selection sampling: a copy is drawn with the chance wanted / left.
    for i in range(size):
        row, before = listed[i], wanted
        for _ in range(copies[row] if len(copies) else 1):
            chance = int(np.int64(_mix(seed + np.uint64(left)) >> np.uint64(34)))
            wanted -= (chance * left) >> 30 < wanted
            left -= 1
        drawn[row >> 6] |= np.uint64(wanted < before) << np.uint64(row & 63)
        if len(copies):
            shares[row] = (before - wanted) / copies[row]


@kernel
def split_examples(plan: HoldoutPlan, examples: Examples, seed: int) -> tuple[Examples, Examples]:
    """Return a growing set and a pruning set.

    The pruning set has its share, rounded down, of the positives and of the negatives.
    """
    growing, shares = copy_of(examples.positives), np.zeros(len(plan.copies))
    pruning = np.zeros(len(growing), np.uint64)
    _draw(plan, examples.positives, _mix(np.uint64(2 * seed)), pruning, shares)
    _draw(plan, examples.negatives, _mix(np.uint64(2 * seed + 1)), pruning, shares)
    or_into(growing, growing, examples.negatives)
    andnot_into(growing, growing, pruning)
    kept = held = weights = examples.weights
    if len(shares):
        kept, held = np.empty(len(shares)), np.empty(len(shares))
        for row in range(len(shares)):
            held[row] = weights[row] * shares[row]
            kept[row] = weights[row] - held[row]
            growing[row >> 6] |= np.uint64(0 < shares[row] < 1) << np.uint64(row & 63)
    return examples_among(examples, growing, kept), examples_among(examples, pruning, held)
