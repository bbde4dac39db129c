"""Starting, watching and killing a worker process.

`multiprocessing` would run the user's script again, and cannot start from a Dask worker.
"""

import os
import pickle
import signal
import socket
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

import cloudpickle
import psutil

from rulewright.contest.running.child import Answer, Compiling, Outcome, Status
from rulewright.contest.running.usage import CPU_TICK, Usage, descendants, usage_of
from rulewright.runtime.budget import wall_seconds

_ONE_THREAD = dict.fromkeys(
    (
        "BLIS_NUM_THREADS",
        "LOKY_MAX_CPU_COUNT",
        "MKL_NUM_THREADS",
        "NUMBA_NUM_THREADS",
        "NUMEXPR_NUM_THREADS",
        "OMP_NUM_THREADS",
        "OPENBLAS_NUM_THREADS",
        "POLARS_MAX_THREADS",
        "VECLIB_MAXIMUM_THREADS",
    ),
    "1",
)
_WORKER = (
    "import pickle, sys; sys.path[:], channel = pickle.load(sys.stdin.buffer); "
    "from rulewright.contest.running.child import serve; serve(channel)"
)
# The guard's input closes however its parent dies. The worker itself may be too stuck to notice.
_GUARD = "import os, sys; os.read(0, 1); getattr(os, 'killpg', os.kill)(int(sys.argv[1]), 9)"

_POLL = 0.01
_SCAN = 0.25  # Seconds between looks for new children and for signs of life.
_GRACE, _GRACE_SHARE = 0.025, 0.02  # Time for the worker's own alarm to act before it is killed.
_IDLE_SHARE = 0.05
_COMPILE_SECONDS = 600.0  # For one kernel.
_NOT_COMPILING = Compiling(False, {"cpu": 0.0, "wall": 0.0})
_NEW_PROCESS_GROUP = 0x200  # Windows's flag, which keeps Ctrl-C for the parent to handle.


def start_python(*arguments: str, **options: Any) -> "subprocess.Popen[bytes]":
    """Start this Python as a direct child, in a process group of its own."""
    program, environment = sys.executable, os.environ | _ONE_THREAD
    if sys.platform == "win32":
        options["creationflags"] = _NEW_PROCESS_GROUP
        # A virtual environment's python.exe starts the real one as its child. A socket that was
        # shared with the first is of no use to the second. multiprocessing bypasses it like this.
        if (base := getattr(sys, "_base_executable", program)) != program:
            program, environment["__PYVENV_LAUNCHER__"] = base, program
    return subprocess.Popen(
        [program, *arguments],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        env=environment,
        start_new_session=True,
        **options,
    )


class WorkerProcess:
    """The process itself, and a guard process that kills it if this one dies."""

    def __init__(self) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            ours.setblocking(True)
            theirs.setblocking(True)
            inherited = () if sys.platform == "win32" else (theirs.fileno(),)
            self._process = start_python("-P", "-c", _WORKER, pass_fds=inherited)
            self._guard = start_python(
                "-I", "-S", "-c", _GUARD, str(self._process.pid), stderr=subprocess.DEVNULL
            )
            if sys.platform == "win32":
                channel = theirs.share(self._process.pid)
            else:
                channel = theirs.fileno()
            assert self._process.stdin is not None
            with self._process.stdin as stdin:
                pickle.dump((sys.path, channel), stdin)
        self.connection: Any = Connection(ours.detach())
        self.handle = psutil.Process(self._process.pid)

    def kill(self) -> None:
        """Kill the worker and all that it started. Any thread may call this."""
        if self._process.returncode is not None:
            return  # Its number may be another process's by now.
        tree = [self.handle, *descendants(self.handle)]
        if sys.platform != "win32":
            with suppress(OSError):
                os.killpg(self._process.pid, signal.SIGKILL)
        for process in tree:
            with suppress(psutil.Error):
                process.kill()

    def end(self) -> int:
        """Kill and clear away. Return the exit code, which is minus the signal that ended it."""
        self.kill()
        self._guard.kill()
        self._guard.communicate()
        self.connection.close()
        return self._process.wait()

    def has_ended(self) -> bool:
        try:
            return bool(self.handle.status() == psutil.STATUS_ZOMBIE)
        except psutil.Error:
            return True


class WorkerLimits(NamedTuple):
    clock: str
    memory: int  # Bytes in use by the worker and its children.
    max_idle: float  # Seconds of sleep allowed under the CPU clock, which cannot charge them.


class WorkerShutDown(Exception):
    """The worker was closed from outside, so what it was doing is nobody's failure."""


