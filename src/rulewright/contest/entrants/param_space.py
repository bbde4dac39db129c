"""From a parameter space to a seeded order of settings, defaults first."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from rulewright.runtime.errors import RulewrightError, suggest

Parameters = dict[str, Any]

_LARGEST_GRID = 100_000  # A larger one is drawn from instead of shuffled.


class Range(NamedTuple):
    """Numbers from `low` to `high`, whole if both ends are. It draws like SciPy's distributions."""

    low: float
    high: float
    log: bool = False

    @property
    def is_whole(self) -> bool:
        return isinstance(self.low, Integral) and isinstance(self.high, Integral)

    def rvs(self, random_state: np.random.Generator) -> float:
        whole = self.is_whole
        ends = np.array([self.low, self.high + whole], float)
        drawn = random_state.uniform(*(np.log(ends) if self.log else ends))
        drawn = math.exp(drawn) if self.log else drawn
        # Three digits keep a setting readable.
        return min(max(math.floor(drawn) if whole else float(f"{drawn:.3g}"), self.low), self.high)


def checked_space(space: Any, estimator: Any) -> list[Parameters]:
    """A list of grids, in which each parameter has a list of values or something with `rvs`."""
    grids = [space] if isinstance(space, Mapping) else space or []
    if not isinstance(grids, Sequence) or not all(isinstance(grid, Mapping) for grid in grids):
        raise RulewrightError(
            f"Cannot read the space {space!r}. Give a dict from parameter names to lists of values "
            "or distributions, or a list of such dicts."
        )
    known = estimator.get_params()
    for grid in grids:
        for name in grid:
            # Which parameters a part has depends on what the same grid makes of that part.
            if name not in known and str(name).rpartition("__")[0] not in grid:
                raise RulewrightError(
                    f"{type(estimator).__name__} has no parameter {name!r}."
                    f"{suggest(str(name), known)} It has: {', '.join(known)}."
                )
    return [{name: _choices(name, grid[name]) for name in grid} for grid in grids if grid]


def _choices(name: str, given: Any) -> Any:
    if hasattr(given, "rvs"):
        return given
    if isinstance(given, Mapping) and given.keys() & {"low", "high"}:
        low, high, log = given.get("low"), given.get("high"), bool(given.get("log"))
        numbers = (
            isinstance(low, Real) and isinstance(high, Real) and given.keys() <= {*Range._fields}
        )
        if not numbers or not (0 if log else -math.inf) < given["low"] <= given["high"] < math.inf:
            raise RulewrightError(
                f"Cannot draw {name} from {dict(given)}. Give low and high, in that order, and "
                "above 0 if log is true."
            )
        return Range(given["low"], given["high"], log)
    values = given.tolist() if isinstance(given, np.ndarray) else given
    if not isinstance(values, list | tuple | range):
        return [given]
    if not values:
        raise RulewrightError(f"The space has no values for {name}. Give some, or leave it out.")
    return list(values)


def settings_in(
    space: Sequence[Parameters], defaults: Parameters, seed: int
) -> Iterator[Parameters]:
    """The defaults; then single settings as listed; then the other grids in turn, shuffled."""
    yield {}
    rng = np.random.default_rng(seed)
    single = [grid for grid in space if _size(grid) == 1]
    others = [_shuffled(grid, rng) for grid in space if _size(grid) > 1]
    listed = (setting for grid in single for setting in _shuffled(grid, rng))
    for setting in itertools.chain(listed, round_robin(others)):
        if not all(_same(value, defaults.get(name, ...)) for name, value in setting.items()):
            yield setting


def round_robin(orders: Sequence[Iterator[Any]]) -> Iterator[Any]:
    for items in itertools.zip_longest(*orders):
        yield from (item for item in items if item is not None)


def _same(value: Any, default: Any) -> bool:
    plain = value is None or isinstance(value, str | int | float)
    return plain and type(value) is type(default) and value == default


def space_size(space: Sequence[Parameters]) -> float:
    """The number of settings, which is infinite where any is drawn from a distribution."""
    return sum(map(_size, space))


def _size(grid: Parameters) -> float:
    return math.prod(len(_listed(choices)) or math.inf for choices in grid.values())


def _listed(choices: Any) -> Sequence[Any]:
    return choices if isinstance(choices, list) else ()


def _shuffled(grid: Parameters, rng: np.random.Generator) -> Iterator[Parameters]:
    if _size(grid) <= _LARGEST_GRID:
        shape = [len(choices) for choices in grid.values()]
        for index in rng.permutation(math.prod(shape)):
            places = np.unravel_index(index, shape)
            yield {name: grid[name][place] for name, place in zip(grid, places, strict=True)}
        return
    # Draws that keep repeating show that a range of whole numbers is used up.
    seen: set[str] = set()
    repeats = 0
    while repeats < 200:
        setting = {name: _draw(choices, rng) for name, choices in grid.items()}
        repeats = repeats + 1 if repr(setting) in seen else 0
        if not repeats:
            seen.add(repr(setting))
            yield setting


def _draw(choices: Any, rng: np.random.Generator) -> Any:
    if isinstance(choices, list):
        return choices[rng.integers(len(choices))]
    drawn = choices.rvs(random_state=rng)
    return drawn.item() if isinstance(drawn, np.generic) else drawn
