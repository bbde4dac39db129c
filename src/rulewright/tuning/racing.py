"""Which trials to drop, which to keep for the front, and which to pick."""

import math

from rulewright.tuning.trials import Trial, Validator

_DOUBLING = 0.001  # The loss on a row that a model of twice the size must save.
_DOUBT = 2.5  # The best of many trials flatters, so a lead counts less these standard errors.
_HOPE = 1.0  # A trial is dropped once it is this many standard errors behind.


class Race:
    """The defaults lead until a trial is clearly better, or as good and smaller."""

    def __init__(self, validator: Validator, defaults: Trial) -> None:
        self._validator, self._defaults = validator, defaults
        self.best, self._best_merit = defaults, 0.0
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
        lead, error = self._validator.lead(trial, self._defaults)
        growth = math.log2((1 + trial.size) / (1 + self._defaults.size))
        merit = lead - _DOUBT * error - _DOUBLING * growth
        if merit > self._best_merit:
            self.best, self._best_merit = trial, merit
        ranked = sorted([*self.front, trial], key=lambda t: (t.size, self._validator.loss(t)))
        self.front, least = [], math.inf
        for other in ranked:
            if (loss := self._validator.loss(other)) < least:
                self.front.append(other)
                least = loss

    @property
    def kept(self) -> list[Trial]:
        """The pick, and then the rest of the front."""
        return [self.best, *(trial for trial in self.front if trial is not self.best)]
