"""Rule evaluation heuristics h(p, n)."""

from rulewright.heuristics.catalogue import NAMES
from rulewright.heuristics.heuristic import Heuristic
from rulewright.heuristics.specs import define, get

__all__ = ["NAMES", "Heuristic", "define", "get"]
