"""Which trials to drop, which to keep for the front, and which to pick."""

import math
from collections.abc import Callable, Sequence
from typing import TypeVar

from rulewright.tuning.trials import Trial, Validator

_DOUBLING = 0.001  # The loss on a row that a model of twice the size must save.
_DOUBT = 2.5  # The best of many trials flatters, so a lead counts less these standard errors.
_STEP = 1.0  # The standard errors that unseat a pick. With none, a longer search chases noise.
_HOPE = 1.0  # A trial is dropped once it is this many standard errors behind.

Point = TypeVar("Point")


def front_of(
    points: Sequence[Point], size_and_loss: Callable[[Point], tuple[float, float]]
) -> list[Point]:
    """Those that no other beats in both size and loss, from the smallest to the best."""
    front: list[Point] = []
    least = math.inf
    for (_, loss), at in sorted((size_and_loss(point), at) for at, point in enumerate(points)):
        if not front or loss < least:
            front.append(points[at])
            least = loss
    return front


class Race:
    """The defaults lead until a trial is clearly better, or as good and smaller."""

    def __init__(self, validator: Validator, defaults: Trial) -> None:
        self._validator, self._defaults = validator, defaults
        self.best = defaults
        self.front = [defaults]  # Finished trials that no other beats in both size and loss.

    def is_hopeless(self, trial: Trial) -> bool:
        """Whether a finished trial that is no larger is clearly ahead of this unfinished one."""
        rivals = [other for other in self.front if other.size <= trial.size]
        if not rivals:
            return False
        lead, error = self._validator.lead(trial, rivals[-1])
        played = len(trial.sizes) / len(self._validator.folds)
        return lead < -_HOPE * error * (1 - played)

    def enter(self, trial: Trial) -> None:
        """Take in a trial that has played every fold."""
        if self._beats(trial, self._defaults, _DOUBT) and self._beats(trial, self.best, _STEP):
            self.best = trial
        self.front = front_of([*self.front, trial], lambda t: (t.size, self._validator.loss(t)))

    def _beats(self, trial: Trial, rival: Trial, errors: float) -> bool:
        lead, error = self._validator.lead(trial, rival)
        growth = math.log2((1 + trial.size) / (1 + rival.size))
        return lead - errors * error > _DOUBLING * growth

    @property
    def kept(self) -> list[Trial]:
        """The pick, and then the rest of the front."""
        return [self.best, *(trial for trial in self.front if trial is not self.best)]
