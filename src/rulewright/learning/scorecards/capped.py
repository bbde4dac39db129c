"""The best small scorecard that a short search finds: it swaps tests and refits all the points.

It starts from the best few of a large scorecard's rules and their parts. Then each rule in turn is
taken out, and the room is filled again with what saves most: a new rule, the old one with a test
moved or changed, or another rule with one test more. A change stays if the loss is then lower.
"""

import heapq
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rulewright.kernels.core.body import ABOVE, CODE, prefixes
from rulewright.kernels.core.records import EMPTY_BODY, NO_LIMIT, BinnedRule, Body
from rulewright.learning.directions import required_sign
from rulewright.learning.scorecards.boosting import Boosting, ScoredRule, Scores, TermSearch

_MOST_PASSES = 4
_WORK = 2e8  # In rows read, for all the swaps together.
_FINALISTS = 3  # The candidates that are judged with all the points refitted.
_RULES_EXTENDED = 8
_SLIDES = (0.25, 1, 2, 4, 8)  # In bins, each way.


class _Card(NamedTuple):
    scores: Scores
    terms: list[ScoredRule]  # The base first, one for each class.

    @property
    def rules(self) -> list[ScoredRule]:
        return self.terms[len(self.scores.odds) :]

    @property
    def size(self) -> int:
        return sum(len(term.rule.body) for term in self.terms)

    def refitted(self, sweeps: int) -> "_Card":
        terms = self.terms
        for _ in range(sweeps):
            terms = self.scores.refit(terms)
        return self._replace(terms=terms)

    def without(self, old: ScoredRule) -> "_Card":
        scores = self.scores.copy()
        scores.add(old.rule, -old.logit)
        return _Card(scores, [term for term in self.terms if term is not old])

    def with_rule(self, new: ScoredRule) -> "_Card":
        """The rule comes first among the others, so that a refit starts by giving it points."""
        base = self.terms[: len(self.scores.odds)]
        return _Card(self.scores.copy(), [*base, new, *self.rules])


def best_capped_scorecard(boosting: Boosting, large: list[ScoredRule]) -> list[ScoredRule]:
    """Return the base and the rules. `large` are the rules of a scorecard that is past a limit."""
    search = _SmallSearch(boosting)
    return search.improved(search.chosen_from(large)).refitted(8).terms


