import signal
import time

import pytest

from rulewright.contest.running.child import attempt

WORK = """
def work():
    end = time.process_time() + 0.03
    while time.process_time() < end:
        pass
    reached.append("the end")
"""


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="this platform has no alarm")
@pytest.mark.parametrize(("module", "expected"), [("mine", []), ("numba.core", ["the end"])])
def test_the_alarm_spares_code_that_numba_calls(module, expected):
    scope = {"__name__": module, "time": time, "reached": []}
    exec(WORK, scope)
    handler = signal.getsignal(signal.SIGALRM)
    try:
        assert attempt(scope["work"], 0.001, "cpu").status == "overran"
    finally:
        signal.signal(signal.SIGALRM, handler)
    assert scope["reached"] == expected
