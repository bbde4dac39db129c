"""Plots, terminal tables and HTML pages."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rulewright.views.contest.page import contest_report
    from rulewright.views.contest.plots import plot_error_curves, plot_ranks
    from rulewright.views.contest.terminal import contest_text
    from rulewright.views.model.front import plot_front
    from rulewright.views.model.report import model_report
    from rulewright.views.pn.explorer import heuristics_explorer
    from rulewright.views.pn.isometrics import plot_isometrics, plot_nested
    from rulewright.views.pn.paths import plot_path, plot_refinement
    from rulewright.views.pn.stopping import plot_criterion
    from rulewright.views.selection import plot_selection

__all__ = [
    "contest_report",
    "contest_text",
    "heuristics_explorer",
    "model_report",
    "plot_criterion",
    "plot_error_curves",
    "plot_front",
    "plot_isometrics",
    "plot_nested",
    "plot_path",
    "plot_ranks",
    "plot_refinement",
    "plot_selection",
]

# Names are imported on first use, because every command loads this package and few draw.
_HOMES = {
    "contest_report": "contest.page",
    "contest_text": "contest.terminal",
    "heuristics_explorer": "pn.explorer",
    "model_report": "model.report",
    "plot_error_curves": "contest.plots",
    "plot_front": "model.front",
    "plot_ranks": "contest.plots",
    "plot_isometrics": "pn.isometrics",
    "plot_nested": "pn.isometrics",
    "plot_path": "pn.paths",
    "plot_refinement": "pn.paths",
    "plot_criterion": "pn.stopping",
    "plot_selection": "selection",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
