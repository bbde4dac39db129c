"""Plots, terminal tables and HTML pages."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rulewright.views.pn_paths import plot_path

__all__ = [
    "plot_path",
]

# Names are imported on first use, because every command loads this package and few draw.
_HOMES = {
    "plot_path": "pn_paths",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
