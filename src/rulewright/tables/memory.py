"""Refuse a table that cannot fit in memory before any time is spent on it."""

import sys
from contextlib import suppress
from pathlib import Path

from rulewright.errors import RulewrightError

# Anything smaller is not worth asking the system about.
_SMALL = 50_000_000


def bytes_to_learn(n_rows: int, n_columns: int) -> int:
    """The learner's bins take 2 bytes a cell, and its labels, weights and row lists 40 a row."""
    return n_rows * (2 * n_columns + 40)


def check_memory(needed: int, what: str, cure: str) -> None:
    if needed > _SMALL and needed > (free := available_memory()):
        raise RulewrightError(
            f"{what} would need about {_size(needed)} of memory, and {_size(free)} is free. {cure}"
        )


def available_memory() -> int:
    import psutil

    limits = [psutil.virtual_memory().available]
    used = psutil.Process().memory_info()
    for name in ("memory.max", "memory/memory.limit_in_bytes"):  # A container's own limit.
        with suppress(OSError, ValueError):
            limits.append(int(Path("/sys/fs/cgroup", name).read_text()) - used.rss)
    if sys.platform == "linux":
        import resource

        limit = resource.getrlimit(resource.RLIMIT_AS)[0]
        limits += [] if limit == resource.RLIM_INFINITY else [limit - used.vms]
    return max(0, int(min(limits)))


def _size(n_bytes: int) -> str:
    return f"{n_bytes / 1e9:,.1f} GB" if n_bytes >= 1e9 else f"{n_bytes / 1e6:,.0f} MB"
