"""Holding rows out at random, in a way that depends on their values and not on their order."""

import numpy as np
from numpy.typing import NDArray

from rulewright.search.compiler import inlined, kernel
from rulewright.search.cover import Codes
from rulewright.search.rows import Floats, Ints, Rows


@inlined
def _mix(bits: np.uint64) -> np.uint64:
    """Scramble a word, with the constants of SplitMix64."""
    bits = (bits + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@kernel("u8[::1](u2[:, ::1], i8[::1], i4[::1])")
def hash_rows(codes: Codes, columns: NDArray[np.int64], labels: Ints) -> NDArray[np.uint64]:
    """Return a number for each row, which rows share if they agree in class and these columns."""
    hashes = np.empty(len(labels), np.uint64)
    for row in range(len(labels)):
        hashes[row] = _mix(np.uint64(labels[row]))
    for column in columns:
        for row in range(len(labels)):
            hashes[row] = _mix(hashes[row] ^ np.uint64(codes[column, row]))
    return hashes


@kernel("Tuple((u8[::1], f8[::1]))(u4[::1], i4[::1], u8[::1], u8[::1], f8, i8)")
def hold_out(
    order: NDArray[np.uint32],
    copies: Ints,
    positives: Rows,
    negatives: Rows,
    share: float,
    seed: int,
) -> tuple[Rows, Floats]:
    """Draw a share, rounded down, of the positives and of the negatives, visiting them in `order`.

    A row stands for its number of `copies`, each drawn on its own; for one if that array is empty.
    Return the rows with a copy drawn and, if there are `copies`, the share drawn of each row.
    """
    drawn, shares = np.zeros(len(positives), np.uint64), np.zeros(len(copies))
    listed = np.empty(len(order) + 1, np.uint32)
    state = _mix(np.uint64(seed))
    for side in range(2):
        among = negatives if side else positives
        size = 0
        for row in order:
            listed[size] = row
            size += np.int64((among[row >> 6] >> np.uint64(row & 63)) & np.uint64(1))
        left = size
        for i in range(size if len(copies) else 0):
            left += copies[listed[i]] - 1
        wanted = int(left * share + 1e-9)
        # Selection sampling: a copy is drawn with the chance wanted / left.
        for row in listed[:size]:
            taken = 0
            for _ in range(copies[row] if len(copies) else 1):
                state += np.uint64(1)
                taken += np.int64(_mix(state) >> np.uint64(11)) * 2.0**-53 * left < wanted - taken
                left -= 1
            wanted -= taken
            drawn[row >> 6] |= np.uint64(taken > 0) << np.uint64(row & 63)
            if len(copies):
                shares[row] = taken / copies[row]
    return drawn, shares
