"""The kernel behind the selectors that measure information."""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from rulewright.kernels.compiling.jit import kernel
from rulewright.kernels.compiling.signatures import Array
from rulewright.kernels.core.records import Floats, Indexes

IntMatrix = Annotated[NDArray[np.int32], Array(np.int32, 2)]


@kernel
def conditional_entropies(
    codes: IntMatrix, n_values: int, order: Indexes, ends: Indexes, bits: Floats
) -> Floats:
    """H(X | group), in bits, for each row X of `codes`, whose values are below `n_values`.

    `order` lists the cases group by group, `ends` says where each group ends in it, and `bits[c]`
    is c·log₂c. Counting one group at a time needs no table of groups × values, which thousands of
    categories would make too large.
    """
    entropies = np.zeros(len(codes))
    counts = np.zeros(n_values, np.int64)
    for column in range(len(codes)):
        values = codes[column]
        total, start = 0.0, 0
        for end in ends:
            for case in order[start:end]:
                counts[values[case]] += 1
            total += bits[end - start]
            if n_values <= end - start:
                for value in range(n_values):
                    total -= bits[counts[value]]
                    counts[value] = 0
            else:
                for case in order[start:end]:
                    total -= bits[counts[values[case]]]
                    counts[values[case]] = 0
            start = end
        entropies[column] = total / len(order)
    return entropies
