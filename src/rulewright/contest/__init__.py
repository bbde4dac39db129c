"""Comparing learners at equal time."""

from rulewright.contest.comparing import compare

__all__ = ["compare"]
