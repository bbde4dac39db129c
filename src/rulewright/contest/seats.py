"""A worker as one fold sees it: supplied with the data and warmed up, again if it is lost."""

import math
from itertools import islice
from typing import NamedTuple

from rulewright.budget.attempts import Outcome
from rulewright.budget.usage import fair_memory
from rulewright.budget.workers import Limits, Worker
from rulewright.contest.bench import Bench
from rulewright.contest.contestants import Contestant
from rulewright.contest.data import Dataset
from rulewright.errors import RulewrightError
from rulewright.estimators.base import RuleEstimator

# The limit on an uncharged step is the budget, but no less than this.
_UNCHARGED_SECONDS = 10.0
_COMPILE_SECONDS = 600.0  # Our own kernels are compiled on their first use after installing.
_WARM_RULE_SETTINGS = 12  # Different settings reach different kernels.
_LEAST_PATIENCE, _MOST_PATIENCE = 2.0, 30.0


class Terms(NamedTuple):
    """What every turn of a contest goes by."""

    budget: float | None
    timeout: float
    max_runs: int | None
    clock: str
    seed: int


def hire_worker(terms: Terms, memory: int | None, n_workers: int) -> Worker:
    patience = min(max(terms.budget or terms.timeout, _LEAST_PATIENCE), _MOST_PATIENCE)
    return Worker(Bench, Limits(terms.clock, memory or fair_memory(n_workers), patience))


class Seat:
    def __init__(self, worker: Worker, terms: Terms, dataset: Dataset, fold: int) -> None:
        self.terms = terms
        self._worker, self._dataset, self._fold = worker, dataset, fold
        self._uncharged = max(terms.budget or 0.0, _UNCHARGED_SECONDS)

    def enter(self, contestant: Contestant, kept: list[int] | None) -> Outcome:
        """Make ready for a contestant's next run. None of this is charged."""
        worker, turn = self._worker, (self._dataset.name, self._fold, contestant.name)
        if worker.holds.get("turn") == turn:
            return Outcome("finished")
        worker.tidy()
        self._supply()
        outcome = worker.call("enter", contestant, kept)
        if outcome.status == "finished":
            self._warm_up(contestant)
            if not worker.holds:
                return self.enter(contestant, kept)
            worker.holds["turn"] = turn
            worker.idle = 0.0
        return outcome

    def take_step(self, step: str, argument: object, seconds: float) -> Outcome:
        """With no limit of its own, as in a replay, a step is still not allowed for ever."""
        if seconds == math.inf:
            seconds = max(self.terms.timeout, 10 * (self.terms.budget or 0))
        return self._worker.call(step, argument, seconds=max(seconds, 0.0))

    def judge(self, with_size: bool) -> Outcome:
        seconds = self._uncharged if self.terms.budget else self.terms.timeout
        return self._worker.call("judge", with_size, seconds=seconds)

    def _supply(self) -> None:
        holds = self._worker.holds
        holds.pop("turn", None)
        if holds.get("data") != self._dataset.name:
            self._must("load", self._dataset, self.terms.seed)
            holds.update(data=self._dataset.name, fold=None)
        if holds["fold"] != self._fold:
            self._must("open_fold", self._fold)
            holds["fold"] = self._fold

    def _must(self, step: str, *arguments: object) -> None:
        outcome = self._worker.call(step, *arguments)
        if outcome.status == "out of memory":
            raise RulewrightError(
                f"A worker went over its memory cap just by loading {self._dataset.name!r}. "
                "Allow it more memory, or use fewer workers."
            )
        if outcome.status != "finished":
            raise RulewrightError(
                f"A worker {outcome.status} while loading {self._dataset.name!r} "
                f"({outcome.message}). Check that this Python can import rulewright."
            )

    def _warm_up(self, contestant: Contestant) -> None:
        """Once for each kind of table. A contestant that cannot get through it goes without."""
        table, worker = self._dataset.table, self._worker
        kinds = frozenset(column.kind for column in table.columns)
        key = contestant.name, kinds, len(self._dataset.measure.classes) > 2
        if key in worker.holds or contestant.name in worker.remembers:
            return
        ours = [isinstance(learner.estimator, RuleEstimator) for learner in contestant.learners]
        first = contestant.settings(self.terms.seed)
        settings = [
            setting
            for place, setting in enumerate(islice(first, len(ours) * _WARM_RULE_SETTINGS))
            if place < len(ours) or ours[setting.learner]
        ]
        compiles = any(ours) or (contestant.selector is not None and not contestant.wraps)
        worker.idle = 0.0
        seconds = (
            _COMPILE_SECONDS if compiles and _is_built_in(contestant, ours) else self._uncharged
        )
        if worker.call("warm_up", settings, seconds=seconds).status == "finished":
            worker.holds[key] = True
        else:
            worker.remembers.add(contestant.name)


def _is_built_in(contestant: Contestant, ours: list[bool]) -> bool:
    return all(
        learner.built_in or own for learner, own in zip(contestant.learners, ours, strict=True)
    )
