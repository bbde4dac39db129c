"""Comparing techniques at equal time. `comparison.py` is the whole path."""
