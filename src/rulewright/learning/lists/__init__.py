"""The search for a whole list."""
