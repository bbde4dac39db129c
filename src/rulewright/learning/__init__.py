"""From a table and settings to a model. `fit.py` is the whole path."""
