"""Attribute selection: filters and wrappers."""
