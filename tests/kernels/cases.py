"""Seeded inputs for the kernels, in their own form and in that of the plain twins."""

import numpy as np

from rulewright.kernels.core.bitset import pack
from rulewright.kernels.core.body import (
    ABOVE,
    AT_MOST,
    DIFFERS,
    EQUALS,
    IN_SET,
    IS_MISSING,
    NOT_MISSING,
)
from rulewright.kernels.core.heuristic import compile_heuristic
from rulewright.kernels.core.records import (
    FEATURE,
    NO_HEURISTIC,
    NO_LIMIT,
    UNIT_WEIGHTS,
    BinnedData,
    BinnedRule,
    Examples,
    MinCoverage,
    RuleList,
    Scorer,
    SearchConfig,
)
from tests.kernels import plain

_NUMERIC = (AT_MOST, ABOVE, IS_MISSING, NOT_MISSING)
_NOMINAL = (EQUALS, DIFFERS, IN_SET, IS_MISSING, NOT_MISSING)
_ORDERED = (*_NUMERIC, EQUALS, DIFFERS)


class Case:
    """A small table with missing values. Odd seeds have weights, which add up exactly."""

    def __init__(self, seed):
        self.rng = rng = np.random.default_rng(seed)
        self.n_rows = n_rows = int(rng.choice([9, 63, 64, 65, 128, 150, 250]))
        size = -(-n_rows // 64) * 64
        columns = [self._column(size) for _ in range(rng.integers(1, 7))]
        self.codes = np.array([codes for codes, _ in columns], np.uint16)
        self.codes[:, n_rows:] = 0
        self.features = np.array([feature for _, feature in columns], FEATURE)
        self.binned = BinnedData(self.codes, self.features)
        weights = rng.integers(1, 13, size) / 4 if seed % 2 else np.ones(size)
        self.weights = weights[:n_rows].copy() if seed % 2 else UNIT_WEIGHTS
        planted = plain.covers(self.codes, self.body(2)) | plain.covers(self.codes, self.body(1))
        labels = planted ^ (rng.random(size) < rng.choice([0.03, 0.2]))
        rows = rng.random(size) < 0.9
        rows[:2], rows[n_rows:], labels[:2] = True, False, [True, False]
        self.data = plain.Data(self.codes, self.features, weights, rows & labels, rows & ~labels)
        self.sides = pack(self.data.positives), pack(self.data.negatives)

    def _column(self, size):
        rng = self.rng
        allowed = [_NUMERIC, _NOMINAL, _ORDERED][rng.integers(3)]
        shift = int(rng.choice([0, 2])) if allowed is _NUMERIC else 0
        bins = int(rng.integers(2, 9))
        if allowed is _NOMINAL and rng.random() < 0.4:
            bins = int(rng.choice([20, 60]))
        codes = rng.integers(1 << shift, bins << shift, size)
        codes[rng.random(size) < rng.choice([0, 0.2])] = 0
        chance = rng.choice([1, 1, 0.6])
        return codes, (sum(1 << op for op in allowed if rng.random() < chance), bins, shift)

    def body(self, n_tests):
        """Tests of any kind, each on a column of its own."""
        body = []
        for column in self.rng.permutation(len(self.codes))[:n_tests].tolist():
            _, bins, shift = self.features[column].tolist()
            operator = int(self.rng.integers(7))
            codes = (1 + self.rng.permutation((bins << shift) - 1)).tolist()
            if operator == IN_SET:
                body += [(column, EQUALS, code) for code in codes[: max(3, bins // 2)]]
            else:
                body.append((column, operator, codes[0] if operator < IN_SET else 0))
        return body

    def scorer(self):
        heuristic = str(self.rng.choice(list(plain.HEURISTICS)))
        return plain.Scorer(heuristic, *self.data.pn, float(self.rng.choice([0, 0.5])))

    def limits(self):
        """A least coverage, and the most conditions."""
        least = [
            MinCoverage(),
            MinCoverage(),
            MinCoverage(p=3.0),
            MinCoverage(rows=12.0, rows_per_n=0.5),
        ]
        return least[self.rng.integers(4)], int(self.rng.choice([2, 4, NO_LIMIT]))

    def examples(self, data=None):
        data = data or self.data
        return Examples(0, pack(data.positives), pack(data.negatives), self.weights, *self.data.pn)


def compiled(scorer):
    return Scorer(compile_heuristic(scorer.heuristic), scorer.P, scorer.N, scorer.penalty)


def config_of(scorers, max_conditions, sample_size=NO_LIMIT):
    """The first scorer grows, and sets the penalty. Any others select and prune."""
    heuristics = [compile_heuristic(s.heuristic) if s else NO_HEURISTIC for s in scorers]
    limits = {"max_conditions": max_conditions, "sample_size": sample_size}
    return SearchConfig(*heuristics, penalty=scorers[0].penalty, **limits)


def as_rule_list(rules, default=0):
    return RuleList.of(
        [BinnedRule(as_array(body), head, None, 0, 0) for body, head in rules], default
    )


def as_array(body):
    return np.array(body, np.int32).reshape(-1, 3)


def as_list(body):
    return list(map(tuple, body.tolist()))
