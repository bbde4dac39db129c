"""Running folds in worker processes."""
