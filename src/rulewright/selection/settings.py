"""The settings that selectors share."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from numbers import Integral
from typing import Any

import numpy as np

from rulewright.errors import RulewrightError
from rulewright.learners.threads import count_threads

Map = Callable[..., Iterator[Any]]


def how_many(wanted: Any, n_columns: int) -> int | None:
    """Read `n_features_to_select`: a count, a share of the columns, or None."""
    if wanted is None:
        return None
    if isinstance(wanted, Integral) and not isinstance(wanted, bool):
        if 1 <= int(wanted) <= n_columns:
            return int(wanted)
    elif isinstance(wanted, float | np.floating) and 0 < wanted <= 1:
        return max(1, int(wanted * n_columns + 1e-9))
    raise RulewrightError(
        f"Cannot select {wanted!r} of {n_columns} attributes. "
        f"Give a count from 1 to {n_columns}, or a share such as 0.5."
    )


@contextmanager
def threads(n_jobs: int | None) -> Iterator[Map]:
    """Yield a `map` that keeps its order and runs on `n_jobs` threads, for many calls."""
    if (count := count_threads(n_jobs)) == 1:
        yield map
        return
    pool = ThreadPoolExecutor(count)
    try:
        yield pool.map
    finally:
        pool.shutdown(cancel_futures=True)
