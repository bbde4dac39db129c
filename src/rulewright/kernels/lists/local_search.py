"""Improving one rule in its place in a list, where each row has a value for each prediction.

A rule's gain is the value that it adds over the rules after it, on the rows that reach it. Its
score is its gain less a penalty for each condition. A histogram of sampled gains proposes a test,
and the exact gain decides. Work is counted in units of about a nanosecond.
"""

from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulewright.kernels.compiling.intrinsics import lowest_one
from rulewright.kernels.compiling.jit import jit
from rulewright.kernels.compiling.signatures import Array
from rulewright.kernels.core.bitset import copy_into
from rulewright.kernels.core.body import (
    ABOVE,
    AT_MOST,
    CODE,
    COLUMN,
    DIFFERS,
    EQUALS,
    IN_SET,
    IS_MISSING,
    NOT_MISSING,
    OPERATOR,
    copy_conditions,
    end_of_test,
)
from rulewright.kernels.core.coverage import keep_passing
from rulewright.kernels.core.records import BitMatrix, Bitset, Body, Codes, Indexes, Ints, RowList
from rulewright.kernels.core.rng import RandomState, below, exponential, uniform

Values = Annotated[NDArray[np.float32], Array(np.float32, 2)]  # As [head, row].
Gains = Annotated[NDArray[np.float32], Array(np.float32)]
RowBins = Annotated[NDArray[np.uint8], Array(np.uint8, 2)]  # As [row, column].

STATE = np.dtype(
    [
        ("n_rules", np.int64),
        ("default", np.int64),
        ("size", np.int64),  # Conditions in the whole list.
        ("value", np.float64),
        ("penalty", np.float64),
        ("temperature", np.float64),
        ("work", np.int64),
        ("examined", np.int64),  # Rules whose exact gain was summed, in all calls.
    ],
    align=True,
)
State = Annotated[NDArray[Any], Array(STATE)]  # One record.

NONE = -1
_LEAST = -1e300
_SLIDE_SHARE = 0.3
_RANDOM_START_SHARE = 0.4  # A first test of no merit by itself is what finds a parity.
_MOST_GROWN = 10


class Bins(NamedTuple):
    """The tests to choose from. Each column's first bin is for missing values."""

    of_rows: RowBins
    offsets: Indexes  # Where each column's bins start among all bins, and lastly where they end.
    codes: Ints  # The highest code in each bin, or 0 if no test may name it.


class SearchRows(NamedTuple):
    codes: Codes
    rows: Bitset
    values: Values
    bins: Bins


class MoveBuffers(NamedTuple):
    state: State
    random: RandomState
    rivals: BitMatrix  # The rows that reach the rule's place, by what later rules predict for them.
    covered: Bitset
    listed: RowList  # The rows on which a rule would make a difference, and their gains.
    gains: Gains
    histogram: Gains
    best: Body  # The best body so far, and one that is being tried. Both have room to grow.
    trial: Body


@jit(allocates=False)
def cover_into(out: Bitset, rows: Bitset, codes: Codes, body: Body) -> int:
    """Put into `out` the rows that the body covers, and return the work done."""
    copy_into(out, rows)
    start = 0
    while start < len(body):
        start = keep_passing(out, out, codes, body, start)
    return 2 * len(out) * (1 + len(body))


@jit(allocates=False)
def list_gains(
    data: SearchRows, space: MoveBuffers, body: Body, head: int
) -> tuple[int, float, float]:
    """List the rows that a rule would change. Return their number, and what it wins and loses."""
    covered, listed, gains, own = space.covered, space.listed, space.gains, data.values[head]
    work = cover_into(covered, data.rows, data.codes, body)
    size, net, gross = 0, 0.0, 0.0
    for rival in range(len(space.rivals)):
        if rival != head:
            reached, theirs = space.rivals[rival], data.values[rival]
            for word in range(len(covered)):
                bits = covered[word] & reached[word]
                while bits:
                    row = np.uint64(word * 64 + lowest_one(bits))
                    bits &= bits - np.uint64(1)
                    gain = own[row] - theirs[row]
                    listed[np.uint64(size)], gains[np.uint64(size)] = row, gain
                    size += gain != 0
                    net, gross = net + gain, gross + abs(gain)
    space.state[0]["work"] += work + 3 * size + 2 * space.rivals.size + 200
    space.state[0]["examined"] += len(body) > 0
    return size, (gross + net) / 2, (gross - net) / 2


@jit(allocates=False)
def fill_histogram(
    bins: Bins, space: MoveBuffers, n_listed: int, win_unit: float, loss_unit: float, tilt: float
) -> None:
    """Sum the listed gains by bin, with losses times `tilt`.

    A gain below its unit is sampled, with a chance in proportion, and then counts as one unit.
    """
    histogram, offsets, n_taken = space.histogram, bins.offsets, 0
    for at in range(len(histogram)):
        histogram[at] = 0.0
    per_win, per_loss, due = 1 / win_unit, -1 / loss_unit, uniform(space.random)
    for i in range(n_listed):
        gain = space.gains[i]
        due += min(1.0, max(gain * per_win, gain * per_loss))
        if due >= n_taken + 1:
            n_taken += 1
            amount = np.float32(max(gain, win_unit) if gain > 0 else tilt * min(gain, -loss_unit))
            of_row = bins.of_rows[space.listed[i]]
            for j in range(len(of_row)):
                histogram[np.uint64(offsets[j] + of_row[j])] += amount
    space.state[0]["work"] += 2 * n_listed + n_taken * (len(offsets) + 12) + 2 * len(histogram)


