"""How far a fit has come, for a progress bar."""

from collections.abc import Callable


class Progress:
    """Counts the positives that rules have covered. Learners call it once a rule."""

    def __init__(self, show: Callable[[float], None] | None = None) -> None:
        self._show = show
        self._done = 0.0
        self._total = 1.0
        self._stopped = False

    def expect(self, total: float) -> None:
        self._done, self._total = 0.0, max(total, 1e-9)

    def advance(self, amount: float = 0.0) -> None:
        if self._stopped:
            raise KeyboardInterrupt
        if self._show:
            self._done += amount
            self._show(min(1.0, self._done / self._total))

    def stop(self) -> None:
        """End the other threads of this fit at their next rule: only the main one hears Ctrl-C."""
        self._stopped = True
