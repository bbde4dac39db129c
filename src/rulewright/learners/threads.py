"""Sharing independent pieces of work among threads. The kernels release the GIL."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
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


def run_all(
    work: Callable[[Piece], Result],
    pieces: Sequence[Piece],
    n_jobs: int,
    meanwhile: Callable[[], None] | None = None,
) -> list[Result]:
    """Do each piece of work. With something to do `meanwhile`, this thread stays free for it."""
    if meanwhile is None and (n_jobs == 1 or len(pieces) < 2):
        return [work(piece) for piece in pieces]
    pool = ThreadPoolExecutor(n_jobs)
    try:
        futures = [pool.submit(work, piece) for piece in pieces]
        while meanwhile and wait(futures, timeout=0.1).not_done:
            meanwhile()
        return [future.result() for future in futures]
    finally:
        pool.shutdown(wait=False, cancel_futures=True)  # Ctrl-C must not wait for the rest.
