"""An index of a column's levels, which codes a long column as `encode` does, in few steps a value.

Each number has a place, a whole number that never falls as the number grows. The first bits of a
place name a bucket, and the last 15 are its key. The keys of all levels fit in a processor's cache,
which the levels do not, so only a value that shares a level's key is compared with the level.
"""

import math
from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulewright.kernels.compiling.intrinsics import (
    KEY_LANES,
    between,
    find_key,
    lowest_one,
    prefetch,
)
from rulewright.kernels.compiling.jit import jit, kernel
from rulewright.kernels.compiling.signatures import Array
from rulewright.kernels.core.binning import Values, WritableColumn
from rulewright.kernels.core.records import Floats

_BLOCK = 1024
_KEY_BITS = 15
_TOP_KEY = 2**_KEY_BITS - 1
_ONE = 0x3F800000  # The bits of 1.0 in 32.
_PROBES = 512  # The levels, at least, by which the spread of all is judged.
_LEVELS_A_BUCKET = 5  # Where they are dense.
_FEW_LEVELS = 2048

Keys = Annotated[NDArray[np.int16], Array(np.int16)]
Distances = NDArray[np.float32]


class Places(NamedTuple):
    """Places are linear near the centre and logarithmic beyond, which suits heavy tails too."""

    centre: float
    scale: float  # Turns a difference from the centre into a distance.
    low: float  # Logarithms of distances are cut off at these two.
    high: float
    stretch: float  # Turns a logarithm above `low` into a place.


class LevelIndex(NamedTuple):
    places: Places
    starts: WritableColumn  # For each bucket, where its keys start.
    keys: Keys  # Those of the levels, with a `_TOP_KEY` after each bucket's.
    levels: Floats  # With a NaN after the last.
    codes: WritableColumn  # Of the values below the first level, of that level, and so on.
    is_regular: bool  # Each code is one more than the one before.
    has_ties: bool  # Most values should be the first level in their bucket.


def index_levels(levels: Floats, level_codes: WritableColumn, spare_codes: bool) -> LevelIndex:
    """Index distinct, sorted numbers. With `spare_codes` they are those of a large sample."""
    has_ties = spare_codes and len(levels) <= _FEW_LEVELS
    places, n_buckets = _choose_places(levels, 1 / 16 if has_ties else _LEVELS_A_BUCKET)
    starts = np.zeros(n_buckets + 1, np.uint16)
    keys = np.full(n_buckets + len(levels) + KEY_LANES, _TOP_KEY, np.int16)
    padded, codes = np.append(levels, np.nan), np.empty(2 * len(levels) + 2, np.uint16)
    codes[:-2:2], codes[1:-2:2] = level_codes - spare_codes, level_codes
    codes[-2:] = level_codes[-1] + spare_codes
    is_regular = spare_codes and codes.item(-1) - codes.item(0) == 2 * len(levels)
    index = LevelIndex(places, starts, keys, padded, codes, is_regular, has_ties)
    _fill_index(index)
    return index


