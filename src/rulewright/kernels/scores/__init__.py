"""The log loss, and the trees that teach a list."""
