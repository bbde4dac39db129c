"""The runs of a toolbox, whose learners take turns for as long as each can finish a run."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from rulewright.contest.entrants.contestants import Setting
from rulewright.contest.ledger import TrialRecord
from rulewright.contest.running.contestant_run import ContestantRun


@dataclass
class _Tool:
    setting: Setting | None  # That of its next run.
    later: Iterator[Setting]
    runs: int = 0
    needs: float = 0.0  # The seconds of its quickest run. It is infinite once a run has overrun.


class ToolboxRun(ContestantRun):
    _left = math.inf

    @cached_property
    def _tools(self) -> list[_Tool]:
        indexes = range(len(self.contestant.learners))
        orders = [self.contestant.settings_of(index, self._protocol.seed) for index in indexes]
        return [_Tool(next(order), order) for order in orders]

    def _is_out_of_time(self, seconds: float) -> bool:
        self._left = seconds - self.spent
        return super()._is_out_of_time(seconds) or self._planned() is None

    def _planned(self) -> Setting | None:
        if self._replayed:
            return self._tools[self.contestant.learner_of(self._replayed.settings)].setting
        able = [tool for tool in self._tools if tool.setting and tool.needs < self._left]
        return min(able, key=lambda tool: tool.runs).setting if able else None

    def _validation(self, setting: Setting) -> float:
        """To become the pick takes a fit for each split and one more, so the first tells early."""
        n_fits = 1 + self._value(self._session.take_step("count_splits", None, math.inf))
        self._charged("begin_validation", setting, share=1 / n_fits)
        return super()._validation(setting)

    def _account_for(self, trial: TrialRecord) -> None:
        super()._account_for(trial)
        tool = self._tools[self.contestant.learner_of(trial.settings)]
        if tool.setting:
            self._settings.append(tool.setting)
        tool.setting, tool.runs = next(tool.later, None), tool.runs + 1
        if trial.status == "overran":
            tool.needs = math.inf
            self._lost_workers -= 1  # Each learner overruns only once, so this needs no limit.
        elif trial.status == "finished":
            tool.needs = min(tool.needs or math.inf, self._learning_seconds(trial))
