"""Where a learner would tell apart two heuristics that are equivalent on one grid."""

import numpy as np
from numpy.typing import NDArray

from rulewright.heuristics import Heuristic
from rulewright.heuristics.tree import Floats
from rulewright.space.grids import Space

_SIDE = 24  # The counts of p, and of n, that are tried in each space.
_LARGER = 100
_SLACK = 1e-13  # As in the search's `rounding_slack`.


def parting(one: Heuristic, other: Heuristic, space: Space) -> str | None:
    """A learner scores in floats, heeds no region, and goes from one space to another."""
    P, N, p0, n0, length = space
    left = Space(P, N / 3, P, N / 3, length)
    spaces = {
        "in this space, as it scores in floats and heeds no region": space,
        "under another parent": space._replace(p0=0.7 * p0, n0=0.2 * n0),
        "at another length": space._replace(length=length + 3),
        "once covering has changed P and N": left,
        "on a larger table": Space(_LARGER * P, _LARGER * N, _LARGER * p0, _LARGER * n0, length),
    }
    for whole in (True, False):
        for where, rules in spaces.items():
            a, b = _preferences(one, rules, whole), _preferences(other, rules, whole)
            if (a != b).any():
                if (a == -b).all():
                    return "everywhere, as each prefers what the other rejects"
                return where if whole else "where weights or a condition's cost give fractions"
    return None


def _preferences(h: Heuristic, space: Space, whole: bool) -> NDArray[np.int8]:
    """For each pair of rules that cover a positive: 1 if the first is better, −1 or 0."""
    sides = np.linspace(0, space.p0, _SIDE), np.linspace(0, space.n0, _SIDE)
    ps, ns = (np.unique(np.floor(side)) if whole else side for side in sides)
    p, n = (axis.ravel() for axis in np.meshgrid(ps[1:], ns))
    scores = _scores(h, p, n, space)
    ends = _scores(h, np.full(2, space.p0), np.array([0, space.n0]), space)
    slack = _SLACK * np.abs(ends[np.isfinite(ends)]).max(initial=0)
    better = (scores[:, None] > scores + slack).astype(np.int8)
    return np.asarray(better - better.T)


def _scores(h: Heuristic, p: Floats, n: Floats, space: Space) -> Floats:
    """As the search has them: higher is better, and a symmetric heuristic is mirrored."""
    values = h(p, n, **space._asdict())
    if h.symmetric:
        middle = h((p + n) / 2, (p + n) / 2, **space._asdict())
        values = np.where(p >= n, values, 2 * middle - values)
    return np.where(np.isnan(values), -np.inf, -values if h.lower_is_better else values)
