from types import SimpleNamespace

import pytest

from rulewright.contest.running import evaluator, runner
from rulewright.contest.running.child import Outcome

_CHARGED = ("select", "validate", "fit")


class SimulatedWorker:
    """Takes a worker's steps in this process, at fixed prices, so that no test depends on speed."""

    def __init__(self):
        self.evaluator, self.process_notes, self.lasting_notes, self.idle = (
            evaluator.FoldEvaluator(),
            {},
            set(),
            0.0,
        )

    def call(self, step, *arguments, seconds=None):
        if step == "start_contestant":
            self.price = getattr(arguments[0].learners[0].estimator, "price", 1 / 64)
        price = self.price if step in _CHARGED else 0.0
        if seconds is not None and price > seconds:
            return Outcome("overran", None, "", seconds, 2 * seconds)
        try:
            value = None if step == "warm_up" else getattr(self.evaluator, step)(*arguments)
        except Exception as error:
            return Outcome("raised", None, f"{type(error).__name__}: {error}", price, 2 * price)
        return Outcome("finished", value, "", price, 2 * price)

    def stop(self):
        pass

    stop_stray_work = shutdown = stop


@pytest.fixture
def simulate(monkeypatch):
    """Once this is called, contests run on one simulated worker."""

    def begin():
        monkeypatch.setattr(runner, "spawn_worker", lambda *_: SimulatedWorker())
        monkeypatch.setattr(runner, "cpu_count", lambda **_: 1)
        monkeypatch.setattr(evaluator, "gc", SimpleNamespace(collect=lambda: None))

    return begin


@pytest.fixture
def simulated(simulate):
    simulate()
