"""The geometry of PN space: how heuristics relate, and what a model's rules buy."""

from typing import TYPE_CHECKING, Any

from rulewright.space.cuts import best_cut
from rulewright.space.ordering import reorder
from rulewright.space.paths import Path, model_path
from rulewright.space.profiles import Profile, cost_ratio, distance, profile
from rulewright.space.relations import Relation, equivalence_classes, relation

if TYPE_CHECKING:
    from rulewright.learning.growing.trace import refinement_path

__all__ = [
    "Path",
    "Profile",
    "Relation",
    "best_cut",
    "cost_ratio",
    "distance",
    "equivalence_classes",
    "model_path",
    "profile",
    "refinement_path",
    "relation",
    "reorder",
]


def __getattr__(name: str) -> Any:
    if name == "refinement_path":  # It alone needs numba, which is slow to load.
        from rulewright.learning.growing.trace import refinement_path

        return refinement_path
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
