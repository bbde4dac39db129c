"""Spending a budget on a rule learner's settings."""