class _SmallSearch:
    def __init__(self, boosting: Boosting) -> None:
        self._boosting, self._task = boosting, boosting.search.task
        self._search, self._work = TermSearch(boosting.search), 0.0
        self._rows = min(self._task.n_rows, 10_000) + 2000  # A call costs as much as so many rows.
        self._longest = boosting.search.config.max_conditions
        self._counts_conditions = self._task.max_total_conditions < NO_LIMIT

    def chosen_from(self, large: list[ScoredRule]) -> _Card:
        """Take the rule that saves most for its size, again and again."""
        scores = Scores(self._task, self._boosting.objective, self._task.rows)
        card = _Card(scores, scores.add_priors())
        parts = {
            (rule.head, body.tobytes()): body for rule, *_ in large for body in prefixes(rule.body)
        }
        pool = [self._term(body, head) for (head, _), body in parts.items()]
        waiting = [(-math.inf, at) for at in range(len(pool))]
        while waiting and self._room(card):
            # A rule seldom saves more than it did before, so only the leader is scored again.
            _, at = heapq.heappop(waiting)
            if len(pool[at].rule.body) > self._room(card, NO_LIMIT):
                continue
            worth = self._worth(card, pool[at])
            if waiting and -worth > waiting[0][0]:
                heapq.heappush(waiting, (-worth, at))
            elif worth > 0:
                card = card.with_rule(pool[at])
                if len(card.rules) < 16 or len(card.rules) % 16 == 0:
                    card = card.refitted(2)
                else:
                    first = len(scores.odds) + 1
                    card.terms[:first] = card.scores.refit(card.terms[:first])
        return card.refitted(4)

    def improved(self, card: _Card) -> _Card:
        card = self._filled(card)
        for _ in range(_MOST_PASSES):
            before = least = self._loss(card)
            weakest_first = sorted(card.rules, key=lambda t: abs(t.logit) / len(t.rule.body))
            for rule, *_ in weakest_first:
                old = next((term for term in card.rules if term.rule is rule), None)
                if old is None or self._work > _WORK:
                    continue
                rival = self._filled(card.without(old).refitted(1), rule).refitted(2)
                if (loss := self._loss(rival)) < least - 1e-6:
                    card, least = rival, loss
            if least > before - 1e-3 * abs(before):
                break
        return card

    def _filled(self, card: _Card, removed: BinnedRule | None = None) -> _Card:
        while self._room(card) or removed is not None:
            self._task.progress.advance()
            least = self._loss(card)
            best, most = None, 1e-6
            for rival in self._rivals(card, removed):
                added = max(rival.size - card.size, 1) if self._counts_conditions else 1
                if (saved := (least - self._loss(rival)) / added) > most:
                    best, most = rival, saved
            if best is None:
                break
            card, removed = best, None
            if self._work > 2 * _WORK:
                break
        return card

    def _rivals(self, card: _Card, removed: BinnedRule | None) -> Iterator[_Card]:
        room = self._room(card)
        starts = [EMPTY_BODY]
        if removed is not None and len(removed.body) > 1:
            tests = np.unique(removed.body[:, :2], axis=0)
            starts += [removed.body[(removed.body[:, :2] != test).any(axis=1)] for test in tests]
        found = {
            (term.rule.head, term.rule.body.tobytes()): term
            for start in starts
            for term in self._grown(card, start, room, removed if len(start) else None)
        }
        slid = [] if removed is None or len(removed.body) > room else self._slid(removed)
        ranked = sorted([*found.values(), *slid], key=lambda term: -self._worth(card, term))
        self._work += (6 * _FINALISTS * len(card.terms) + 3 * len(ranked)) * self._rows
        for term in ranked[:_FINALISTS]:
            yield card.with_rule(term).refitted(2)
        if self._counts_conditions and card.size < self._task.max_total_conditions:
            yield from self._extended(card)

    def _slid(self, rule: BinnedRule) -> Iterator[ScoredRule]:
        """The rule with one of its thresholds moved."""
        task = self._task
        for at, (column, operator, code) in enumerate(rule.body.tolist()):
            scale, width = task.mapper.scale(column), 1 << task.mapper.shifts.item(column)
            ends = (1, task.mapper.n_bins[column] - 1) if scale is None else scale.codes[[0, -1]]
            moves = {sign * math.ceil(bins * width) for bins in _SLIDES for sign in (1, -1)}
            for move in sorted(moves) if operator <= ABOVE else ():
                if int(ends[0]) <= code + move < int(ends[1]):
                    body = rule.body.copy()
                    body[at, CODE] += move
                    term = self._term(body, rule.head)
                    if task.counts(term.rule.covers).sum() >= max(task.min_coverage, 1e-9):
                        yield term

    def _extended(self, card: _Card) -> Iterator[_Card]:
        """The scorecards in which one of the strongest rules has one test more."""
        for old in sorted(card.rules, key=lambda term: -abs(term.logit))[:_RULES_EXTENDED]:
            size, rest = len(old.rule.body), card.without(old).refitted(1)
            for term in self._grown(rest, old.rule.body, min(size + 1, self._longest), old.rule):
                if len(term.rule.body) > size:
                    self._work += 6 * len(card.terms) * self._rows
                    yield rest.with_rule(term).refitted(2)

    def _grown(
        self, card: _Card, start: Body, room: int, like: BinnedRule | None
    ) -> Iterator[ScoredRule]:
        """Rules that grow from `start`, and their first parts. They do what `like` would."""
        sides = self._search.sides()
        if like is not None:
            sign = required_sign(self._task, like.body, like.head)
            sign = sign or (1 if card.scores.newton(like)[0] > 0 else -1)
            sides = [(like.head, sign)]
        for head, sign in sides if room else ():
            self._work += self._rows * (4 + len(self._task.searched_columns()) / 2)
            rule = self._search.find(card.scores, head, sign, start, room)
            for body in prefixes(rule.body) if rule else ():
                if len(body) <= room:
                    yield self._term(body, head)

    def _term(self, body: Body, head: int) -> ScoredRule:
        rule = BinnedRule(body, head, self._task.covers(body), 0.0, 0.0)
        return ScoredRule(rule, 0.0, required_sign(self._task, body, head))

    def _worth(self, card: _Card, term: ScoredRule) -> float:
        """About the loss that a rule would save, for each unit of the limit that it takes up."""
        logit, saving = card.scores.newton_with_base(term.rule)
        size = len(term.rule.body)
        saving = (saving if logit * term.sign >= 0 else 0.0) - self._boosting.penalty * size
        return saving / (size if self._counts_conditions else 1)

    def _room(self, card: _Card, longest: int = 0) -> int:
        """The most conditions that another rule may have."""
        task = self._task
        room = min(longest or self._longest, task.max_total_conditions - card.size)
        return room if len(card.rules) < task.max_rules else 0

    def _loss(self, card: _Card) -> float:
        return card.scores.loss(card.rules) + self._boosting.penalty * card.size
