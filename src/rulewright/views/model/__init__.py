"""Models and their figures, as text, pictures and a report."""
