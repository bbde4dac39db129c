"""Random numbers for kernels, from a state that the caller owns, so that threads share none."""

import math

import numpy as np

from rulewright.kernels.compiling.jit import jit
from rulewright.kernels.core.records import Bitset

RandomState = Bitset  # One word.


def random_state(rng: np.random.Generator) -> RandomState:
    return rng.integers(1 << 63, size=1, dtype=np.uint64)


@jit(allocates=False)
def uniform(state: RandomState) -> float:
    """A number strictly between 0 and 1: the high bits of a linear congruential generator."""
    state[0] = state[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return (int(np.int64(state[0] >> np.uint64(12))) + 0.5) / 2.0**52


@jit(allocates=False)
def below(state: RandomState, limit: int) -> int:
    return int(uniform(state) * limit)


@jit(allocates=False)
def exponential(state: RandomState) -> float:
    return -math.log(uniform(state))
