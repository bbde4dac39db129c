"""Fitting points."""
