"""Signals. Python hears one only in its main thread, and never in compiled code."""

import os
import select
import signal
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import copy_context
from queue import Empty, SimpleQueue
from typing import NoReturn, TypeVar

from rulewright.runtime.errors import gathering_notices, notify
from rulewright.runtime.files import remove_all_temporary

Result = TypeVar("Result")

_SHOW_CURSOR = b"\x1b[?25h\n"  # A progress bar hides it.
_catching = threading.Event()


def run_interruptibly(work: Callable[[], Result]) -> Result:
    """Do the work in a thread of its own, so that the main one is free to hear signals."""
    if threading.current_thread() is not threading.main_thread():
        return work()
    # Unlike a Future, it has no lock that a handler's exception could leave in the wrong state.
    done: SimpleQueue[list[Result] | BaseException] = SimpleQueue()

    def run() -> None:
        try:
            done.put([work()])
        except BaseException as error:
            done.put(error)

    with gathering_notices() as notices:
        thread = threading.Thread(target=copy_context().run, args=[run], daemon=True)
    thread.start()
    outcome = None
    while outcome is None:
        with suppress(Empty):
            outcome = done.get(timeout=0.1)  # On Windows, only a timed wait is interrupted.
        while notices:  # Given from here, they point at the caller's line.
            notify(notices.pop(0))
    thread.join()
    if isinstance(outcome, BaseException):
        raise outcome
    return outcome[0]


@contextmanager
def catching_ctrl_c() -> Iterator[None]:
    """Mark work that has a use for `KeyboardInterrupt`, such as to return its best model."""
    _catching.set()
    try:
        yield
    finally:
        _catching.clear()


def exit_on_signals() -> None:
    """From now on, Ctrl-C and SIGTERM remove the temporary files and end the process at once.

    Unwinding would wait for a kernel, a reader or the compiler, and then for every thread.
    """
    caught = threading.Event()

    def handle(number: int, _: object) -> None:
        if number == signal.SIGINT and _catching.is_set() and not caught.is_set():
            caught.set()
            raise KeyboardInterrupt
        _exit(number)

    def watch(signals: socket.socket, _kept_open: socket.socket) -> None:
        """Acts where the main thread is too busy to. A second Ctrl-C always ends the process."""
        first = True
        while True:
            number = signals.recv(1)[0]
            if number not in numbers:
                continue
            if number != signal.SIGINT or not first:
                _exit(number)
            first = False
            while _catching.is_set() and not caught.is_set() and not _has_more(signals):
                time.sleep(0.02)
            if not caught.is_set():
                _exit(number)

    if threading.current_thread() is not threading.main_thread():
        return
    # A job in the background, or under nohup, was told to ignore some.
    named = (getattr(signal, name, None) for name in ("SIGINT", "SIGTERM", "SIGHUP"))
    numbers = [number for number in named if number and signal.getsignal(number) != signal.SIG_IGN]
    reader, writer = socket.socketpair()
    writer.setblocking(False)
    signal.set_wakeup_fd(writer.fileno())
    for number in numbers:
        signal.signal(number, handle)
    threading.Thread(target=watch, args=[reader, writer], daemon=True).start()


def unwind_on_sigterm() -> None:
    """For a process that has workers to end, which `finally` blocks see to."""

    def handle(number: int, _: object) -> None:
        raise SystemExit(128 + number)

    signal.signal(signal.SIGTERM, handle)


def _has_more(signals: socket.socket) -> bool:
    return bool(select.select([signals], [], [], 0)[0])


def _exit(number: int) -> NoReturn:
    remove_all_temporary()
    if os.isatty(2):
        with suppress(OSError):
            os.write(2, _SHOW_CURSOR)
    os._exit(128 + number)
