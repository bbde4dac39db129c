"""Plain twins of the kernels that cover, grow and prune.

Rows are masks, a body is a list of (column, operator, code), and nothing is skipped for speed.
"""

from itertools import groupby, pairwise
from math import log, log2
from typing import NamedTuple

import numpy as np

from rulewright.kernels.core.body import (
    ABOVE,
    AT_MOST,
    DIFFERS,
    EQUALS,
    IN_SET,
    IS_MISSING,
    NOT_MISSING,
)
from rulewright.kernels.core.categories import FALSE_DISCOVERY_RATE
from rulewright.kernels.core.records import MANY_VALUES

HEURISTICS = {
    "accuracy": lambda p, n, P, N, p0, n0: p - n,
    "precision": lambda p, n, P, N, p0, n0: p / (p + n) if p + n else 0,
    "laplace": lambda p, n, P, N, p0, n0: (p + 1) / (p + n + 2),
    "m-estimate(m=8)": lambda p, n, P, N, p0, n0: (p + 8 * P / (P + N)) / (p + n + 8),
    "foil": lambda p, n, P, N, p0, n0: p * log2(p / (p + n) / (p0 / (p0 + n0))) if p else 0,
    "ripper-gain": lambda p, n, P, N, p0, n0: (
        p * log2((p + 1) / (p + n + 1) / ((p0 + 1) / (p0 + n0 + 1)))
    ),
    # Not monotone: it likes rules that cover about 20 rows.
    "p - n - abs(p + n - 20)": lambda p, n, P, N, p0, n0: p - n - abs(p + n - 20),
}


class Scorer(NamedTuple):
    heuristic: str
    P: float
    N: float
    penalty: float = 0.0

    def __call__(self, p, n, conditions, p0, n0):
        h = HEURISTICS[self.heuristic]
        return round(h(p, n + self.penalty * conditions, self.P, self.N, p0, n0), 10)


class Data(NamedTuple):
    codes: np.ndarray
    features: np.ndarray
    weights: np.ndarray
    positives: np.ndarray
    negatives: np.ndarray

    def among(self, rows):
        return self._replace(positives=self.positives & rows, negatives=self.negatives & rows)

    def covered_by(self, body):
        return self.among(covers(self.codes, body))

    @property
    def rows(self):
        return self.positives | self.negatives

    @property
    def pn(self):
        return float(self.weights @ self.positives), float(self.weights @ self.negatives)


def split_tests(body):
    """Group a body's conditions: adjacent `=` on one column are one set."""
    tests = []
    for (_, operator), group in groupby(body, lambda condition: condition[:2]):
        conditions = list(group)
        tests += [conditions] if operator == EQUALS else [[condition] for condition in conditions]
    return tests


def passes(codes, column, operator, code):
    values = codes[column]
    if operator == IS_MISSING:
        return values == 0
    compare = {AT_MOST: np.less_equal, ABOVE: np.greater, EQUALS: np.equal, DIFFERS: np.not_equal}
    return (values > 0) & (operator == NOT_MISSING or compare[operator](values, code))


def covers(codes, body):
    rows = np.ones(codes.shape[1], bool)
    for test in split_tests(body):
        rows &= np.any([passes(codes, *condition) for condition in test], axis=0)
    return rows


def is_refinement(p, n, p0, n0, least):
    least_p, least_coverage, per_p, per_n = least
    return p * n0 > n * p0 and p >= least_p and p * per_p + n * per_n >= least_coverage


def ranked(data, tests, scorer, least):
    """The tests that refine, best first. Ties go to more p, to less n, and then to the first."""
    p0, n0 = data.pn
    counted = [(test, *data.covered_by(test).pn) for test in tests]
    counted = [entry for entry in counted if is_refinement(*entry[1:], p0, n0, least)]
    counted.sort(key=lambda e: (-scorer(e[1], e[2], len(e[0]) - 1, p0, n0), -e[1], e[2]))
    return [test for test, _, _ in counted]


def standing_out(counts, P, N, least):
    """The categories that the Benjamini-Hochberg procedure finds purer, and less pure."""

    def log_likelihood(p, n):
        p, n = p * least.rows_per_p, n * least.rows_per_n
        return sum(part * log(part / (p + n)) for part in (p, n) if part)

    def passing(codes):
        evidence = {
            code: log_likelihood(p, n) + log_likelihood(P - p, N - n) - log_likelihood(P, N)
            for code, (p, n) in counts.items()
        }
        codes = sorted(codes, key=evidence.get, reverse=True)
        while codes and evidence[codes[-1]] < log(len(counts) / len(codes) / FALSE_DISCOVERY_RATE):
            codes.pop()
        return sorted(codes)

    purer = [code for code, (p, n) in counts.items() if p * N > n * P]
    return passing(purer), passing(set(counts) - set(purer))


