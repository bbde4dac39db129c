"""Dealing rows into folds."""

import numpy as np
from numpy.typing import NDArray


def stratified_folds(codes: NDArray[np.int32], n_folds: int, seed: int) -> NDArray[np.int32]:
    """Return each row's fold. Every fold gets its share of every class, give or take a row."""
    shuffled = np.random.default_rng(seed).permutation(len(codes))
    by_class = shuffled[np.argsort(codes[shuffled], kind="stable")]
    folds = np.empty(len(codes), np.int32)
    folds[by_class] = np.arange(len(codes)) % n_folds
    return folds
