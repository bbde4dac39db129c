"""What runs inside a worker process."""

import os
import pickle
import signal
import socket
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from multiprocessing.connection import Connection
from types import FrameType
from typing import Any, Literal, NamedTuple

from rulewright.contest.running.usage import between_ticks, children_cpu_seconds, own_descendants
from rulewright.runtime.budget import COMPILATION, charged_seconds, cpu_seconds, imposing_clock

Status = Literal["finished", "overran", "raised", "out of memory", "stalled", "crashed"]

_LONGEST_MESSAGE = 300
_ALARM_STEP = 0.02


class Outcome(NamedTuple):
    status: Status
    value: Any = None
    message: str = ""
    cpu_seconds: float = 0.0
    wall_seconds: float = 0.0

    def seconds(self, clock: str) -> float:
        return self.cpu_seconds if clock == "cpu" else self.wall_seconds


class Answer(NamedTuple):
    outcome: Outcome
    total_cpu_seconds: float  # Of the process and its children, since it started.
    has_stray_work: bool


class Compiling(NamedTuple):
    """Sent when compilation begins and ends, so that the worker is not killed for that time."""

    now: bool
    seconds: dict[str, float]  # Since the process started, by clock.


class TimeIsUp(BaseException):
    """Not an Exception, nor a KeyboardInterrupt, because learners catch those and carry on."""


def attempt(work: Callable[[], Any], seconds: float | None, clock: str) -> Outcome:
    """Work that ends after its time has overrun, even if nothing could interrupt it."""
    # Looking for children may take milliseconds, so it is done outside the timed stretch.
    cpu, wall = children_cpu_seconds() + charged_seconds("cpu"), charged_seconds("wall")
    try:
        with imposing_clock(clock), _alarm(seconds, partial(charged_seconds, clock)):
            outcome = Outcome("finished", work())
    except TimeIsUp:
        outcome = Outcome("overran")
    except MemoryError:
        outcome = Outcome("out of memory")
    except BaseException as error:
        message = " ".join(f"{type(error).__name__}: {error}".split())
        outcome = Outcome("raised", message=message[:_LONGEST_MESSAGE])
    wall = charged_seconds("wall") - wall
    cpu = between_ticks(charged_seconds("cpu") + children_cpu_seconds() - cpu, wall)
    if seconds is not None and (cpu if clock == "cpu" else wall) > seconds:
        outcome = Outcome("overran")
    return outcome._replace(cpu_seconds=cpu, wall_seconds=wall)


def has_stray_work() -> bool:
    """Whether threads or children are left over, whose time the next work would be charged."""
    return threading.active_count() > 1 or bool(own_descendants())


@contextmanager
def _alarm(seconds: float | None, now: Callable[[], float]) -> Iterator[None]:
    """Interrupt Python code, which spares the worker from being killed and warmed up again."""
    if seconds is None or not hasattr(signal, "setitimer"):
        yield
        return
    deadline, armed = now() + seconds, True

    def check(_: int = 0, frame: FrameType | None = None) -> None:
        if not armed:
            return
        left = _ALARM_STEP if COMPILATION.depth else deadline - now()
        if left <= 0:
            if not _inside_numba(frame):
                raise TimeIsUp
            left = 0.0
        # A timer of processor time would make Linux's processor clock as coarse as its ticks.
        signal.setitimer(signal.ITIMER_REAL, min(left + 1e-4, _ALARM_STEP))

    signal.signal(signal.SIGALRM, check)
    signal.siginterrupt(signal.SIGALRM, False)
    try:
        check()
        yield
    finally:
        armed = False
        signal.setitimer(signal.ITIMER_REAL, 0)


def _inside_numba(frame: FrameType | None) -> bool:
    """A contestant may use numba, which crashes if the code that converts a result raises."""
    while frame is not None:
        if str(frame.f_globals.get("__name__")).startswith("numba."):
            return True
        frame = frame.f_back
    return False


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
        actor = pickle.loads(connection.recv_bytes())()
        while True:
            method, arguments, seconds, clock = connection.recv()
            COMPILATION.on_change = lambda now: connection.send(Compiling(now, COMPILATION.seconds))
            outcome = attempt(partial(_call, actor, method, arguments), seconds, clock)
            COMPILATION.on_change = None
            total = children_cpu_seconds() + cpu_seconds()
            connection.send(Answer(outcome, total, has_stray_work()))
    except (EOFError, ConnectionError):
        os._exit(0)  # A learner's leftover thread would hold up an ordinary exit.


def _call(actor: object, method: str, arguments: bytes) -> Any:
    return getattr(actor, method)(*pickle.loads(arguments))
