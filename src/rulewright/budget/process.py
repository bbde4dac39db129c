"""Starting and ending a worker's process, so that it never outlives the one that started it.

`multiprocessing` would run the user's script again, and cannot start from a Dask worker.
"""

import os
import pickle
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

import psutil

from rulewright.budget.usage import descendants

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
    "from rulewright.budget.serving import serve; serve(channel)"
)
# The guard's input closes however its parent dies. The worker itself may be too stuck to notice.
_GUARD = "import os, sys; os.read(0, 1); getattr(os, 'killpg', os.kill)(int(sys.argv[1]), 9)"


class WorkerProcess:
    def __init__(self) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            ours.setblocking(True)
            theirs.setblocking(True)
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", _WORKER],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                env=os.environ | _ONE_THREAD,
                pass_fds=() if sys.platform == "win32" else (theirs.fileno(),),
                start_new_session=True,
            )
            self._guard = subprocess.Popen(
                [sys.executable, "-I", "-S", "-c", _GUARD, str(self._process.pid)],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
            if sys.platform == "win32":
                channel = theirs.share(self._process.pid)
            else:
                channel = theirs.fileno()
            assert self._process.stdin is not None
            with self._process.stdin as greeting:
                pickle.dump((sys.path, channel), greeting)
        self.connection: Any = Connection(ours.detach())
        self.handle = psutil.Process(self._process.pid)

    def kill(self) -> None:
        """Kill the worker and all that it started. Any thread may call this."""
        if self._process.returncode is not None:
            return  # Its number may be another process's by now.
        family = [self.handle, *descendants(self.handle)]
        if sys.platform != "win32":
            with suppress(OSError):
                os.killpg(self._process.pid, signal.SIGKILL)
        for process in family:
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
