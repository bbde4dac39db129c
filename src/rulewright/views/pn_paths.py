"""Layers for paths through PN space: a model's, from rule to rule, and one rule's refinements."""

from matplotlib.axes import Axes

from rulewright.space.paths import Path
from rulewright.views.placing import keep_clear, label_point
from rulewright.views.pn_axes import canvas
from rulewright.views.style import GREY, literal

_MOST_MARKED = 60
_DASHES = ("solid", "dashed", "dashdot", "dotted")


def plot_path(
    path: Path,
    *,
    ax: Axes | None = None,
    roc: bool | None = None,
    label: str | None = None,
    color: str | None = None,
    hull: bool = False,
    names: bool = True,
) -> Axes:
    """Draw a model's path, from `rw.space.model_path`, with a ring where the model stands.

    Paths on training and test rows differ in P and N, so they compare best with `roc=True`.
    `hull` shades the convex hull, and `names` writes each rule's number at the point it reaches.
    """
    space = canvas(ax, path.P, path.N, roc)
    color = color or space.next_color()
    x, y = space.at(path.n, path.p)
    earlier = sum(line.get_gid() == "path" for line in space.ax.lines)
    space.ax.plot(x[[0, -1]], y[[0, -1]], color=GREY, lw=0.7, ls=":")
    if hull:
        corners = list(path.hull)
        space.ax.fill(x[corners], y[corners], color=color, alpha=0.12, lw=0)
    space.ax.plot(
        x,
        y,
        color=color,
        ls=_DASHES[earlier % len(_DASHES)],
        marker="o" if len(x) <= _MOST_MARKED else "",
        ms=4,
        label=f"{literal(label or path.positive)} (area {path.area:.3f})",
        gid="path",
    )
    space.ax.plot(x[path.cut], y[path.cut], "o", ms=10, mfc="none", mec=color, mew=1.3)
    points = list(zip(x.tolist(), y.tolist(), strict=True))
    keep_clear(space.ax, points if len(x) <= _MOST_MARKED else [points[path.cut]])
    if names and len(x) <= _MOST_MARKED:
        for name, before, point in zip(path.steps, points, points[1:], strict=False):
            if point != before:
                label_point(space.ax, literal(name), point, color)
    return space.finish()
