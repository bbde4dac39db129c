"""From a table to codes, and from rules over codes back to values."""
