"""HTML pages, from the templates beside this file. Every value is escaped unless marked safe."""

import base64
import io
from functools import cache
from typing import TYPE_CHECKING

from jinja2 import Environment, PackageLoader, StrictUndefined

from rulewright.version import __version__
from rulewright.views.terminal import printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def render(template: str, /, **values: object) -> str:
    """Fill in a template. A page extends base.html, and so needs no other file and no network."""
    return _environment().get_template(template).render(**values)


def image_source(figure: "Figure") -> str:
    """A figure as the `src` of an <img>, in which nothing can run and no ids can clash."""
    from matplotlib import rc_context

    drawing = io.BytesIO()
    # Without the salt and the date, the same figure would give different bytes each time.
    # Text is left to the browser, whose fonts cover more scripts than Matplotlib's.
    with rc_context({"svg.hashsalt": "rulewright", "svg.fonttype": "none"}):
        figure.savefig(drawing, format="svg", bbox_inches="tight", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(drawing.getvalue()).decode()


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("rulewright.views"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.globals["version"] = __version__
    # A browser would drop a control character, or let it turn the text around it backwards.
    environment.filters["printable"] = lambda value: printable(str(value))
    return environment
