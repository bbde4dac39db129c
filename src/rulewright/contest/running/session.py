"""The contest's side of a worker: loading a fold, warming up, and asking for steps."""

import math
from itertools import islice
from typing import Any

from rulewright.contest.datasets import Dataset
from rulewright.contest.entrants.contestants import Contestant
from rulewright.contest.running.child import Outcome
from rulewright.contest.running.evaluator import FoldEvaluator
from rulewright.contest.running.usage import between_ticks
from rulewright.contest.running.worker import Worker
from rulewright.runtime.budget import charged_seconds, imposing_clock
from rulewright.runtime.errors import RulewrightError

# The limit on an uncharged step is the budget, but no less than this.
_UNCHARGED_SECONDS = 10.0


class WorkerSession:
    """Keeps a worker supplied with one fold, and supplies it again if its process is lost."""

    def __init__(
        self,
        worker: Worker,
        dataset: Dataset,
        fold: int,
        *,
        seed: int,
        budget: float | None,
        timeout: float,
    ) -> None:
        self._seed, self._budget, self._timeout = seed, budget, timeout
        self._worker, self._dataset, self._fold = worker, dataset, fold
        self._uncharged = max(budget or 0.0, _UNCHARGED_SECONDS)

    def start_contestant(self, contestant: Contestant, kept: list[int] | None) -> Outcome:
        """Make ready for a contestant's next run, uncharged. The value says if it starts afresh."""
        worker, key = self._worker, (self._dataset.name, self._fold, contestant.name)
        if worker.process_notes.get("contestant") == key:
            return Outcome("finished")
        worker.stop_stray_work()
        self._load_fold()
        outcome = worker.call("start_contestant", contestant, kept)
        if outcome.status == "finished":
            self._warm_up(contestant)
            if not worker.process_notes:
                return self.start_contestant(contestant, kept)
            worker.process_notes["contestant"] = key
            worker.idle = 0.0
        return outcome._replace(value=True)

    def take_step(self, step: str, argument: object, seconds: float) -> Outcome:
        """With no limit of its own, as in a replay, a step is still not allowed for ever."""
        if seconds == math.inf:
            seconds = max(self._timeout, 10 * (self._budget or 0))
        return self._worker.call(step, argument, seconds=max(seconds, 0.0))

    def score_on_test(self, in_full: bool) -> Outcome:
        seconds = self._uncharged if self._budget else self._timeout
        seconds *= len(self._dataset.measures)
        return self._worker.call("score_on_test", in_full, seconds=seconds)

    def _load_fold(self) -> None:
        notes = self._worker.process_notes
        notes.pop("contestant", None)
        if notes.get("data") != self._dataset.name:
            self._call_or_raise("load", self._dataset, self._seed)
            notes.update(data=self._dataset.name, fold=None)
        if notes["fold"] != self._fold:
            self._call_or_raise("open_fold", self._fold)
            notes["fold"] = self._fold

    def _call_or_raise(self, step: str, *arguments: object) -> None:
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
        if key in worker.process_notes or contestant.name in worker.lasting_notes:
            return
        settings = list(islice(contestant.settings(self._seed), len(contestant.learners)))
        worker.idle = 0.0
        if worker.call("warm_up", settings, seconds=self._uncharged).status == "finished":
            worker.process_notes[key] = True
        else:
            worker.lasting_notes.add(contestant.name)


class LocalSession:
    """Takes the steps in this process, for a refit. None is interrupted, and nothing is tested."""

    def __init__(self, evaluator: FoldEvaluator, clock: str) -> None:
        self._evaluator, self._clock = evaluator, clock
        self.pick: Any = None  # What the evaluator had `fitted` for the last run that led.

    def start_contestant(self, contestant: Contestant, kept: list[int] | None) -> Outcome:
        return Outcome("finished")

    def take_step(self, step: str, argument: object, seconds: float) -> Outcome:
        cpu, wall = charged_seconds("cpu"), charged_seconds("wall")
        try:
            with imposing_clock(self._clock):
                outcome = Outcome("finished", getattr(self._evaluator, step)(argument))
        except Exception as error:
            outcome = Outcome("raised", message=f"{type(error).__name__}: {error}")
        cpu, wall = charged_seconds("cpu") - cpu, charged_seconds("wall") - wall
        return outcome._replace(cpu_seconds=between_ticks(cpu, wall), wall_seconds=wall)

    def score_on_test(self, in_full: bool) -> Outcome:
        if in_full:
            self.pick = self._evaluator.fitted()
        return Outcome("finished", {})


Session = WorkerSession | LocalSession