def _choose_places(levels: Floats, levels_a_bucket: float) -> tuple[Places, int]:
    """Centre on the densest quarter of the levels. Also return the number of buckets."""
    step = max(1, len(levels) // _PROBES)
    # Of many levels the outermost are left out, or outliers would take most of the buckets.
    probes = levels[step // 2 :: step].clip(-1e300, 1e300)
    quartiles = probes[np.arange(5) * (len(probes) - 1) // 4]
    left, right = quartiles[np.diff(quartiles).argmin() :][:2].tolist()
    centre, scale = (left + right) / 2, 2 / max(right - left or 2.0, 1e-300)
    with np.errstate(over="ignore"):
        distances = ((probes - centre) * scale).astype(np.float32)
    logs = np.copysign((abs(distances) + 1).view(np.int32) - _ONE, distances).astype(np.float32)
    low, high = logs.item(0), logs.item(-1)
    narrow = np.sort(np.diff(logs, append=np.inf)).item(len(logs) // 8)
    wanted = (high - low) * step / (levels_a_bucket * max(narrow, 1))
    n_buckets = int(min(wanted, 2**15, 2**16 - 4 - len(levels))) + 1
    # The last bucket is spare, for what rounding adds.
    stretch = n_buckets * 2**_KEY_BITS / max(high - low, 1)
    return Places(centre, scale, low, high, stretch), n_buckets + 1


@jit(allocates=False)
def _locate(
    values: Values, places: Places, distances: Distances, buckets: WritableColumn, keys: Keys
) -> None:
    """Find each value's distance, bucket and key. The casts let 8 values share an instruction."""
    low, high, stretch = np.float32(places.low), np.float32(places.high), np.float32(places.stretch)
    for i in range(len(values)):
        distances[i] = (values[i] - places.centre) * places.scale
    for i in range(len(values)):
        # The bits of a float are about its logarithm.
        size = np.int32(np.float32(abs(distances[i]) + np.float32(1)).view(np.int32) - _ONE)
        log = np.float32(math.copysign(np.float32(size), distances[i]))
        log = log if log > low else low
        place = np.int32(((log if log < high else high) - low) * stretch)
        buckets[i], keys[i] = place >> _KEY_BITS, place & _TOP_KEY


@kernel
def _fill_index(index: LevelIndex) -> None:
    size, starts = len(index.levels) - 1, index.starts
    buckets, keys = np.empty(size, np.uint16), np.empty(size, np.int16)
    _locate(index.levels[:size], index.places, np.empty(size, np.float32), buckets, keys)
    for at in range(size):
        index.keys[np.uint64(at + buckets[at])] = keys[at]
        starts[buckets[at] + np.uint64(1)] = at + 1
    before = 0
    for bucket in range(len(starts)):
        before = max(before, starts[bucket])
        starts[bucket] = before + bucket


class _Block(NamedTuple):
    """What is known of some values."""

    distances: Distances
    buckets: WritableColumn
    keys: Keys
    ranks: WritableColumn  # At least so many levels are lower.
    unsure: WritableColumn  # 1 where the code is still to be found.


@kernel
def encode_indexed(values: Values, index: LevelIndex, coded: WritableColumn) -> bool:
    """Code the values. Return whether any was off the levels."""
    block = _Block(
        np.empty(_BLOCK, np.float32),
        np.empty(_BLOCK, np.uint16),
        np.empty(_BLOCK, np.int16),
        np.empty(_BLOCK, np.uint16),
        np.empty(_BLOCK, np.uint16),
    )
    for i in range(_BLOCK):  # The last four may reach past the values.
        block.buckets[i] = block.keys[i] = 0
    # Memory gives these far sooner in order than one by one as they are wanted.
    for at in range(0, len(index.starts), 32):
        prefetch(index.starts, at)
    for at in range(0, len(index.keys), 32):
        prefetch(index.keys, at)
    for at in range(0, 0 if index.is_regular else len(index.codes), 32):
        prefetch(index.codes, at)
    inexact = False
    for start in range(0, len(values), _BLOCK):
        part, out = values[start : start + _BLOCK], coded[start : start + _BLOCK]
        _locate(part, index.places, block.distances, block.buckets, block.keys)
        if index.has_ties:
            _code_first_levels(part, index, block, out)
        else:
            _code_between_keys(len(part), index, block, out)
        for i in range(len(part), _BLOCK):
            block.unsure[i] = 0
        n_missing = np.int32(0)
        for i in range(len(part)):
            n_missing = np.int32(n_missing + np.isnan(block.distances[i]))
        for i in range(len(part) if n_missing else 0):
            is_known = not np.isnan(block.distances[i])
            out[i], block.unsure[i] = out[i] * is_known, block.unsure[i] * is_known
        n_unsure, missed = _code_unsure(part, index, block, out)
        inexact |= missed or (n_unsure + int(n_missing) < len(part) and not index.has_ties)
    return inexact


@jit(allocates=False)
def _code_first_levels(
    values: Values, index: LevelIndex, block: _Block, out: WritableColumn
) -> None:
    """Code the values that are the first level in their bucket."""
    for i in range(len(values)):
        block.unsure[i] = 0
    for i in range(len(values)):
        rank = np.uint64(index.starts[block.buckets[i]]) - block.buckets[i]
        out[i] = index.codes[rank + rank + np.uint64(1)]
        if (index.levels[rank] != values[i]) & (not np.isnan(values[i])):
            block.ranks[i], block.unsure[i] = rank, 1


@jit(allocates=False)
def _code_between_keys(size: int, index: LevelIndex, block: _Block, out: WritableColumn) -> None:
    """Code the values whose keys lie between those of two levels."""
    _, buckets, keys, ranks, unsure = block
    starts, level_keys, first = index.starts, index.keys, index.codes[0]
    # Two loops, so that no value waits for one fetch after another. Each takes four at a time.
    for i in range(0, size, 4):
        a, b, c, d = _four_from(i)
        ranks[a], ranks[b] = starts[buckets[a]], starts[buckets[b]]
        ranks[c], ranks[d] = starts[buckets[c]], starts[buckets[d]]
    for i in range(0, size, 4):
        a, b, c, d = _four_from(i)
        unsure[a] = find_key(level_keys, ranks[a], keys[a])
        unsure[b] = find_key(level_keys, ranks[b], keys[b])
        unsure[c] = find_key(level_keys, ranks[c], keys[c])
        unsure[d] = find_key(level_keys, ranks[d], keys[d])
    for i in range(size):
        ranks[i] += (unsure[i] >> 1) - buckets[i]
        unsure[i] = ~unsure[i] & 1
    if index.is_regular:
        for i in range(size):
            out[i] = first + 2 * ranks[i]
    else:
        for i in range(size):
            out[i] = index.codes[np.uint64(2) * ranks[i]]


@jit(inline=True)
def _four_from(i: int) -> tuple[np.uint64, np.uint64, np.uint64, np.uint64]:
    """Unsigned, which spares numba its check for negative indexes."""
    return np.uint64(i), np.uint64(i + 1), np.uint64(i + 2), np.uint64(i + 3)


@jit(allocates=False)
def _code_unsure(
    values: Values, index: LevelIndex, block: _Block, out: WritableColumn
) -> tuple[int, bool]:
    """Return how many they were, and whether any was off the levels."""
    levels, listed, one = index.levels, block.keys, np.uint64(1)  # The keys have done their work.
    count = found = 0
    for word in range(_BLOCK // 64):
        bits = between(block.unsure, word, 1, 1)
        while bits:
            i = 64 * word + lowest_one(bits)
            prefetch(levels, block.ranks[np.uint64(i)])
            listed[np.uint64(count)], count, bits = i, count + 1, bits & (bits - one)
    for at in range(count):
        row = np.uint64(listed[at])
        value, rank = values[row], np.uint64(block.ranks[row])
        if levels[rank] < value:
            after = block.buckets[row] + one
            end = index.starts[after] - after
            while rank < end:
                middle = (rank + end) >> one
                rank, end = (middle + one, end) if levels[middle] < value else (rank, middle)
        is_level = levels[rank] == value
        step = rank + rank + np.uint64(is_level)
        out[row] = index.codes[0] + step if index.is_regular else index.codes[step]
        found += is_level
    return count, found < count
