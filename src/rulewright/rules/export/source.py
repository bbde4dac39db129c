"""Pieces of Python source, for the plain function and for the polars expression."""

import builtins
import keyword
import math
import re
from collections.abc import Iterable
from datetime import date, datetime

from rulewright.rules.export.plan import codes_of
from rulewright.rules.rule import naive_utc
from rulewright.tables.table import Column

# Both exports define functions of these names, each for its own kind of input.
READER_OF_KIND = {
    "numeric": "_number",
    "categorical": "_category",
    "ordered": "_category",
    "boolean": "_boolean",
    "date": "_moment",
    "datetime": "_moment",
}


def literal(value: object) -> str:
    """Source that gives the value back. Users' text appears in no other way, even in comments."""
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(literal, value))}]"
    if isinstance(value, float) and math.isinf(value):
        return f"float('{value}')"
    if isinstance(value, datetime):
        return repr(datetime.combine(naive_utc(value), naive_utc(value).time()))
    if isinstance(value, str):
        return str.__repr__(value)
    assert isinstance(value, int | float | date)
    return repr(value)


def reading(column: Column, subject: str) -> str:
    """The call that reads `subject` the way `predict` reads the column."""
    arguments = [subject, "whole_days=True"] if column.kind == "date" else [subject]
    for role, known in codes_of(column)._asdict().items():
        if known:
            pairs = (f"{literal(code)}: {literal(category)}" for code, category in known.items())
            arguments.append(f"{role}={{{', '.join(pairs)}}}")
    return f"{READER_OF_KIND[column.kind]}({', '.join(arguments)})"


def is_free(name: str) -> bool:
    """Whether a name can be defined without hiding one that the source needs."""
    taken = keyword.iskeyword(name) or hasattr(builtins, name) or name in ("datetime", "math")
    return name.isidentifier() and not taken


def variables(names: Iterable[str], reserved: Iterable[str]) -> dict[str, str]:
    """A variable for each column, as like its name as Python allows."""
    taken, chosen = set(reserved), {}
    for name in names:
        stem = re.sub(r"[^A-Za-z0-9]+", "_", name).strip("_")[:40] or "column"
        variable = stem = f"column_{stem}" if stem[0].isdigit() else stem
        suffix = 1
        while variable in taken or not is_free(variable):
            suffix += 1
            variable = f"{stem}_{suffix}"
        taken.add(variable)
        chosen[name] = variable
    return chosen
