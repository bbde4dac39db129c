"""Rule evaluation heuristics h(p, n)."""
