"""The runs of a contestant that tunes itself: asked and told, searching, or told its budget."""

import math
from collections.abc import Callable, Iterable

import cloudpickle

from rulewright.contest.entrants.ask_tell import AskTell, Told
from rulewright.contest.entrants.contestants import Contestant, Setting
from rulewright.contest.entrants.searches import Halved, Search
from rulewright.contest.entrants.tuners import ToldBudget
from rulewright.contest.ledger import TrialRecord
from rulewright.contest.running.contestant_run import ContestantRun, NoSettingLeft, Protocol
from rulewright.contest.running.session import Session
from rulewright.contest.running.toolbox_run import ToolboxRun

_DEFAULTS = Setting(0, {})
_SPARE_SHARE = 0.08  # Of the budget, which a tuner may leave so that its last run is not cut short.
_RECENT_RUNS, _RUN_MARGIN = 50, 3
_SHORT_SHARE = 0.01  # Of the budget, for the first run of a learner that is told its time.
_TOLD_SHARE, _OVERSHOOT_MARGIN, _HANDOVER_SECONDS = 0.96, 1.5, 0.002


def start_run(
    session: Session,
    protocol: Protocol,
    contestant: Contestant,
    earlier: Iterable[TrialRecord],
    record: Callable[[TrialRecord], None],
) -> ContestantRun:
    kinds = {AskTell: AskedRun, Search: SearchRun, ToldBudget: ToldRun}
    plain = ToolboxRun if len(contestant.learners) > 1 else ContestantRun
    kind = kinds.get(type(contestant.tuner), plain)
    return kind(session, protocol, contestant, earlier, record)


class _ProposedRun(ContestantRun):
    """Runs whose settings are worked out in the worker, which is charged for that."""

    def _is_out_of_time(self, seconds: float) -> bool:
        recent = [one for one in self.trials[-_RECENT_RUNS:] if one.candidates is None]
        longest = max(map(self._learning_seconds, recent), default=math.inf)
        spare = min(_SPARE_SHARE * seconds, _RUN_MARGIN * longest)
        return super()._is_out_of_time(seconds - spare)

    def _leads(self, setting: Setting) -> bool:
        if self._pick is None and self.trials:
            # A tuner learns from every error, and a later rival could not ask for these settings.
            self._update(validation=self._charged("validate", setting))
        return super()._leads(setting)

    def _propose(self, step: str, argument: object) -> Setting:
        self._update(settings=f"{self.contestant.learners[0].name}(?)")
        parameters, candidates = cloudpickle.loads(self._charged(step, argument))
        if parameters is None:
            raise NoSettingLeft
        setting = Setting(0, parameters)
        self._update(settings=self.contestant.text(setting), candidates=candidates)
        return setting


class AskedRun(_ProposedRun):
    """The defaults first, as for everyone, and then what the tuner asks for."""

    _last_asked = 0  # The number of the run.

    def _planned(self) -> Setting:
        return _DEFAULTS

    def _chosen(self, planned: Setting, is_new_worker: bool) -> Setting:
        if not self.trials:
            return planned
        if is_new_worker or self._last_asked != len(self.trials):
            earlier = [_told(trial) for trial in self.trials[1:]]
            self._value(self._session.take_step("catch_up", earlier, math.inf))
        self._last_asked = self._trial.number
        return self._propose("ask", _told(self.trials[-1]))


def _told(trial: TrialRecord) -> Told:
    return Told(trial.settings, math.inf if trial.validation is None else trial.validation)


