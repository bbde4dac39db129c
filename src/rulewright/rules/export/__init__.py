"""A model in other languages. Each export agrees with `predict` on every row, or refuses."""
