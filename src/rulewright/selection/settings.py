"""Checks on the settings that selectors share."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from rulewright.errors import RulewrightError

Map = Callable[..., Iterator[Any]]


def whole(name: str, value: Any, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise RulewrightError(f"{name} is {value!r}. Give a whole number from {least} up.")
    return int(value)


def between(name: str, value: Any, low: float = 0.0, high: float = 1.0) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not low <= float(value) <= high:
        raise RulewrightError(f"{name} is {value!r}. Give a number from {low:g} to {high:g}.")
    return float(value)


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


def generator(random_state: Any) -> np.random.Generator:
    if isinstance(random_state, np.random.Generator):
        return random_state
    if random_state is None or isinstance(random_state, np.random.RandomState):
        return np.random.default_rng(check_random_state(random_state).randint(2**31 - 1))
    return np.random.default_rng(whole("random_state", random_state, 0))


@contextmanager
def threads(n_jobs: Any) -> Iterator[Map]:
    """Yield a `map` that keeps its order and runs on `n_jobs` threads; -1 is one for each core."""
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise RulewrightError(f"n_jobs is {n_jobs!r}. Give a number of threads, or -1 for all.")
    count = 1 if n_jobs is None else int(n_jobs)
    if count < 0:
        count += (os.cpu_count() or 1) + 1
    if count <= 1:
        yield map
        return
    pool = ThreadPoolExecutor(count)
    try:
        yield pool.map
    finally:
        pool.shutdown(cancel_futures=True)
