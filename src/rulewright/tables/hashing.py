"""The first step of hashing rows. Stored fingerprints depend on it, so it must not change."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray


def cell_bits(columns: Sequence[NDArray[Any]]) -> NDArray[np.uint64]:
    """As [column, row]. Equal values get equal bits, whatever their width: one zero, one NaN."""
    cells = np.array(columns, np.float64)
    cells += 0.0
    np.putmask(cells, np.isnan(cells), np.nan)
    bits = cells.view(np.uint64)
    bits ^= bits >> np.uint64(32)
    return bits
