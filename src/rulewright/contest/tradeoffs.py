"""Would another budget, or another weight on time, put another contestant ahead?"""

from collections.abc import Sequence
from dataclasses import dataclass

from rulewright.contest.standings import Standing

WEIGHT = 0.7  # On error, as in Freitas's example.
_TIE = 1e-12


@dataclass(frozen=True)
class Crossing:
    """From `seconds` on, `leader` has the lowest error."""

    seconds: float
    leader: str


@dataclass(frozen=True)
class WeightedScore:
    """w·E/E_max + (1−w)·T/T_max for one run of each. The lowest score is best."""

    weight: float
    scores: dict[str, float]
    best: str
    flips_at: float | None  # The nearest weight at which another is best,
    flips_to: str | None  # and which that is.


def crossings(standings: Sequence[Standing]) -> list[Crossing]:
    """Each change of the lead, starting with who takes it first. A tie changes nothing."""
    curves = {standing.name: dict(standing.curve) for standing in standings}
    errors: dict[str, float] = {}
    found: list[Crossing] = []
    for seconds in sorted({seconds for curve in curves.values() for seconds in curve}):
        errors |= {name: curve[seconds] for name, curve in curves.items() if seconds in curve}
        leader = min(errors, key=errors.__getitem__)
        to_beat = errors[found[-1].leader] if found else max(errors.values())
        if errors[leader] < to_beat - _TIE:
            found.append(Crossing(seconds, leader))
    return found


def weighted_score(standings: Sequence[Standing]) -> WeightedScore:
    errors = _relative({standing.name: standing.one_run_error for standing in standings})
    times = _relative({standing.name: standing.one_run_seconds for standing in standings})
    scores = {name: WEIGHT * errors[name] + (1 - WEIGHT) * times[name] for name in errors}
    best = min(scores, key=scores.__getitem__)
    flips = {}
    for name in scores:
        more_error, more_time = errors[name] - errors[best], times[name] - times[best]
        if more_error * more_time < 0:  # Otherwise one is better at every weight.
            flips[name] = more_time / (more_time - more_error)
    rival = min(flips, key=lambda name: abs(flips[name] - WEIGHT), default=None)
    return WeightedScore(WEIGHT, scores, best, None if rival is None else flips[rival], rival)


def _relative(values: dict[str, float]) -> dict[str, float]:
    largest = max(map(abs, values.values())) or 1.0
    return {name: value / largest for name, value in values.items()}
