"""The geometry of PN space."""

from rulewright.space.paths import Path, model_path

__all__ = ["Path", "model_path"]
