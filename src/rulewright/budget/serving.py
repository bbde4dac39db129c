"""The program that a worker process runs: make one object, and call its methods on request."""

import os
import pickle
import socket
import sys
import warnings
from functools import partial
from multiprocessing.connection import Connection
from typing import Any

from rulewright.budget.attempts import attempt, is_littered
from rulewright.budget.usage import family_cpu_seconds


def serve(channel: int | bytes) -> None:
    """`channel` is an inherited socket, or on Windows a shared one."""
    if sys.platform == "win32":
        channel = socket.fromshare(channel).detach()
    else:
        assert isinstance(channel, int)
        os.set_inheritable(channel, False)
    connection: Any = Connection(channel)
    os.dup2(2, 1)  # What a learner prints must not get into the results.
    warnings.simplefilter("ignore")
    sys.unraisablehook = lambda _: None  # The alarm may ring inside a finaliser.
    try:
        resident = pickle.loads(connection.recv_bytes())()
        while True:
            method, arguments, seconds, clock = connection.recv()
            outcome = attempt(partial(_call, resident, method, arguments), seconds, clock)
            connection.send((outcome, family_cpu_seconds(), is_littered()))
    except (EOFError, ConnectionError):
        os._exit(0)  # A learner's leftover thread would hold up an ordinary exit.


def _call(resident: object, method: str, arguments: bytes) -> Any:
    return getattr(resident, method)(*pickle.loads(arguments))
