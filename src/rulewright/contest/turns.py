"""A contestant's turn in one fold: run after run, until its time or its settings are used up.

The first run fits the defaults on the whole training fold. Each later run is validated inside that
fold, and fitted on all of it only if it beats the pick so far. So there is always a finished pick,
no time need be held back for a refit, and a smaller budget would have made the same first runs.
"""

import math
from collections.abc import Callable, Iterable
from itertools import islice
from typing import Any

from rulewright.budget.attempts import Outcome
from rulewright.budget.ledger import Trial
from rulewright.contest.contestants import Contestant, Setting
from rulewright.contest.seats import Seat
from rulewright.errors import RulewrightError

_MOST_LOSSES = 3  # Each costs a new worker, or a long wait, that no clock charges.
_MOST_FAILURES_IN_A_ROW = 25
_LEAST_SECONDS = 1e-6
_TIMES = ("cpu_seconds", "wall_seconds", "selection_seconds", "hurried")


class _Unfinished(Exception):
    """A step failed, and so its run does not compete."""


class Turn:
    """All that it knows follows from its trials, so it can go on from any ledger's."""

    def __init__(
        self,
        seat: Seat,
        contestant: Contestant,
        earlier: Iterable[Trial],
        record: Callable[[Trial], None],
    ) -> None:
        self.contestant = contestant
        self.trials: list[Trial] = []
        self.spent = 0.0
        self.one_run_seconds: float | None = None
        self._seat, self._record = seat, record
        self._order, self._settings = contestant.settings(seat.terms.seed), list[Setting]()
        self._pick: int | None = None
        self._to_beat: float | None = None
        self._kept: list[int] | None = None
        self._losses = self._failures_in_a_row = 0
        for trial in earlier:
            self._note(trial)

    def play(self, seconds: float, *, one_run: bool = False) -> str:
        """Go on until `seconds` are spent in all, and say why it ended."""
        while not (ending := self._ending(seconds, one_run)):
            self._record(trial := self._run(seconds - self.spent))
            self._note(trial)
        return ending

    def replay(self, recorded: Iterable[Trial]) -> None:
        """Make the finished runs again, with no regard to time. They keep their recorded times."""
        for trial in recorded:
            if trial.status == "finished":
                # Where time ended a wrapper's search, the subset is part of the record.
                self._kept = trial.kept if trial.hurried else self._kept
                given = (*_TIMES, "kept") if trial.hurried else _TIMES
                trial = self._run(math.inf)._replace(**{key: getattr(trial, key) for key in given})
            self._note(trial)

    @property
    def _must_select(self) -> bool:
        return self.contestant.selector is not None and self._kept is None

    def _ending(self, seconds: float, one_run: bool) -> str:
        selection_failed = self.trials and self._must_select
        if one_run and self._pick is not None:
            return "one run"
        if seconds - self.spent < _LEAST_SECONDS:
            return "budget"
        if self._setting(len(self.trials) + 1) is None:
            return "settings"
        if len(self.trials) == self._seat.terms.max_runs:
            return "runs"
        too_many = (
            self._losses >= _MOST_LOSSES or self._failures_in_a_row >= _MOST_FAILURES_IN_A_ROW
        )
        return "failures" if selection_failed or too_many else ""

    def _setting(self, number: int) -> Setting | None:
        self._settings += islice(self._order, max(0, number - len(self._settings)))
        return self._settings[number - 1] if number <= len(self._settings) else None

    def _note(self, trial: Trial) -> None:
        self.trials.append(trial)
        self.spent += trial.seconds(self._seat.terms.clock)
        self._kept = self._kept if trial.kept is None else trial.kept
        self._to_beat = self._to_beat if trial.to_beat is None else trial.to_beat
        self._losses += trial.status not in ("finished", "raised")
        self._failures_in_a_row = 0 if trial.status == "finished" else self._failures_in_a_row + 1
        if trial.picked:
            self._pick, self._to_beat = trial.number, trial.validation
            self.one_run_seconds = self.one_run_seconds or self.spent

    def _run(self, seconds: float) -> Trial:
        number = len(self.trials) + 1
        setting = self._setting(number)
        if setting is None:
            raise RulewrightError(
                f"The ledger has more runs of {self.contestant.name!r} than it has settings. "
                "Replay it with the version of Rulewright that wrote it."
            )
        self._trial = Trial(self.contestant.name, number, self.contestant.text(setting))
        self._allowed = seconds
        try:
            self._value(self._seat.enter(self.contestant, self._kept))
            if self._must_select:
                self._select()
            leads = self._pick is None or self._beats_the_pick(setting)
            if leads:
                self._charged("fit", setting)
            error, size, unit = self._value(self._seat.judge(with_size=leads))
            self._update(picked=leads, error=error, size=size, size_unit=unit)
        except _Unfinished as failure:
            self._update(status=failure.args[0], message=failure.args[1], validation=None)
        return self._trial

    def _select(self) -> None:
        kept, hurried = self._charged("select", self._allowed if self._allowed < math.inf else None)
        seconds = self._trial.seconds(self._seat.terms.clock)
        self._update(kept=kept, hurried=hurried, selection_seconds=seconds)

    def _beats_the_pick(self, setting: Setting) -> bool:
        """A tie keeps the earlier run."""
        assert self._pick is not None
        to_beat = self._to_beat
        if to_beat is None:
            # The first run was not validated while it had no rival.
            try:
                to_beat = self._charged("validate", self._setting(self._pick))
            except _Unfinished as failure:
                if failure.args[0] != "raised":
                    raise
                to_beat = math.inf
        self._update(to_beat=to_beat)
        validation: float = self._charged("validate", setting)
        self._update(validation=validation)
        return validation < to_beat

    def _charged(self, step: str, argument: object) -> Any:
        left = self._allowed - self._trial.seconds(self._seat.terms.clock)
        outcome = self._seat.take_step(step, argument, left)
        self._update(
            cpu_seconds=self._trial.cpu_seconds + outcome.cpu_seconds,
            wall_seconds=self._trial.wall_seconds + outcome.wall_seconds,
        )
        return self._value(outcome)

    def _update(self, **fields: Any) -> None:
        self._trial = self._trial._replace(**fields)

    @staticmethod
    def _value(outcome: Outcome) -> Any:
        if outcome.status != "finished":
            raise _Unfinished(outcome.status, outcome.message)
        return outcome.value
