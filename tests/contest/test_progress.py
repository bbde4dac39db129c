import io
import sys

import pytest

from rulewright.contest.running.progress import ContestProgress


class Terminal(io.StringIO):
    def isatty(self):
        return True


def shown_on(stream, monkeypatch, shown=True):
    monkeypatch.setenv("TERM", "xterm")
    for name in ("TTY_COMPATIBLE", "TTY_INTERACTIVE", "FORCE_COLOR"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(sys, "stderr", stream)
    with ContestProgress([1.0, 1.0], n_contestants=2, n_workers=1, shown=shown) as progress:
        progress.budget_known(0, 1.0)
        progress.note("[red]name[/red]")
        progress.spent(0, 1.0)
        progress.done(0)
        progress.done(1)
    assert sys.stderr is stream
    return stream.getvalue()


def test_a_terminal_gets_a_bar_and_notes_stay_text(monkeypatch):
    shown = shown_on(Terminal(), monkeypatch)
    for part in ("Estimated time: about 7.00 s", "[red]name[/red]", "━" * 24, "2 of 2 folds done"):
        assert part in shown
    assert "folds done." not in shown


def test_a_log_gets_plain_lines(monkeypatch):
    shown = shown_on(io.StringIO(), monkeypatch)
    assert shown.endswith(" left.\n2 of 2 folds done.\n")
    assert "\x1b" not in shown


@pytest.mark.parametrize("stream", [Terminal, io.StringIO])
def test_quiet_shows_nothing(stream, monkeypatch):
    assert shown_on(stream(), monkeypatch, shown=False) == ""