@jit(allocates=False)
def best_test(
    sums: Gains, codes: Ints, operators: int, seed: int, penalty: float, room: int
) -> tuple[float, int, int]:
    """Return the gain, operator and code of the best test on one column's bins.

    It must pass the bin `seed`, unless that is `NONE`. A set holds the categories that gain more
    than the penalty, and pays it for each but the first.
    """
    present = 0.0
    for at in range(1, len(sums)):
        present += sums[at]
    best = _LEAST, NONE, 0
    if sums[0] != 0:
        if operators >> IS_MISSING & 1 and seed <= 0:
            best = np.float64(sums[0]), IS_MISSING, 0
        if operators >> NOT_MISSING & 1 and seed != 0 and present > best[0]:
            best = present, NOT_MISSING, 0
    if seed == 0:
        return best
    if operators & (1 << AT_MOST | 1 << ABOVE):
        low = 0.0
        for at in range(1, len(sums) - 1):
            low += sums[at]
            if low > best[0] and operators >> AT_MOST & 1 and seed <= at:
                best = low, AT_MOST, int(np.int64(codes[at]))
            if present - low > best[0] and operators >> ABOVE & 1 and not 0 < seed <= at:
                best = present - low, ABOVE, int(np.int64(codes[at]))
    if operators & (1 << EQUALS | 1 << DIFFERS | 1 << IN_SET):
        n_members, of_set = 0, penalty
        for at in range(1, len(sums)):
            gain, code = np.float64(sums[at]), int(np.int64(codes[at]))
            if code and gain != 0:
                if gain > best[0] and operators >> EQUALS & 1 and (seed < 0 or seed == at):
                    best = gain, EQUALS, code
                # The margin keeps rounding from preferring `!=` to an equal `=`.
                if present - gain > best[0] + 1e-3 and operators >> DIFFERS & 1 and seed != at:
                    best = present - gain, DIFFERS, code
                if gain > penalty:
                    n_members, of_set = n_members + 1, of_set + gain - penalty
        fits = 0 < n_members <= room and (seed < 0 or sums[seed] > penalty)
        if fits and of_set > best[0] + 1e-3 and operators >> IN_SET & 1:
            best = of_set, IN_SET, 0
    return best


@jit(allocates=False)
def _add_test(
    bins: Bins, space: MoveBuffers, operators: Ints, size: int, seed: int, first: int, count: int
) -> int:
    """Add to the trial body a good test from the histogram, and return its new size, or `NONE`.

    The test is on one of `count` columns from `first` on, and covers the row `seed`, if any.
    """
    state, body, histogram = space.state[0], space.trial, space.histogram
    total, room = 0.0, len(body) - size
    for at in range(bins.offsets[1]):
        total += histogram[at]
    top, column, operator, code = _LEAST, NONE, NONE, 0
    for step in range(count if room else 0):
        j = first + step - (len(operators) if first + step >= len(operators) else 0)
        start, end = bins.offsets[j], bins.offsets[j + 1]
        gain, its_operator, its_code = best_test(
            histogram[start:end],
            bins.codes[start:end],
            int(np.int64(operators[j])),
            int(np.int64(bins.of_rows[seed, j])) if seed >= 0 else NONE,
            state["penalty"],
            room,
        )
        if its_operator != NONE and gain + 6 * state["temperature"] > top:
            gain += state["temperature"] * exponential(space.random) - 1e30 * (
                abs(gain - total) < 1e-4  # It changes nothing.
            )
            for at in range(size):
                if body[at, COLUMN] == j and body[at, OPERATOR] == EQUALS:
                    gain = _LEAST
            if gain > top:
                top, column, operator, code = gain, j, its_operator, its_code
    if top < -1e29:
        return NONE
    names_values, kept = operator == EQUALS or operator == IN_SET, 0  # noqa: SIM109
    for at in range(size):
        old = body[at, OPERATOR]
        is_implied = names_values or old == NOT_MISSING or (old == operator and old <= ABOVE)
        if body[at, COLUMN] != column or not is_implied:
            copy_conditions(body, kept, body[at : at + 1])
            kept += 1
    if operator != IN_SET:
        body[kept, COLUMN], body[kept, OPERATOR], body[kept, CODE] = column, operator, code
        return kept + 1
    for at in range(bins.offsets[column] + 1, bins.offsets[column + 1]):
        if bins.codes[at] and histogram[at] > state["penalty"]:
            body[kept, COLUMN], body[kept, OPERATOR] = column, EQUALS
            body[kept, CODE] = bins.codes[at]
            kept += 1
    return kept


