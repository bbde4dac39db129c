"""Files and frames in; typed columns out."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rulewright.tables.reading import read_table

__all__ = ["read_table"]


def __getattr__(name: str) -> Any:
    # Learning from a pandas frame or an array should not have to load polars.
    if name == "read_table":
        from rulewright.tables.reading import read_table

        return read_table
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
