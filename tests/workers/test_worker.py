import psutil
import pytest

from rulewright import RulewrightError
from rulewright.contest.running.pools import Job, run_locally
from rulewright.contest.running.usage import parse_memory
from rulewright.contest.running.worker import Worker, WorkerLimits
from tests.workers.actors import Actor
from tests.workers.processes import child_processes, eventually, is_gone


def spawn(clock="cpu"):
    return Worker(Actor, WorkerLimits(clock, memory=150 * 2**20, max_idle=0.3))


@pytest.fixture
def worker():
    before, worker = child_processes(), spawn()
    worker.call("pid")
    yield worker
    worker.stop()
    assert child_processes() <= before


def test_a_worker_stays_warm_through_errors_and_overruns(worker):
    pid = worker.call("pid").value
    assert worker.call("fail")[:3] == ("raised", None, "SystemExit: enough")
    assert worker.call("burn", 30, seconds=0.05).status == "overran"
    assert worker.call("pid").value == pid
    assert worker.call("variable", "OMP_NUM_THREADS").value == "1"


@pytest.mark.parametrize(
    ("call", "seconds", "status", "message"),
    [
        (["burn_stubbornly"], 0.05, "overran", ""),
        (["burn_in_child", 30], 0.1, "overran", ""),
        (["sleep", 60], 30, "stalled", ""),
        (["allocate"], None, "out of memory", ""),
        (["exit"], 30, "crashed", "exit code 3"),
    ],
)
def test_a_worker_that_is_lost_is_replaced(worker, call, seconds, status, message):
    old = psutil.Process(worker.call("pid").value)
    assert worker.call(*call, seconds=seconds)[:3] == (status, None, message)
    assert is_gone(old)
    assert worker.call("pid").status == "finished"


def test_threads_and_children_are_charged_and_sleep_is_not(worker):
    assert worker.call("burn_in_thread", 0.05).cpu_seconds >= 0.05
    assert worker.call("burn_in_child", 0.1).cpu_seconds >= 0.07
    nap = worker.call("sleep", 0.2)
    assert nap.cpu_seconds < 0.1 < 0.2 <= nap.wall_seconds


def test_the_wall_clock_charges_sleep():
    worker = spawn("wall")
    try:
        worker.call("pid")
        assert worker.call("sleep", 60, seconds=0.05).status == "overran"
    finally:
        worker.stop()


def test_compilation_is_not_charged_and_what_follows_it_is(worker):
    outcome = worker.call("compile_then", 0.2, "burn", 0.01, seconds=0.05)
    assert outcome.status == "finished"
    assert 0.01 <= outcome.cpu_seconds < 0.05
    outcome = worker.call("compile_then", 0.3, "burn_stubbornly", seconds=0.05)
    assert outcome.status == "overran"
    assert 0.05 < outcome.cpu_seconds < 0.3


def test_a_budget_in_a_worker_reads_the_clock_that_is_charged(worker):
    assert worker.call("spent_by_a_nap", "wall").value < 0.05
    assert Actor().spent_by_a_nap("wall") >= 0.1


def test_a_child_that_was_left_behind_ends_before_the_next_contestant(worker):
    child = psutil.Process(worker.call("leave_child").value)
    worker.stop_stray_work()
    assert eventually(lambda: is_gone(child))


def test_jobs_share_workers_and_an_error_ends_them_all():
    before = child_processes()
    jobs = [Job(lambda worker, _: worker.call("pid").value, None)] * 6
    pids = dict(run_locally(jobs, spawn, 2))
    assert sorted(pids) == list(range(6))
    assert len(set(pids.values())) <= 2
    jobs = [Job(lambda worker, _: worker.call("sleep", 60), None), Job(lambda *_: 1 / 0, None)]
    with pytest.raises(ZeroDivisionError):
        list(run_locally(jobs, spawn, 2))
    assert child_processes() <= before


def test_sizes_of_memory():
    assert [parse_memory(size) for size in ("2GB", "500 mb", 2**30)] == [2**31, 500 * 2**20, 2**30]
    for size in ("lots", "1MB", -1):
        with pytest.raises(RulewrightError, match="like 500MB"):
            parse_memory(size)
