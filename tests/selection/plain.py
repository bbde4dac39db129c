"""The selectors' kernels as plain Python, straight from their definitions."""

import math
from collections import Counter


def relief_scores(columns, n_values, y, k, *, squared=False, sample=None):
    """`n_values` holds a nominal column's number of values, and None for a numeric column."""
    columns = [c if n else _scaled(c) for c, n in zip(columns, n_values, strict=True)]
    rows, counts = list(zip(*columns, strict=True)), Counter(y)
    sample = range(len(rows)) if sample is None else sample
    scores = [0.0] * len(columns)
    for i in sample:
        diffs = [
            [_diff(*cell) ** (1 + squared) for cell in zip(rows[i], row, n_values, strict=True)]
            for row in rows
        ]
        for label, count in counts.items():
            near = _nearest(diffs, [j for j in range(len(y)) if y[j] == label and j != i], k)
            factor = -1 if label == y[i] else count / (len(y) - counts[y[i]])
            for j in near:
                for column, diff in enumerate(diffs[j]):
                    scores[column] += factor * diff / len(near) / len(sample)
    return scores


def _scaled(column):
    known = [value for value in column if value is not None]
    low, high = min(known), max(known)
    return [None if value is None else (value - low) / (high - low or 1) for value in column]


def _diff(a, b, n_values):
    known = [value for value in (a, b) if value is not None]
    if n_values:
        return float(a != b) if len(known) == 2 else 1 - 1 / n_values
    if len(known) == 2:
        return abs(a - b)
    return max(known[0], 1 - known[0]) if known else 1.0


def _nearest(diffs, others, k):
    """Weka's rule for ties: a row evicts the first of the farthest, and only if it is nearer."""
    near, distances = [], []
    for other in others:
        distance = 0.0
        for diff in diffs[other]:  # `sum` compensates for rounding, which would change the ties.
            distance += diff
        if len(near) < k:
            near.append(other)
            distances.append(distance)
        elif distance < max(distances):
            slot = distances.index(max(distances))
            near[slot], distances[slot] = other, distance
    return near


def entropy(*columns):
    counts = Counter(zip(*columns, strict=True)).values()
    return -sum(count / sum(counts) * math.log2(count / sum(counts)) for count in counts)


def information(y, x, *known):
    """I(y; x | known)."""
    bits = entropy(y, *known) + entropy(x, *known) - entropy(*known) - entropy(y, x, *known)
    return round(bits, 12)


def blanket_ranking(columns, y, size):
    """The columns from the last removed to the first, with every score made anew each round."""
    alive, removed = list(range(len(columns))), []

    def delta(i):
        others = [columns[j] for j in alive if j != i]
        blanket = sorted(others, key=lambda other: information(y, columns[i], other))[:size]
        return information(y, columns[i], *blanket)

    while alive:
        removed.append(min(reversed(alive), key=delta))
        alive.remove(removed[-1])
    return removed[::-1]
