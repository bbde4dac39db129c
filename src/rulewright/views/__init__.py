"""Plots, terminal tables and HTML pages."""
