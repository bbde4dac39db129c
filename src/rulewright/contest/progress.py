"""The estimate before a contest, and word of its progress, on standard error."""

import math
import sys
import threading
from collections.abc import Sequence

from rulewright.budget.clock import format_duration, wall_seconds

_START_UP_SECONDS = 3.0
_MOST_LINES = 20  # Where the line cannot be rewritten, as in a log.
_BAR = 24


def say(*lines: str) -> None:
    for line in lines:
        # A note may quote a user's text, whose control characters a terminal would obey.
        print(line if line.isprintable() else repr(line)[1:-1], file=sys.stderr, flush=True)


class Progress:
    """`sizes` weighs the folds that are to be played. Any thread may report."""

    def __init__(self, sizes: Sequence[float], n_turns: int, n_workers: int, shown: bool) -> None:
        self._sizes, self._n_turns, self._n_workers = sizes, n_turns, n_workers
        self._shown, self._live = shown, shown and sys.stderr.isatty()
        self._shares = [0.0] * len(sizes)
        self._budgets: dict[int, float] = {}
        self._n_done = 0
        self._began = self._drawn = wall_seconds()
        self._estimated = self._warm = False
        self._lock = threading.RLock()

    def say(self, text: str) -> None:
        if self._shown:
            with self._lock:
                self.close()
                say(text)

    def budget_known(self, job: int, seconds: float) -> None:
        """The first budget gives the estimate, on the guess that time grows with a table's size."""
        with self._lock:
            self._budgets[job] = seconds
            if not self._estimated:
                self._estimated = True
                rounds = math.ceil(len(self._sizes) / self._n_workers)
                typical = seconds * sum(self._sizes) / len(self._sizes) / self._sizes[job]
                total = _START_UP_SECONDS + rounds * self._n_turns * typical
                self.say(f"Estimated time: about {format_duration(total)} if no one stops early.")

    def spent(self, job: int, seconds: float) -> None:
        if not self._warm:  # Starting the workers says nothing about the time that is left.
            self._warm, self._began = True, wall_seconds() - seconds
        if self._live and self._budgets.get(job):
            with self._lock:
                share = self._shares[job] + seconds / self._budgets[job] / self._n_turns
                self._shares[job] = min(share, 1.0)
                if wall_seconds() - self._drawn > 0.2:
                    self._draw()

    def done(self, job: int) -> None:
        with self._lock:
            self._shares[job] = 1.0
            self._n_done += 1
            if self._live:
                self._draw()
            elif self._n_done % math.ceil(len(self._sizes) / _MOST_LINES) == 0:
                self.say(f"{self._status()}.")

    def close(self) -> None:
        if self._live:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)

    def _share(self) -> float:
        return sum(map(math.prod, zip(self._sizes, self._shares, strict=True))) / sum(self._sizes)

    def _status(self) -> str:
        text = f"{self._n_done} of {len(self._sizes)} folds done"
        if self._n_workers <= self._n_done < len(self._sizes):
            left = (wall_seconds() - self._began) * (1 / self._share() - 1)
            text += f", about {format_duration(left)} left"
        return text

    def _draw(self) -> None:
        self._drawn = wall_seconds()
        bar = ("#" * round(_BAR * self._share())).ljust(_BAR)
        print(f"\r\x1b[K[{bar}] {self._status()}", end="", file=sys.stderr, flush=True)
