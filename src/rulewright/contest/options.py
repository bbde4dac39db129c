"""A contest's options, their defaults, and the checks that need no data."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from numbers import Integral, Real
from typing import Any, get_origin, get_type_hints

from rulewright.budget.clock import CLOCKS, parse_duration
from rulewright.budget.usage import parse_memory
from rulewright.errors import RulewrightError, check_choice
from rulewright.tables.options import ReadOptions


@dataclass(frozen=True)
class Options:
    """`compare` describes them."""

    target: str | None = None
    budget: Any = None
    max_runs: int | None = None
    clock: str = "cpu"
    folds: Any = 5
    repeats: int = 1
    groups: Any = None
    time_order: Any = None
    measure: Any = None
    cost: Any = None
    equivalence: float = 0.01
    controls: bool = False
    timeout: Any = 600.0
    memory: Any = None
    workers: int | None = None
    scheduler: Any = None
    ledger: Any = None
    replay: bool = False
    random_state: int = 0
    reading: Any = None
    progress: bool = True


NAMES = tuple(field.name for field in fields(Options))
_READING_TYPES = {
    name: Mapping if get_origin(hint) is Mapping else hint
    for name, hint in get_type_hints(ReadOptions).items()
}


def checked_options(given: dict[str, Any]) -> Options:
    """Fill in the defaults, and turn durations into seconds and memory into bytes."""
    options = Options(**given)
    check_choice("clock", options.clock, CLOCKS)
    for name, least in (("max_runs", 1), ("repeats", 1), ("workers", 1), ("random_state", 0)):
        if (value := getattr(options, name)) is not None:
            options = replace(options, **{name: whole_number(name, value, least)})  # type: ignore[arg-type]
    if not isinstance(options.equivalence, Real) or not 0 <= float(options.equivalence) < math.inf:
        raise RulewrightError(
            f"The equivalence is {options.equivalence!r}. Give the largest difference that does "
            "not matter to you, such as 0.01 for one point of error."
        )
    for name in ("controls", "replay", "progress"):
        if not isinstance(value := getattr(options, name), bool):
            raise RulewrightError(f"{name} is {value!r}. Give true or false.")
    if options.replay and options.ledger is None:
        raise RulewrightError("A replay needs the ledger of the contest to replay. Name it.")
    if options.scheduler is not None and options.workers is not None:
        raise RulewrightError(
            "A cluster has its own workers. Give a scheduler or workers, not both."
        )
    return replace(
        options,
        budget=None if options.budget is None else parse_duration(options.budget),
        timeout=parse_duration(options.timeout),
        memory=None if options.memory is None else parse_memory(options.memory),
        time_order=None if options.time_order is False else options.time_order,
        reading=_read_options({} if options.reading is None else options.reading),
    )


def _read_options(given: Any) -> ReadOptions:
    if not isinstance(given, Mapping):
        raise RulewrightError(f"reading is {given!r}. Give a dict of read_table's arguments.")
    lists = {field.name: field.default == () for field in fields(ReadOptions)}
    for name, value in given.items():
        check_choice("way of reading", name, lists)
        if not lists[name] and not isinstance(value, _READING_TYPES[name]):
            raise RulewrightError(
                f"The way of reading {name} cannot be {value!r}. Give it as read_table takes it."
            )
    several = {
        name: list(map(str, value if isinstance(value, list | tuple | set) else [value]))
        for name, value in given.items()
        if lists[name]
    }
    return ReadOptions(**{**given, **several})


def whole_number(name: str, value: object, least: int) -> int:
    if (
        isinstance(value, bool)
        or not isinstance(value, Integral)
        or not least <= int(value) < 2**31
    ):
        raise RulewrightError(f"{name} is {value!r}. Give a whole number, {least} or more.")
    return int(value)
