"""The whole picture that `heuristics plot` draws, put together from layers."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from matplotlib.axes import Axes

from rulewright.space.grids import Parent
from rulewright.space.paths import Path
from rulewright.views.pn.isometrics import plot_isometrics, plot_nested
from rulewright.views.pn.paths import plot_path, plot_refinement
from rulewright.views.pn.stopping import plot_criterion
from rulewright.views.style import new_figure

if TYPE_CHECKING:
    from rulewright.learning.growing.trace import Step


def plot_figure(
    heuristics: Sequence[str],
    sizes: tuple[float, float],
    paths: Mapping[str, Path],
    steps: "Sequence[Step] | None",
    *,
    roc: bool,
    nested: bool,
    levels: int,
    stop: Sequence[str] = (),
    parent: Parent | None = None,
    length: int = 1,
) -> Axes:
    """The space is that of the first path or of the steps, and else has these P and N.

    Steps were grown by the first heuristic, and bring its isometrics with them.
    """
    ax = new_figure(7, 5.6).add_subplot()
    first = next(iter(paths.values()), None)
    P, N = (first.P, first.N) if first else (steps[0].p, steps[0].n) if steps else sizes
    if first and nested:
        plot_nested(first, *heuristics, ax=ax, roc=roc)
    else:
        for heuristic in heuristics[1:] if steps else heuristics:
            plot_isometrics(
                heuristic, P=P, N=N, ax=ax, roc=roc, levels=levels, parent=parent, length=length
            )
    for label, path in paths.items():
        plot_path(path, ax=ax, roc=roc, label=label, names=path is first)
    if steps:
        plot_refinement(steps, ax=ax, roc=roc, heuristic=heuristics[0])
    for spec in stop:
        plot_criterion(spec, P=P, N=N, ax=ax, roc=roc, parent=parent, length=length)
    return ax
