"""Whether a rule still holds on new rows, and whether it still fires as often."""

from typing import Literal, NamedTuple

from rulewright.rules.assess.share import Share

RuleVerdict = Literal["holds", "weaker", "gone", "too few rows"]
Drift = Literal["steady", "more often", "less often", "gone", "too few rows"]
FAILING = frozenset({"weaker", "gone", "more often", "less often"})

# The chance of a false alarm on all the rows, and as much again among the groups.
_FALSE_ALARMS = 0.025
_TOLERANCE = 0.25  # The share of its lead over the base rate that a rule may lose.
_DRIFT_ODDS = 1.5
_LEAST_ROWS = 10
_LEAST_EXPECTED = 5
_PRIOR_EVENTS = 5  # Few other rows say little about how the base rate has moved.


class Rates(NamedTuple):
    """A class's rate among a rule's rows, among the other rows, and among all."""

    inside: Share
    outside: Share
    base: float

    def flipped(self) -> "Rates":
        return Rates(self.inside.flipped(), self.outside.flipped(), 1 - self.base)


def significance_level(n_checks: int) -> float:
    """Each check's share of the false alarms, by Bonferroni's correction."""
    return _FALSE_ALARMS / max(1, n_checks)


def rule_verdict(trained: Rates, now: Rates, level: float) -> RuleVerdict:
    """Judge a rule's rate against what it should be, given how the other rows' rate has moved."""
    if trained.inside.share < trained.base:  # The rule's claim is that the class is scarce.
        trained, now = trained.flipped(), now.flipped()
    rate, rows = now.inside
    if not rows:
        return "too few rows"
    moved = _moved(trained.inside.share, trained.outside, now.outside)
    base = min(now.base, max(trained.base, _moved(trained.base, trained.outside, now.outside)))
    # A rule that keeps its rate is not blamed for a rising base rate, until that overtakes it.
    expected = min(moved, trained.inside.share) if trained.inside.share > base else moved
    lead, low = max(0.0, expected - base), now.inside.interval()[0]
    tolerated = _TOLERANCE * max(lead, min(expected, 1 - expected) / 2)
    if rate < expected - tolerated and _at_most(rate * rows, rows, expected) < level:
        return "gone" if low <= base + lead / 20 and rate <= base + lead / 3 else "weaker"
    shown = low > base and rate >= base + lead / 2 and rows >= _LEAST_ROWS
    return "holds" if shown or rows * expected * (1 - expected) >= 25 else "too few rows"


def rule_drift(trained: Share, now: Share, level: float) -> Drift:
    """Compare the share of the rows that a rule has now with its share of the training rows."""
    if not now.rows or not trained.rows:
        return "too few rows"
    up, down = now.share * (1 - trained.share), trained.share * (1 - now.share)
    # Of the rows on the rule's rarer side, each sample should have its part.
    rarer = (trained, now) if trained.share < 0.5 else (trained.flipped(), now.flipped())
    before, after = (share * rows for share, rows in rarer)
    part, both = now.rows / (trained.rows + now.rows), before + after
    chance = 2 * min(_at_most(after, both, part), _at_most(before, both, 1 - part))
    if chance < level and max(up, down) > _DRIFT_ODDS * min(up, down):
        return "more often" if up > down else "less often" if now.share else "gone"
    shown = now.share and trained.share * now.rows >= _LEAST_EXPECTED
    return "steady" if shown else "too few rows"


def _moved(rate: float, before: Share, after: Share) -> float:
    """What a rate becomes if it moves as another did: by ratio or by odds, whichever is lower."""
    if not 0 < before.share < 1:
        return rate
    prior_rows = _PRIOR_EVENTS / min(before.share, 1 - before.share)
    new = (after.share * after.rows + before.share * prior_rows) / (after.rows + prior_rows)
    ratio = new / before.share
    odds_ratio = ratio * (1 - before.share) / (1 - new)
    return min(rate * ratio, rate * odds_ratio / (1 - rate + rate * odds_ratio))


def _at_most(hits: float, rows: float, chance: float) -> float:
    """The binomial probability of so few hits. Effective rows need not be whole."""
    from scipy.special import betainc

    return float(betainc(rows - hits, hits + 1, 1 - chance)) if hits < rows else 1.0
