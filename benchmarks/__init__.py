"""Benchmarks, each run from the top of the checkout as `python -m benchmarks.NAME`."""

import os

# Libraries read these as they load, which is why they are set here.
ONE_THREAD = dict.fromkeys(
    (
        "MKL_NUM_THREADS",
        "NUMBA_NUM_THREADS",
        "OMP_NUM_THREADS",
        "OPENBLAS_NUM_THREADS",
        "POLARS_MAX_THREADS",
        "VECLIB_MAXIMUM_THREADS",
    ),
    "1",
)
os.environ.update(ONE_THREAD)
