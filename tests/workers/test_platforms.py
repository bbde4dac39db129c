"""What Windows and macOS do differently, imitated here. None of it has been run on them."""

import io
import math
import pickle
import sys
import time
from types import SimpleNamespace
from unittest.mock import MagicMock

import psutil
import pytest

from rulewright.contest.running import child, usage, worker
from rulewright.runtime.budget import CLOCKS
from tests.workers.actors import Actor

BASE, VENV = r"C:\Python\python.exe", r"C:\venv\Scripts\python.exe"


@pytest.mark.parametrize("executable", [BASE, VENV])
def test_on_windows_the_socket_is_shared_with_the_real_interpreter(monkeypatch, executable):
    started, stdin = [], io.BytesIO()
    stdin.close = lambda: None

    def popen(command, **options):
        started.append(options)
        # The launcher of a virtual environment has another number than the Python that it starts.
        return SimpleNamespace(pid=1 if command[0] == VENV else 2, stdin=stdin)

    theirs = MagicMock(share=lambda pid: f"for process {pid}")
    windows = SimpleNamespace(
        platform="win32", executable=executable, _base_executable=BASE, path=sys.path
    )
    for name, imitation in {
        "sys": windows,
        "subprocess": MagicMock(Popen=popen),
        "socket": MagicMock(socketpair=lambda: (MagicMock(), theirs)),
        "Connection": MagicMock(),
        "psutil": MagicMock(),
    }.items():
        monkeypatch.setattr(worker, name, imitation)
    worker.WorkerProcess()
    assert pickle.loads(stdin.getvalue())[1] == "for process 2"
    assert started[0]["env"].get("__PYVENV_LAUNCHER__") == (VENV if executable == VENV else None)
    assert started[0]["pass_fds"] == ()


def test_a_step_shorter_than_a_tick_of_the_clock_is_not_free(monkeypatch):
    tick = 1 / 64
    monkeypatch.setattr(usage, "CPU_TICK", tick)
    monkeypatch.setitem(CLOCKS, "cpu", lambda: math.floor(time.process_time() / tick) * tick)
    steps = [child.attempt(lambda: Actor().burn(0.002), None, "cpu") for _ in range(4)]
    assert all(0.002 <= step.cpu_seconds <= step.wall_seconds + tick for step in steps)
    assert usage.between_ticks(tick, wall=0.002) == 0.002
    assert usage.between_ticks(0.0, wall=5.0) == tick


def test_a_sleeper_is_found_where_every_process_is_called_running(monkeypatch):
    monkeypatch.setattr(psutil.Process, "status", lambda _: psutil.STATUS_RUNNING)
    monkeypatch.setattr(usage, "sys", SimpleNamespace(platform="darwin"))
    sleeper = worker.Worker(Actor, worker.WorkerLimits("cpu", memory=2**30, max_idle=0.3))
    try:
        assert sleeper.call("sleep", 10, seconds=30).status == "stalled"
    finally:
        sleeper.stop()
