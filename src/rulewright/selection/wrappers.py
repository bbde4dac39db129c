"""The wrappers: each is a few settings and one search over the shared scorer.

They are dataclasses, so that each inherits the settings of `Wrapper` without spelling them again.
"""

from dataclasses import dataclass
from typing import Any

from rulewright.errors import check_choice
from rulewright.learners.checks import number, whole_number
from rulewright.selection import climbing, genetic, racing
from rulewright.selection.climbing import Moves
from rulewright.selection.scoring import Scorer, Subset
from rulewright.selection.wrapper import Search, Wrapper


def _start(direction: str, scorer: Scorer) -> tuple[Subset, Moves]:
    check_choice("direction", direction, ("forward", "backward"))
    if direction == "forward":
        return (), climbing.additions
    return tuple(range(scorer.n_columns)), climbing.deletions


def _greedy(direction: str, search: Search) -> Subset:
    start, moves = _start(direction, search.scorer)
    if search.size is None:
        return climbing.climb(search.scorer, start, moves)
    return climbing.resize(search.scorer, start, search.size)


class ForwardSelection(Wrapper):
    """Starts empty, and adds the best attribute while the error falls. A reconstruction."""

    def _search(self, search: Search) -> Subset:
        return _greedy("forward", search)


class BackwardElimination(Wrapper):
    """Starts full, and drops an attribute while the error does not rise. A reconstruction."""

    def _search(self, search: Search) -> Subset:
        return _greedy("backward", search)


@dataclass(kw_only=True, repr=False, eq=False)
class BidirectionalSearch(Wrapper):
    """Takes the best addition or deletion while it helps. A reconstruction.

    It starts empty if `direction` is "forward", and full if "backward". With `cache`, a subset that
    is met again is not fitted again.
    """

    direction: str = "forward"
    cache: bool = True

    def _search(self, search: Search) -> Subset:
        start, _ = _start(self.direction, search.scorer)
        return climbing.climb(search.scorer, start, climbing.changes)


@dataclass(kw_only=True, repr=False, eq=False)
class BeamSearch(Wrapper):
    """Follows the best `width` subsets, until a round brings no improvement. A reconstruction."""

    width: int = 5
    direction: str = "forward"

    def _search(self, search: Search) -> Subset:
        start, moves = _start(self.direction, search.scorer)
        width = whole_number("width", self.width)
        return climbing.beam_search(search.scorer, start, moves, width, search.size)


@dataclass(kw_only=True, repr=False, eq=False)
class RacingSearch(Wrapper):
    """Greedy search that drops a candidate once a paired t-test at level `alpha` has it beaten."""

    cv: Any = 10
    alpha: float = 0.001
    direction: str = "forward"

    def _search(self, search: Search) -> Subset:
        start, moves = _start(self.direction, search.scorer)
        alpha = number("alpha", self.alpha, most=1)
        return racing.racing_search(search.scorer, start, moves, alpha, search.size)


@dataclass(kw_only=True, repr=False, eq=False)
class SchemataSearch(Wrapper):
    """Tries random subsets on one held-out row each, and fixes attributes in or out one by one.

    It stops after `patience` trials with no decision at level `alpha`, by default twice the rows,
    and leaves out the undecided. `cv` only scores the attributes fixed so far.
    """

    alpha: float = 0.01
    patience: int | None = None

    def _search(self, search: Search) -> Subset:
        patience = 2 * search.scorer.n_rows if self.patience is None else self.patience
        alpha = number("alpha", self.alpha, most=1)
        return racing.schemata_search(
            search.scorer, alpha, whole_number("patience", patience), search.rng
        )


@dataclass(kw_only=True, repr=False, eq=False)
class GeneticSearch(Wrapper):
    """Evolves subsets, with one bit for each attribute. A reconstruction."""

    population_size: int = 20
    n_generations: int = 20
    crossover: float = 0.6
    mutation: float = 0.033

    def _search(self, search: Search) -> Subset:
        return self._evolve(search, [(column,) for column in range(search.scorer.n_columns)])

    def _evolve(self, search: Search, groups: list[Subset]) -> Subset:
        breeding = genetic.Breeding(
            whole_number("population_size", self.population_size, 2),
            whole_number("n_generations", self.n_generations, 0),
            number("crossover", self.crossover, most=1),
            number("mutation", self.mutation, most=1),
        )
        return genetic.genetic_search(search.scorer, groups, breeding, search.rng)


@dataclass(kw_only=True, repr=False, eq=False)
class AdhocSearch(GeneticSearch):
    """An ADHOC-style hybrid, which is a reconstruction and far cheaper than the original.

    A filter groups the attributes whose associations look alike, within a correlation `distance`.
    A genetic search then picks at most one of each group. `factors_` lists the groups.
    """

    distance: float = 0.5
    n_bins: int = 5

    def _search(self, search: Search) -> Subset:
        n_bins, distance = (
            whole_number("n_bins", self.n_bins, 2),
            number("distance", self.distance, 0, 2),
        )
        groups = genetic.factors(search.candidates.table, n_bins, distance)
        indexes = search.candidates.indexes
        self.factors_ = [tuple(indexes[list(group)].tolist()) for group in groups]
        return self._evolve(search, groups)