@jit(allocates=False)
def slide_threshold(data: SearchRows, space: MoveBuffers, n_listed: int, test: Ints) -> None:
    """Move a threshold to the best of the single codes near it, in the middle of any tie."""
    column, sums = data.codes[test[COLUMN]], space.histogram
    top = data.bins.codes[data.bins.offsets[test[COLUMN] + 1] - 1]
    reach = min(len(sums) // 2 - 1, 4 + top // 16)
    low, high = max(1, test[CODE] - reach), test[CODE] + reach
    for at in range(high - low + 1):
        sums[at] = 0.0
    for i in range(n_listed):
        code = column[space.listed[i]]
        if low < code <= high:
            sums[code - low] += space.gains[i]
    gain, best, first, last = 0.0, 0.0, 0, 0
    for at in range(1, min(high, top) - low + 1):
        gain += sums[at] if test[OPERATOR] == AT_MOST else -sums[at]
        if gain > best:
            best, first, last = gain, at, at
        elif gain == best and last == at - 1:
            last = at
    test[CODE] = low + (first + last) // 2
    space.state[0]["work"] += 2 * n_listed + 4 * reach


@jit(allocates=False)
def revise_rule(
    data: SearchRows,
    space: MoveBuffers,
    operators: Ints,
    head: int,
    size: int,
    score: float,
    sample: float,
    forced: bool,
) -> tuple[int, float]:
    """Drop, slide, replace or add one test of `space.best`. Return its new size and score.

    A `forced` revision takes another column in the test's place, however it scores.
    """
    state, random, best, trial = space.state[0], space.random, space.best, space.trial
    penalty, temperature = state["penalty"], state["temperature"]
    chosen, start, end = int(uniform(random) * (size + 0.7)), 0, 0
    while end <= chosen and start < size:
        start, end = end, end_of_test(best[:size], end) if end < size else size
    copy_conditions(trial, 0, best[:start])
    copy_conditions(trial, start, best[end:size])
    rest = size - (end - start)
    n_listed, won, lost = list_gains(data, space, trial[:rest], head)
    bar = _LEAST if forced else score + temperature * exponential(random)
    shorter = won - lost - penalty * rest
    if 0 < rest < size and not forced and shorter + temperature * exponential(random) > bar:
        copy_conditions(best, 0, trial[:rest])
        size, score, bar, end = rest, shorter, shorter, start
    if n_listed == 0 or won - penalty * (rest + 1) <= bar - 3 * temperature:
        return size, score
    may_slide = end > start and best[start, OPERATOR] <= ABOVE and not forced
    if may_slide and uniform(random) < _SLIDE_SHARE:
        copy_conditions(trial, rest, best[start:end])
        slide_threshold(data, space, n_listed, trial[rest])
        longer = rest + 1
    else:
        fill_histogram(data.bins, space, n_listed, won / sample + 1e-30, lost / sample + 1e-30, 1.0)
        skips = int(forced and end > start)
        first = best[start, COLUMN] + 1 if skips else 0
        longer = _add_test(data.bins, space, operators, rest, NONE, first, len(operators) - skips)
    if longer == NONE:
        return size, score
    covered, gain = space.covered, -penalty * longer
    state["work"] += n_listed + cover_into(covered, data.rows, data.codes, trial[:longer])
    state["examined"] += 1
    for i in range(n_listed):
        row = np.uint64(space.listed[i])
        bit = covered[row >> np.uint64(6)] >> (row & np.uint64(63)) & np.uint64(1)
        gain += space.gains[i] * np.int32(bit)
    if gain + temperature * exponential(random) <= bar:
        return size, score
    copy_conditions(best, 0, trial[:longer])
    return longer, gain


@jit(allocates=False)
def grow_rule(
    data: SearchRows, space: MoveBuffers, operators: Ints, head: int, seed: int, sample: float
) -> tuple[int, float]:
    """Grow into `space.best` a rule that covers the row `seed`. Return its size and score."""
    random, penalty = space.random, space.state[0]["penalty"]
    size, best_size, best_score, greed = 0, 0, _LEAST, 0.7 + 2 * uniform(random)
    for step in range(_MOST_GROWN):
        n_listed, won, lost = list_gains(data, space, space.trial[:size], head)
        if size and won - lost - penalty * size > best_score:
            best_size, best_score = size, won - lost - penalty * size
            copy_conditions(space.best, 0, space.trial[:size])
        elif best_size and won > lost:
            break
        if lost == 0 or won - penalty * (size + 1) <= max(best_score, -penalty):
            break
        # While losses outweigh wins they count for less, or the best test would cover nothing.
        tilt = min(1.0, greed * won / lost)
        fill_histogram(data.bins, space, n_listed, won / sample + 1e-30, lost / sample, tilt)
        first, count = 0, len(operators)
        if step == 0 and uniform(random) < _RANDOM_START_SHARE:
            first, count = below(random, count), 1
        size = _add_test(data.bins, space, operators, size, seed, first, count)
        if size == NONE:
            break
    return best_size, best_score
