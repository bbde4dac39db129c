"""Scoring whole rules, for the searches that do not grow one by single tests."""

from typing import NamedTuple

import numpy as np

from rulewright.kernels.core.heuristic import rank_key
from rulewright.kernels.core.records import BinnedRule, Examples, Flags, FloatMatrix, Indexes
from rulewright.kernels.rule.conjunctions import (
    LENGTH,
    NEGATIVES,
    POSITIVES,
    SCORE,
    UNUSED,
    Members,
    score_conjunctions,
)
from rulewright.kernels.rule.grow import add_examined
from rulewright.learning.growing.conjunctions import ConditionTable
from rulewright.learning.growing.rule_search import RuleSearch


class Scored(NamedTuple):
    figures: FloatMatrix
    eligible: Flags

    def order(self, eligible_first: bool = True) -> Indexes:
        """Best first. Ties go to more positives, fewer negatives, and fewer conditions."""
        figures = self.figures
        keys = [figures[:, LENGTH], figures[:, NEGATIVES], -figures[:, POSITIVES]]
        # Scores that differ only by rounding tie.
        mantissas, exponents = np.frexp(figures[:, SCORE])
        keys.append(-np.ldexp(mantissas.round(11), exponents))
        return np.lexsort([*keys, *[~self.eligible] * eligible_first, figures[:, POSITIVES] == 0])


class WholeRules:
    """The rules for some examples, each given by the numbers of its conditions in `table`."""

    def __init__(self, search: RuleSearch, examples: Examples, only_purer: bool = True) -> None:
        self._search, self._examples = search, examples
        self.table = ConditionTable(search.task, examples)
        self._objective = search.objective(examples)._replace(only_purer=only_purer)
        # Drawn from the problem alone, so that no thread or earlier search has a say.
        sizes = self.table.n_positives, len(self.table)
        self.rng = np.random.default_rng([search.task.seed, examples.head, *sizes])

    def score(self, members: Members, as_length: int = 0) -> Scored:
        self._search.task.progress.advance()
        add_examined(self._search.config.examined, len(members))
        members = np.ascontiguousarray(members, np.int64)
        return Scored(*score_conjunctions(self.table.matrix, self._objective, members, as_length))

    def seeds(self, size: int) -> Indexes:
        """Draw positives."""
        return self.rng.choice(self.table.n_positives, size, p=self.table.positive_chances())

    def simplified(self, members: Indexes) -> Indexes:
        """Drop the condition that is missed least, while the rule is too long or gets no worse."""
        members = members[members != UNUSED]
        while len(members) > 1:
            options = np.tile(members, (len(members) + 1, 1))
            np.fill_diagonal(options, UNUSED)  # The last keeps all.
            is_too_long = len(members) > self._search.config.max_conditions
            best = self.score(options[:-1] if is_too_long else options).order()[0]
            if best == len(members):
                break
            members = np.delete(members, best)
        return members

    def best_of(self, rules: list[Indexes]) -> BinnedRule | None:
        """Return the best that is eligible, if that is better than having no condition."""
        scored = self.score(padded(rules)) if rules else None
        if scored is None or not scored.eligible[best := scored.order()[0]]:
            return None
        rule = self._search.task.rule(self.table.body(rules[best]), self._examples)
        scorer, p0, n0 = self._objective.scorer, self.table.matrix.p0, self.table.matrix.n0
        own = rank_key(scorer, rule.p, rule.n, len(rule.body), p0, n0)
        is_worse = own <= rank_key(scorer, p0, n0, 0, p0, n0)
        return None if is_worse and self._search.must_beat_root(self._examples) else rule


def padded(rules: list[Indexes]) -> Members:
    members = np.full((len(rules), max(map(len, rules))), UNUSED, np.int64)
    for row, rule in zip(members, rules, strict=True):
        row[: len(rule)] = rule
    return members
