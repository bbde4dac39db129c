"""Sharing independent pieces of work among threads. The kernels release the GIL."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from numbers import Integral
from typing import TypeVar

from rulewright.errors import RulewrightError

Piece = TypeVar("Piece")
Result = TypeVar("Result")


def count_threads(n_jobs: int | None) -> int:
    """Read `n_jobs` as scikit-learn does: None is one, -1 is every core, -2 all but one."""
    if n_jobs is None:
        return 1
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise RulewrightError(f"n_jobs is {n_jobs!r}. Give a number of threads, or -1 for all.")
    return n_jobs if n_jobs > 0 else max(1, (os.cpu_count() or 1) + 1 + n_jobs)


def run_all(work: Callable[[Piece], Result], pieces: Sequence[Piece], n_jobs: int) -> list[Result]:
    if n_jobs == 1 or len(pieces) < 2:
        return [work(piece) for piece in pieces]
    pool = ThreadPoolExecutor(n_jobs)
    try:
        return list(pool.map(work, pieces))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)  # Ctrl-C must not wait for the rest.