def column_tests(data, column, penalty, conditions_left, least, body):
    """Every test of a column. Here `data.codes` must hold bins."""
    bins = data.codes[column]
    allowed = {op for op in range(7) if data.features["operators"][column] >> op & 1}
    if sum(condition[:2] == (column, DIFFERS) for condition in body) >= MANY_VALUES:
        allowed.discard(DIFFERS)
    included = excluded = filled = sorted(set(bins[data.rows].tolist()) - {0})
    counts = {code: data.among(bins == code).pn for code in filled}
    if data.features["n_bins"][column] - 1 > MANY_VALUES:
        included, excluded = standing_out(counts, *data.pn, least)
    conditions = [(op, (a + b - 1) // 2) for a, b in pairwise(filled) for op in (AT_MOST, ABOVE)]
    conditions += [(EQUALS, code) for code in included]
    if len(filled) > 2 or EQUALS not in allowed:
        conditions += [(DIFFERS, code) for code in excluded]
    tests = [[(column, op, code)] for op, code in conditions if op in allowed]
    if IN_SET in allowed:
        p0, n0 = data.pn
        purer = [c for c in included if counts[c][0] * n0 > (counts[c][1] + penalty) * p0]
        purer.sort(key=lambda code: (counts[code][1] + penalty) / counts[code][0])
        largest = min(conditions_left, len(purer), len(filled) - 1 - (DIFFERS in allowed))
        for size in range(1 + (EQUALS in allowed), largest + 1):
            tests.append([(column, EQUALS, code) for code in purer[:size]])
    if (bins[data.rows] == 0).any():
        tests += [[(column, op, 0)] for op in (IS_MISSING, NOT_MISSING) if op in allowed]
    return tests


def with_best_cut(data, test, scorer, least):
    """Move a cut between two bins to the best place among their codes."""
    column, operator, cut = test[0]
    shift = int(data.features["shift"][column])
    if operator > ABOVE or shift == 0:
        return test
    codes = sorted(set(data.codes[column, data.rows].tolist()) - {0})
    low = max(code >> shift for code in codes if code >> shift <= cut)
    high = min(code >> shift for code in codes if code >> shift > cut)
    near = [code for code in codes if low <= code >> shift <= high]
    if operator == AT_MOST:
        cuts = [(a + b - 1) // 2 for a, b in pairwise([(low << shift) - 1, *near])]
    else:
        cuts = [(a + b) // 2 for a, b in pairwise([(high + 1) << shift, *near[::-1]])]
    return ranked(data, [[(column, operator, cut)] for cut in cuts], scorer, least)[0]


def best_tests(data, body, scorer, least, max_conditions, width):
    data, conditions_left = data.covered_by(body), max_conditions - len(body)
    if conditions_left < 1 or 0 in data.pn:
        return []
    binned = data._replace(codes=data.codes >> data.features["shift"][:, None])
    settled = {column for column, operator, _ in body if operator == EQUALS}
    columns = [column for column in range(len(data.codes)) if column not in settled]
    tests = [
        test
        for j in columns
        for test in column_tests(binned, j, scorer.penalty, conditions_left, least, body)
    ]
    best = ranked(binned, tests, scorer, least)[:width]
    return [with_best_cut(data, test, scorer, least) for test in best]


def extended(body, test):
    """Add a test, and drop those that it implies."""
    column, new, _ = test[0]
    implied = range(7) if new == EQUALS else [NOT_MISSING, new] if new <= ABOVE else [NOT_MISSING]
    return [
        condition for condition in body if condition[0] != column or condition[1] not in implied
    ] + test


def refinements(data, body, scorer, least, max_conditions, width):
    return [extended(body, t) for t in best_tests(data, body, scorer, least, max_conditions, width)]


def climb(data, body, grower, selector, least, max_conditions):
    path = [body]
    while best := best_tests(data, path[-1], grower, least, max_conditions, 1):
        path.append(extended(path[-1], best[0]) if selector else path[-1] + best[0])
    return best_of(data.covered_by(body), path, selector) if selector else path[-1]


def best_of(data, bodies, scorer):
    """The body that scores best, and the first of those that tie."""
    return max(bodies, key=lambda body: scorer(*data.covered_by(body).pn, len(body), *data.pn))


def prefixes(body):
    ends = np.cumsum([len(test) for test in split_tests(body)], dtype=int)
    return [body[:end] for end in ends]


def best_prefix(data, body, scorer):
    return best_of(data, prefixes(body) or [body], scorer)


def drop_conditions(data, body, scorer):
    while True:
        shorter, start = [], 0
        for test in split_tests(body):
            end = start + len(test)
            if len(test) < len(body):
                shorter.append(body[:start] + body[end:])
            fewer = body
            for at in reversed(range(start, end) if len(test) > 1 else []):
                other = fewer[:at] + fewer[at + 1 :]
                if len(body) - len(other) < len(test) and data.covered_by(other).pn[0] > 0:
                    fewer = best_of(data, [other, fewer], scorer)
            if fewer is not body:
                shorter.append(fewer)
            start = end
        best = best_of(data, [*shorter[::-1], body], scorer)
        if best is body:
            return body
        body = best
