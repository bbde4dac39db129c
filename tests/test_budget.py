import datetime
import math
import subprocess
import sys

import pytest

from rulewright import RulewrightError
from rulewright.runtime.budget import CLOCKS, Budget, cpu_seconds, format_duration, parse_duration


@pytest.mark.parametrize(
    ("given", "seconds"),
    [
        ("10s", 10),
        ("500ms", 0.5),
        (" 2 m ", 120),
        ("1.5H", 5400),
        ("3", 3),
        (0.25, 0.25),
        (datetime.timedelta(minutes=1), 60),
    ],
)
def test_durations_are_read(given, seconds):
    assert parse_duration(given) == seconds


@pytest.mark.parametrize("given", ["", "soon", "-1s", "0", "5 weeks", 0, math.inf, math.nan, True])
def test_what_is_no_duration_is_refused(given):
    with pytest.raises(RulewrightError, match="like 500ms"):
        parse_duration(given)


def test_durations_are_written_in_a_fitting_unit():
    written = [format_duration(s) for s in (0.0012, 0.25, 0.9999, 12.34, 300, 7200)]
    assert written == ["1.2 ms", "250 ms", "1.00 s", "12.3 s", "5.0 min", "2.0 h"]


def test_a_budget_of_time_admits_only_what_fits(monkeypatch):
    now = [100.0]
    monkeypatch.setitem(CLOCKS, "cpu", lambda: now[0])
    budget = Budget("2s")
    now[0] += 1.5
    assert (budget.spent, budget.left) == (1.5, 0.5)
    assert budget.fits(0.4) and not budget.fits(0.6)
    now[0] += 1
    assert budget.left == 0 and not budget.fits()


def test_a_budget_of_trials_ignores_time():
    budget = Budget(trials=2)
    budget.count()
    assert budget.fits(1e9)
    budget.count()
    assert not budget.fits()


@pytest.mark.skipif(sys.platform == "win32", reason="Windows keeps no account of ended children")
def test_the_cpu_clock_counts_children():
    before = cpu_seconds()
    spin = "import time\nwhile time.process_time() < 0.2: pass"
    subprocess.run([sys.executable, "-c", spin], check=True)
    assert cpu_seconds() - before > 0.15
