"""One way to time a fit, for us and for the peers. It needs only the standard library."""

import statistics
import time


def timed(work, *, enough=0.25, most=7):
    """Return the result of `work()` and its median wall time, repeating it only if it is quick."""
    times = []
    while len(times) < most and sum(times) < enough:
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return result, statistics.median(times)
