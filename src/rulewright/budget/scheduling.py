"""Sharing jobs among warm workers on this machine."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from queue import LifoQueue
from typing import Any, NamedTuple

from rulewright.budget.workers import Worker


class Job(NamedTuple):
    """`work(worker, data)` is to be run. Keep jobs that share their data together."""

    work: Callable[[Worker, Any], Any]
    data: Any


def run_locally(
    jobs: Sequence[Job], hire: Callable[[], Worker], n_workers: int
) -> Iterator[tuple[int, Any]]:
    """Yield each job's index and result as it ends. Closing the iterator ends every process."""
    workers = [hire() for _ in range(n_workers)]
    free: LifoQueue[Worker] = LifoQueue()
    for worker in workers:
        free.put(worker)

    def run(job: Job) -> Any:
        worker = free.get()
        try:
            return job.work(worker, job.data)
        finally:
            free.put(worker)

    # The threads only wait for their processes.
    threads = ThreadPoolExecutor(n_workers)
    try:
        futures = {threads.submit(run, job): index for index, job in enumerate(jobs)}
        for future in as_completed(futures):
            yield futures[future], future.result()
    finally:
        for worker in workers:
            worker.dismiss()
        threads.shutdown(cancel_futures=True)
        for worker in workers:
            worker.stop()
