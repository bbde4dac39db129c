"""Bottom-up search: from the most specific rule for one positive, towards more general ones."""

import numpy as np

from rulewright.kernels.core.bitset import unpack
from rulewright.kernels.core.body import ABOVE, AT_MOST, COLUMN, DIFFERS, EQUALS, OPERATOR
from rulewright.kernels.core.records import MANY_VALUES, BinnedRule, Body, Examples, Flags, Indexes
from rulewright.learning.growing.rule_search import RuleSearch
from rulewright.learning.growing.whole_rules import Scored, WholeRules, padded

_SEEDS = 3
_DRAWN = 64  # Uncovered positives that a step looks at,
_NEAREST = 8  # and those of them that it tries to take in.
_PATIENCE = 12
_MOST_CONDITIONS = 100  # Of a rule that is simplified, which takes time with the cube of that.


class BottomUpSearch(RuleSearch):
    """Each step is the least general generalisation of the rule and a positive that it misses."""

    def best(self, examples: Examples) -> BinnedRule | None:
        rules = WholeRules(self, examples)
        if not len(rules.table):
            return None
        conditions = rules.table.conditions
        # The most specific rule would exclude every other category of a column with thousands.
        has_many = self.task.mapper.n_bins[conditions[:, COLUMN]] - 1 > MANY_VALUES
        usable = ~(has_many & (conditions[:, OPERATOR] == DIFFERS))
        found = []
        for passed in rules.table.passed_by(np.unique(rules.seeds(_SEEDS))):
            found += [_simplified(rules, one) for one in _generalise(rules, passed & usable)]
        return rules.best_of([members for members in found if len(members)])


def _generalise(rules: WholeRules, passed: Flags) -> list[Indexes]:
    """Return the best rule on the way up, and the best that is eligible.

    `passed` marks all conditions that hold for the positives taken in so far.
    """
    table = rules.table
    path, waited = [_tightest(table.conditions, passed)], 0
    scored = rules.score(padded(path), as_length=1)
    while waited < _PATIENCE and len(path[-1]):
        missed = np.flatnonzero(~unpack(table.covered(path[-1]), table.n_positives))
        if not len(missed):
            break
        shared = table.passed_by(rules.rng.permutation(missed)[:_DRAWN]) & passed
        shared = shared[np.argsort(-shared.sum(axis=1), kind="stable")[:_NEAREST]]
        options = [_tightest(table.conditions, one) for one in shared]
        # Their conditions are mostly needless, so they are not yet charged for them.
        tried = rules.score(padded(options), as_length=1)
        best = tried.order(eligible_first=False)[0]
        passed = shared[best]
        path.append(options[best])
        scored = Scored(
            np.vstack([scored.figures, tried.figures[best]]),
            np.append(scored.eligible, tried.eligible[best]),
        )
        waited = len(path) - 1 - int(scored.order(eligible_first=False)[0])
    return [path[at] for at in sorted({scored.order(first)[0] for first in (False, True)})]


def _tightest(conditions: Body, passed: Flags) -> Indexes:
    """Of the marked conditions, those that no other of their column implies."""
    members = np.flatnonzero(passed)
    columns, operators = conditions[members, COLUMN], conditions[members, OPERATOR]
    kinds = columns * 8 + operators
    is_first, is_last = np.diff(kinds, prepend=-1) != 0, np.diff(kinds, append=-1) != 0
    kept = np.where(operators == AT_MOST, is_first, is_last | (operators != ABOVE))
    has_equals = np.zeros(conditions[-1, COLUMN] + 1, np.bool_)
    has_equals[columns[operators == EQUALS]] = True
    return members.compress(kept & ((operators == EQUALS) | ~has_equals[columns]))


def _simplified(rules: WholeRules, members: Indexes) -> Indexes:
    if len(members) > _MOST_CONDITIONS:
        members = members[np.sort(rules.score(members[:, None]).order(False)[:_MOST_CONDITIONS])]
    return rules.simplified(members)
