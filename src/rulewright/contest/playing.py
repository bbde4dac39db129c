"""One fold with all its contestants, on one worker, so that one processor times them all."""

import math
from collections.abc import Callable
from typing import NamedTuple

from rulewright.budget.ledger import FoldRecord, Trial
from rulewright.budget.workers import Worker
from rulewright.contest.data import Dataset
from rulewright.contest.describing import library_versions
from rulewright.contest.lineup import Lineup
from rulewright.contest.seats import Seat, Terms
from rulewright.contest.turns import Turn
from rulewright.errors import RulewrightError


class Contest(NamedTuple):
    lineup: Lineup
    terms: Terms
    versions: dict[str, str]


def _ignore(_: object) -> None:
    pass


def play_fold(
    worker: Worker,
    dataset: Dataset,
    *,
    contest: Contest,
    fold: int,
    earlier: list[Trial],
    on_trial: Callable[[Trial], None] = _ignore,
    on_budget: Callable[[float], None] = _ignore,
) -> FoldRecord:
    """Play a fold to its end, going on from the `earlier` trials of an interrupted attempt."""
    _check_versions(contest)
    seat = Seat(worker, contest.terms, dataset, fold)
    turns = {
        one.name: Turn(seat, one, [t for t in earlier if t.contestant == one.name], on_trial)
        for one in contest.lineup.contestants
    }
    budget = contest.terms.budget or _time_of_one_run(turns, contest)
    on_budget(budget)
    endings = {name: turn.play(budget) for name, turn in turns.items()}
    return FoldRecord(budget, endings, [trial for turn in turns.values() for trial in turn.trials])


def _time_of_one_run(turns: dict[str, Turn], contest: Contest) -> float:
    """That of the wrapper in a duel, or else of the slowest contestant that can finish one."""
    duel = contest.lineup.duel
    for setters in [[turns[duel.wrapper]], [*turns.values()]] if duel else [[*turns.values()]]:
        for turn in setters:
            turn.play(contest.terms.timeout, one_run=True)
        if seconds := max(turn.one_run_seconds or 0.0 for turn in setters):
            return seconds
    return 0.0


def replay_fold(
    worker: Worker, dataset: Dataset, *, contest: Contest, fold: int, recorded: FoldRecord
) -> FoldRecord:
    _check_versions(contest)
    seat, trials = Seat(worker, contest.terms, dataset, fold), []
    for contestant in contest.lineup.contestants:
        own = [trial for trial in recorded.trials if trial.contestant == contestant.name]
        turn = Turn(seat, contestant, [], _ignore)
        turn.replay(own)
        for old, new in zip(own, turn.trials, strict=True):
            if not _agree(old, new):
                raise RulewrightError(
                    f"The replay differs from the ledger in fold {fold + 1} of {dataset.name!r}: "
                    f"run {old.number} of {old.contestant!r} was {_told(old)}, and is now "
                    f"{_told(new)}. Check that the libraries are the same, and that the learner "
                    "gives the same model for the same seed."
                )
        trials += turn.trials
    return recorded._replace(trials=trials)


def _agree(old: Trial, new: Trial) -> bool:
    fields = ("settings", "status", "picked", "kept")
    same = all(getattr(old, field) == getattr(new, field) for field in fields)
    return same and math.isclose(old.error or 0.0, new.error or 0.0, abs_tol=1e-9)


def _told(trial: Trial) -> str:
    if trial.error is None:
        return f"unfinished ({trial.status})"
    picked = "picked" if trial.picked else "not picked"
    return f"{trial.settings}, {picked}, with error {trial.error:.6g}"


def _check_versions(contest: Contest) -> None:
    """A cluster's machines may have other libraries than the result would name."""
    for name, here in library_versions().items():
        if here != contest.versions[name]:
            raise RulewrightError(
                f"A worker has {name} {here}, but this contest times {contest.versions[name]}. "
                "Install the same versions on every machine."
            )