class SearchRun(_ProposedRun):
    """A run is a successive halving while one fits, and else the next setting of the space."""

    _first: Setting | None = None
    _n_listed = 0  # The settings of the space that were run one by one.

    @property
    def _starts_whole(self) -> bool:
        """Where time is not what limits it, the search is first run just as it was given."""
        return self._protocol.budget is None or self._protocol.max_runs is not None

    def _planned(self) -> Setting | None:
        if self._starts_whole and self.trials and self.contestant.tuner.is_exhaustive:
            return None
        return self._setting(1 + self._n_listed)

    def _chosen(self, planned: Setting, is_new_worker: bool) -> Setting:
        if not self.trials:
            if self._starts_whole:
                self._first = self._propose("search_as_given", None)
            return self._first or planned
        candidates = self._replayed.candidates if self._replayed else self._candidates()
        if candidates is None:
            return planned
        self._update(candidates=candidates)
        return self._propose("halve", (candidates, self._trial.number))

    def _setting_of_pick(self) -> Setting:
        if self._starts_whole and self._first is None:  # The contest was resumed.
            self._first = Setting(0, cloudpickle.loads(self._charged("search_as_given", None))[0])
        return self._first or _DEFAULTS

    def _account_for(self, trial: TrialRecord) -> None:
        super()._account_for(trial)
        if trial.number == 1:
            self._n_listed, self._halved = int(not self._starts_whole), list[Halved]()
        elif trial.candidates is None:
            self._n_listed += 1
        else:
            seconds = self._learning_seconds(trial)
            self._halved.append(Halved(trial.candidates, seconds, trial.status == "finished"))

    def _candidates(self) -> int | None:
        first = self.trials[0]
        fit_seconds = self._learning_seconds(first) / (first.candidates or 1)
        search: Search = self.contestant.tuner
        return search.candidates_for(self._allowed, self._halved, fit_seconds)


class ToldRun(ContestantRun):
    """A short run, which stands if the next overruns, and then one with the time that is left.

    The second needs no validation, since it is the same search, only longer.
    """

    @property
    def usual_seconds(self) -> float:
        own = self.contestant.tuner.own_seconds or 0.0
        finished = super().usual_seconds
        return finished and max(finished, min(own, self._protocol.timeout))

    def replay(self, recorded: Iterable[TrialRecord]) -> None:
        """A timed search cannot be repeated, so the record is taken as it is."""
        for trial in recorded:
            self._account_for(trial)

    def _is_out_of_time(self, seconds: float) -> bool:
        if len(self.trials) != 1:
            return super()._is_out_of_time(seconds * (_TOLD_SHARE - _SPARE_SHARE))
        took = self._learning_seconds(self.trials[0])
        return self._long_seconds(seconds - self.spent) <= took

    def _planned(self) -> Setting | None:
        return _DEFAULTS if len(self.trials) < 2 else None

    def _chosen(self, planned: Setting, is_new_worker: bool) -> Setting:
        told: ToldBudget = self.contestant.tuner
        left = self._allowed - self._trial.seconds(self._protocol.clock)
        if self._protocol.budget is None and self._pick is None:
            left = min(left, told.own_seconds or 1.0)  # There is no budget yet.
        is_long = self.trials or self._protocol.max_runs == 1
        seconds = self._long_seconds(left) if is_long else self._short_seconds
        seconds = min(seconds, told.most_seconds or math.inf)
        setting = Setting(0, {told.parameter: float(f"{max(seconds, 1e-4):.3g}")})
        self._update(settings=self.contestant.text(setting))
        return setting

    def _leads(self, setting: Setting) -> bool:
        return True

    @property
    def _short_seconds(self) -> float:
        told: ToldBudget = self.contestant.tuner
        whole = self._protocol.budget or told.own_seconds or 1.0
        return _SHORT_SHARE * min(whole, told.most_seconds or self._protocol.timeout)

    def _long_seconds(self, left: float) -> float:
        seconds = _TOLD_SHARE * left - _HANDOVER_SECONDS
        if self.contestant.tuner.keeps_time or not self.trials:
            return seconds
        # Most searches look at the clock between trials, and then refit.
        overshoot = self._learning_seconds(self.trials[0]) - self._short_seconds
        return min(seconds, left - _OVERSHOOT_MARGIN * overshoot)
