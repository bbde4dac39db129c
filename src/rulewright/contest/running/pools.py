"""Jobs on local workers, or on Dask's."""

import pickle
import threading
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from contextlib import suppress
from functools import partial
from queue import LifoQueue
from typing import Any, NamedTuple

import cloudpickle

from rulewright.contest.running.worker import Worker
from rulewright.runtime.cluster import explaining_failures, sealed, wake_worker
from rulewright.runtime.errors import RulewrightError

_ROUNDS = 4  # Of sending the data again, if every copy of it was lost.
_KEEP_ALIVE_SECONDS = 30  # An idle worker waits so long for a client that may have been killed.

# On a Dask worker: our workers, by the name of the run that they serve.
_spawned: dict[str, list[Worker]] = {}
_idle: dict[Worker, threading.Timer] = {}
_lock = threading.Lock()


class Job(NamedTuple):
    """`work(worker, data)` is to be run. Keep jobs that share their data together."""

    work: Callable[[Worker, Any], Any]
    data: Any


def run_locally(
    jobs: Sequence[Job], spawn: Callable[[], Worker], n_workers: int
) -> Iterator[tuple[int, Any]]:
    """Yield each job's index and result as it ends. Closing the iterator ends every process."""
    workers = [spawn() for _ in range(n_workers)]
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
            worker.shutdown()
        threads.shutdown(cancel_futures=True)
        for worker in workers:
            worker.stop()


def run_on_cluster(
    jobs: Sequence[Job], spawn: Callable[[], Worker], client: Any
) -> Iterator[tuple[int, Any]]:
    """Yield each job's index and result once, however often Dask had to run it."""
    from distributed import KilledWorker, as_completed

    name = uuid.uuid4().hex
    waiting = dict(enumerate(jobs))
    futures: dict[Any, int] = {}
    try:
        for _ in range(_ROUNDS):
            awake = wake_worker(client)  # The data needs somewhere to go.
            futures = _submit(client, waiting, spawn, name)
            awake.release()
            for future in as_completed(futures, loop=client.loop):  # type: ignore[no-untyped-call]
                with explaining_failures(), suppress(CancelledError, KilledWorker):
                    result = future.result()
                    del waiting[futures[future]]
                    yield futures[future], result
            if not waiting:
                return
        raise RulewrightError(
            "The cluster keeps losing its workers. See their logs, and run the same command "
            "again: with a ledger it resumes."
        )
    finally:
        with suppress(Exception):  # The cluster may be gone, and the first error says more.
            client.cancel(list(futures))
            client.run(_shutdown, name, on_error="ignore")


def _submit(
    client: Any, jobs: dict[int, Job], spawn: Callable[[], Worker], name: str
) -> dict[Any, int]:
    sent: dict[int, Any] = {}
    futures = {}
    for index, job in jobs.items():
        if id(job.data) not in sent:
            # As bytes, because a job hangs if its worker cannot unpickle what it fetches.
            data = cloudpickle.dumps(job.data)
            [sent[id(job.data)]] = client.scatter([data], broadcast=True, hash=False)
        run = sealed(partial(_run, job.work, spawn, name))
        future = client.submit(run, sent[id(job.data)], pure=False, priority=-index)
        futures[future] = index
    return futures


def _run(
    work: Callable[[Worker, Any], Any], spawn: Callable[[], Worker], name: str, data: bytes
) -> Any:
    with _lock:
        workers = _spawned.setdefault(name, [])
        if worker := next((worker for worker in workers if worker in _idle), None):
            _idle.pop(worker).cancel()
        else:
            workers.append(worker := spawn())
    try:
        return work(worker, pickle.loads(data))
    finally:
        _release(worker, name)


def _release(worker: Worker, name: str) -> None:
    def expire() -> None:
        with _lock:
            if _idle.get(worker) is timer:
                del _idle[worker]
                _spawned[name].remove(worker)
                worker.stop()

    with _lock:
        if name not in _spawned:
            worker.stop()
            return
        _idle[worker] = timer = threading.Timer(_KEEP_ALIVE_SECONDS, expire)
        timer.daemon = True
        timer.start()


def _shutdown(name: str) -> None:
    with _lock:
        for worker in _spawned.pop(name, []):
            worker.shutdown()
            if timer := _idle.pop(worker, None):
                timer.cancel()
                worker.stop()
