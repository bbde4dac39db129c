"""Exact thresholds on large tables, where one code stands for several values."""

from collections import defaultdict

import numpy as np
from numpy.typing import NDArray

from rulewright.learners.bins import Scale
from rulewright.learners.task import BinnedRule, Task, Theory
from rulewright.learners.thinning import on_all_rows
from rulewright.search.binning import MOST_LEVELS
from rulewright.search.cover import ABOVE, AT_MOST, CODE, TOP_CODE, cover, rows_between
from rulewright.search.rows import UNIT_WEIGHTS, Floats, Rows, holds

# For a (column, code), the training values on the two sides of a cut there.
Gaps = dict[tuple[int, int], tuple[float, float]]

_REACH = 4  # The levels on each side of a cut among which it may move.
_MOST_MOVED = 1 / 2000  # The share of the rows that a move may take across a cut.


def sharpen(task: Task, theory: Theory) -> tuple[Theory, Gaps]:
    """Move each threshold to the best of the raw values around it.

    Rows that cross a cut get new codes, so that codes and printed thresholds still agree.
    """
    if task.bins.table.n_rows <= MOST_LEVELS:
        return theory, {}
    cuts: dict[int, list[tuple[int, int]]] = defaultdict(list)
    for i, rule in enumerate(theory.rules):
        for line, (column, operator, _) in enumerate(rule.body.tolist()):
            if operator <= ABOVE and column in task.bins.scales:  # noqa: SIM102
                if not task.bins.scales[column].complete:
                    cuts[column].append((i, line))
    if not cuts:
        return theory, {}
    reaching = [task.rows]
    for rule in theory.rules:
        reaching.append(reaching[-1] & ~rule.covers if theory.kind == "list" else task.rows)
    gaps: Gaps = {}
    for column, places in cuts.items():
        values, codes = task.bins.table.values[column], task.bins.codes[column]
        near = {}
        for i, line in places:
            rule = theory.rules[i]
            code = int(rule.body[line, CODE])
            window, rows = rows_between(codes, *_window(task.bins.scales[column], code), task.rows)
            near[code] = rows, np.asarray(values[rows], np.float64)
            if theory.kind != "scorecard":
                _move(task, rule, line, window & reaching[i], *near[code])
        for code, (rows, raw) in near.items():
            below = codes[rows] <= code
            gaps[column, code] = raw[below].max(initial=-np.inf), raw[~below].min(initial=np.inf)
    del reaching
    return on_all_rows(task, theory), gaps


def _window(scale: Scale, code: int) -> tuple[int, int]:
    at = int(scale.codes.searchsorted(code, "right"))
    first = int(scale.codes[at - _REACH]) if at > _REACH else 1
    return first, int(scale.codes[at + _REACH]) if at + _REACH < len(scale.codes) else TOP_CODE


def _move(
    task: Task, rule: BinnedRule, line: int, deciding: Rows, rows: NDArray[np.uint32], raw: Floats
) -> None:
    column, operator, code = rule.body[line].tolist()
    others = np.delete(rule.body, line, axis=0)
    deciding = cover(task.bins.codes, UNIT_WEIGHTS, others, deciding, deciding, deciding)[0]
    weights = task.stakes.row_weights[rule.head]
    gains = np.where(task.labels.codes[rows] == rule.head, 1.0, -1.0) * holds(deciding, rows)
    gains *= weights[rows] if len(weights) else 1.0
    codes = task.bins.codes[column]
    distinct, ranks = np.unique(raw, return_inverse=True)
    # What the rule wins if the cut comes just after each distinct value.
    wins = np.cumsum(np.bincount(ranks, gains if operator == AT_MOST else -gains))[:-1]
    now = ranks[codes[rows] <= code].max(initial=-1)
    if not 0 <= now < len(wins) or wins.max() <= wins[now] + 1e-9:
        return
    best = np.flatnonzero(wins >= wins.max() - 1e-9)
    below = raw <= distinct[best[len(best) // 2]]
    moved = below != (codes[rows] <= code)
    if moved.sum() <= _MOST_MOVED * task.bins.table.n_rows:
        codes[rows[moved]] = np.where(below[moved], code, code + 1)
