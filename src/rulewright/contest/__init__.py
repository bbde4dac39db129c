"""Comparing learners at equal time."""
