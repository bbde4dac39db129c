"""Scoring attributes."""
