"""The search for one rule."""