class Worker:
    """Calls methods of `actor()` in another process, which starts again when it is lost."""

    def __init__(self, actor: Callable[[], object], limits: WorkerLimits) -> None:
        self._actor = actor
        self._limits = limits
        self._process: WorkerProcess | None = None
        self._shut_down = False
        self._has_stray_work = False
        # The two clocks when the call began, moved on by its compilation.
        self._cpu_seconds = self._began = 0.0
        self._compiling = _NOT_COMPILING
        self._process_tree: list[Any] = []
        self._polled = self._scanned = self._scanned_cpu = 0.0
        self.idle = 0.0  # Seconds slept in timed calls since the caller last set this to zero.
        self.process_notes: dict[object, object] = {}  # The caller's; cleared with the process.
        self.lasting_notes: set[object] = set()  # The caller's; kept when the process is lost.

    def call(self, method: str, *arguments: object, seconds: float | None = None) -> Outcome:
        """Call a method, for at most `seconds`. Whatever goes wrong there is an outcome here."""
        request = (method, cloudpickle.dumps(arguments), seconds, self._limits.clock)
        process = self._process or self._start()
        self._began = wall_seconds()
        try:
            if self._shut_down:
                raise WorkerShutDown
            process.connection.send(request)
            while not (fault := self._watch(process, seconds)):
                if isinstance(message := process.connection.recv(), Answer):
                    outcome, self._cpu_seconds, self._has_stray_work = message
                    return outcome
                self._note(message)
        except (EOFError, OSError):
            fault = "crashed"
        return self._lose(fault)

    def stop_stray_work(self) -> None:
        """Make sure that nothing which earlier work left running counts against the next."""
        if self._has_stray_work:
            self.stop()

    def stop(self) -> int | None:
        process, self._process = self._process, None
        self.process_notes.clear()
        self._has_stray_work = False
        return process.end() if process else None

    def shutdown(self) -> None:
        """From another thread: make the current call and all later ones raise `WorkerShutDown`."""
        self._shut_down = True
        if process := self._process:
            process.kill()

    def _start(self) -> WorkerProcess:
        self._process = process = WorkerProcess()
        process.connection.send_bytes(cloudpickle.dumps(self._actor))
        self._process_tree = [process.handle]
        self._cpu_seconds = self._scanned_cpu = self.idle = 0.0
        self._scanned, self._compiling = wall_seconds(), _NOT_COMPILING
        return process

    def _note(self, compiling: Compiling) -> None:
        self._cpu_seconds += compiling.seconds["cpu"] - self._compiling.seconds["cpu"]
        self._began += compiling.seconds["wall"] - self._compiling.seconds["wall"]
        self._compiling = compiling

    def _watch(self, process: WorkerProcess, seconds: float | None) -> Status | None:
        """Wait for a message, or say why there will be none."""
        if seconds is not None and self._compiling.now:
            seconds += _COMPILE_SECONDS
        while not process.connection.poll(_POLL):
            fault = self._fault(process, seconds)
            # News of compilation may have come since, and the worker judges its own time too.
            if fault and not (fault == "overran" and process.connection.poll()):
                return fault
        # A stream of quick calls needs watching too.
        if wall_seconds() - self._polled > _SCAN:
            return self._fault(process, None)
        return None

    def _fault(self, process: WorkerProcess, seconds: float | None) -> Status | None:
        self._polled = now = wall_seconds()
        usage = usage_of(self._process_tree)
        if usage.memory > self._limits.memory:
            return "out of memory"
        if now - self._scanned > _SCAN:
            # A child of the worker may hold the connection open after the worker has died.
            if process.has_ended():
                return "crashed"
            self._scan(process, usage, now, timed=seconds is not None)
        if seconds is None:
            return None
        on_cpu = self._limits.clock == "cpu"
        spent = usage.cpu_seconds - self._cpu_seconds if on_cpu else now - self._began
        if spent > seconds + CPU_TICK + max(_GRACE, _GRACE_SHARE * seconds):
            return "overran"
        return "stalled" if on_cpu and self.idle > self._limits.max_idle else None

    def _scan(self, process: WorkerProcess, usage: Usage, now: float, timed: bool) -> None:
        # A process that waits for a core on a busy machine is not idle, and nor is one that
        # waited for us: hence the cap on what one look can add.
        elapsed = now - self._scanned
        busy = usage.running or usage.cpu_seconds - self._scanned_cpu > _IDLE_SHARE * elapsed
        if timed and not busy:
            self.idle += min(elapsed, 2 * _SCAN)
        self._scanned, self._scanned_cpu = now, usage.cpu_seconds
        self._process_tree = [process.handle, *descendants(process.handle)]

    def _lose(self, status: Status) -> Outcome:
        cpu = max(0.0, usage_of(self._process_tree).cpu_seconds - self._cpu_seconds)
        wall = wall_seconds() - self._began
        code = self.stop()
        if self._shut_down:
            raise WorkerShutDown
        message = _describe_exit(code or 0) if status == "crashed" else ""
        return Outcome(status, None, message, cpu, wall)


def _describe_exit(code: int) -> str:
    if code < 0:
        return f"signal {-code}, {signal.strsignal(-code)}"
    return f"exit code {code}"
