"""One contestant's runs in one fold.

The first run fits the defaults on the whole training fold. Each later run is validated inside that
fold, and fitted on all of it only if it beats the pick so far. So there is always a finished pick,
no time need be held back for a refit, and a smaller budget would have made the same first runs,
unless a toolbox had to pass over a learner.
"""

import math
from collections.abc import Callable, Iterable
from itertools import islice
from typing import Any, NamedTuple

from rulewright.contest.entrants.contestants import Contestant, Setting
from rulewright.contest.ledger import TrialRecord
from rulewright.contest.running.child import Outcome
from rulewright.contest.running.session import Session
from rulewright.runtime.errors import RulewrightError

_MOST_LOST_WORKERS = 3  # Each costs a new worker, or a long wait, that no clock charges.
_MOST_FAILURES_IN_A_ROW = 25
_LEAST_SECONDS = 1e-6
_TIMES = ("cpu_seconds", "wall_seconds", "selection_seconds", "hurried")


class Protocol(NamedTuple):
    """The limits, clock and seed that hold for every contestant. A ledger stores them by name."""

    budget: float | None
    timeout: float
    max_runs: int | None
    clock: str
    seed: int


class NoSettingLeft(Exception):
    """A tuner has nothing more to ask."""


class _Unfinished(Exception):
    """A step failed, and so its run does not compete."""


class ContestantRun:
    """One contestant's trials in one fold. Its state follows from them, so it can resume.

    This one takes its settings from a seeded order. `start_run` knows the other kinds.
    """

    def __init__(
        self,
        session: Session,
        protocol: Protocol,
        contestant: Contestant,
        earlier: Iterable[TrialRecord],
        record: Callable[[TrialRecord], None],
    ) -> None:
        self.contestant = contestant
        self.trials: list[TrialRecord] = []
        self.spent = 0.0
        self.one_run_seconds: float | None = None
        self._session, self._protocol, self._record = session, protocol, record
        self._order, self._settings = contestant.settings(protocol.seed), list[Setting]()
        self._pick: int | None = None
        self._to_beat: float | None = None
        self._kept: list[int] | None = None
        self._replayed: TrialRecord | None = None
        self._lost_workers = self._failures_in_a_row = 0
        for trial in earlier:
            self._account_for(trial)

    @property
    def usual_seconds(self) -> float:
        """What it asks of a budget that is not stated: the time of one run."""
        return self.one_run_seconds or 0.0

    def run_until(self, seconds: float, *, one_run: bool = False) -> str:
        """Go on until `seconds` are spent in all, and say why it ended."""
        while not (ending := self._ending(seconds, one_run)):
            try:
                trial = self._run_trial(seconds - self.spent)
            except NoSettingLeft:
                return "settings"
            self._record(trial)
            self._account_for(trial)
        return ending

    def replay(self, recorded: Iterable[TrialRecord]) -> None:
        """Make the finished runs again, with no regard to time. They keep their recorded times."""
        for trial in recorded:
            if trial.status == "finished":
                # A wrapper's subset is part of the record where time ended its search.
                self._kept = trial.kept if trial.hurried else self._kept
                given = (*_TIMES, "kept") if trial.hurried else _TIMES
                self._replayed = trial
                try:
                    again = self._run_trial(math.inf)
                except NoSettingLeft:
                    raise RulewrightError(
                        f"The ledger has more runs of {self.contestant.name!r} than it has "
                        "settings. Replay it with the versions that wrote it."
                    ) from None
                trial = again._replace(**{key: getattr(trial, key) for key in given})
            self._account_for(trial)

    @property
    def _must_select(self) -> bool:
        return self.contestant.selector is not None and self._kept is None

    def _ending(self, seconds: float, one_run: bool) -> str:
        selection_failed = self.trials and self._must_select
        if one_run and self._pick is not None:
            return "one run"
        if self._is_out_of_time(seconds):
            return "budget"
        if self._planned() is None:
            return "settings"
        if len(self.trials) == self._protocol.max_runs:
            return "runs"
        too_many = (
            self._lost_workers >= _MOST_LOST_WORKERS
            or self._failures_in_a_row >= _MOST_FAILURES_IN_A_ROW
        )
        return "failures" if selection_failed or too_many else ""

    def _is_out_of_time(self, seconds: float) -> bool:
        return seconds - self.spent < _LEAST_SECONDS

    def _planned(self) -> Setting | None:
        """The next run's setting, as far as it is known before the run. None if there is none."""
        return self._setting(len(self.trials) + 1)

    def _chosen(self, planned: Setting, is_new_worker: bool) -> Setting:
        """The setting to run, once any selector has run."""
        return planned

    def _leads(self, setting: Setting) -> bool:
        return self._pick is None or self._beats_the_pick(setting)

    def _setting_of_pick(self) -> Setting | None:
        assert self._pick is not None
        return self._setting(self._pick)

    def _learning_seconds(self, trial: TrialRecord) -> float:
        return trial.seconds(self._protocol.clock) - (trial.selection_seconds or 0.0)

    def _setting(self, number: int) -> Setting | None:
        self._settings += islice(self._order, max(0, number - len(self._settings)))
        return self._settings[number - 1] if number <= len(self._settings) else None

    def _account_for(self, trial: TrialRecord) -> None:
        self.trials.append(trial)
        self.spent += trial.seconds(self._protocol.clock)
        self._kept = self._kept if trial.kept is None else trial.kept
        self._to_beat = self._to_beat if trial.to_beat is None else trial.to_beat
        self._lost_workers += trial.status not in ("finished", "raised")
        self._failures_in_a_row = 0 if trial.status == "finished" else self._failures_in_a_row + 1
        if trial.picked:
            self._pick, self._to_beat = trial.number, trial.validation
            self.one_run_seconds = self.one_run_seconds or self.spent

    def _run_trial(self, seconds: float) -> TrialRecord:
        number = len(self.trials) + 1
        if (setting := self._planned()) is None:
            raise NoSettingLeft
        self._trial = TrialRecord(self.contestant.name, number, self.contestant.text(setting))
        self._allowed = seconds
        try:
            is_new = self._value(self._session.start_contestant(self.contestant, self._kept))
            if self._must_select:
                self._select()
            setting = self._chosen(setting, bool(is_new))
            if leads := self._leads(setting):
                self._charged("fit", setting)
            self._update(picked=leads, **self._value(self._session.score_on_test(in_full=leads)))
        except _Unfinished as failure:
            self._update(status=failure.args[0], message=failure.args[1], validation=None)
        return self._trial

    def _select(self) -> None:
        kept, hurried = self._charged("select", self._allowed if self._allowed < math.inf else None)
        seconds = self._trial.seconds(self._protocol.clock)
        self._update(kept=kept, hurried=hurried, selection_seconds=seconds)

    def _beats_the_pick(self, setting: Setting) -> bool:
        """A tie keeps the earlier run."""
        to_beat = self._to_beat
        if to_beat is None:
            # The first run was not validated while it had no rival.
            try:
                to_beat = self._charged("validate", self._setting_of_pick())
            except _Unfinished as failure:
                if failure.args[0] != "raised":
                    raise
                to_beat = math.inf
        self._update(to_beat=to_beat)
        self._update(validation=(validation := self._validation(setting)))
        return bool(validation < to_beat)

    def _validation(self, setting: Setting) -> float:
        return float(self._charged("validate", setting))

    def _charged(self, step: str, argument: object, share: float = 1.0) -> Any:
        """Take a step, within this share of the time that is left."""
        left = self._allowed - self._trial.seconds(self._protocol.clock)
        outcome = self._session.take_step(step, argument, share * left)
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
