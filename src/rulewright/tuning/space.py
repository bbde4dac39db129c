"""The settings worth trying for each of our learners, in a seeded order."""

from collections.abc import Iterator
from typing import Any


def settings_for(learner: str, seed: int) -> Iterator[dict[str, Any]]:
    yield {}
    for m in (10, 20, 80, 5, 160):
        if learner == "default":
            yield {"heuristic": f"m-estimate(m={m})"}
