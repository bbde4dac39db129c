"""Greedy, beam, racing and genetic search among subsets of attributes."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform
from scipy.special import stdtr, stdtrit

from rulewright.scoring.splits import Split
from rulewright.selection.information import Entropies
from rulewright.selection.subset_scorer import Losses, SplitScorer, Subset, SubsetScorer
from rulewright.tables.table import Table

Moves = Callable[[Subset, int], list[Subset]]
Genomes = NDArray[np.int64]  # A row for each individual. Gene g names a member of group g, from 1.

_LEAST_ROWS = 20  # No test is made on fewer,
_LEAST_FOLDS = 3  # or on fewer folds, where a scorer judges each fold as a whole.
_NEGLIGIBLE = 0.001  # Errors that differ by less count as the same.
_TRIALS_A_TEST = 16  # Fixed, so that the number of threads changes nothing.
_PROFILES_A_BLOCK = 64


def additions(subset: Subset, n_columns: int) -> list[Subset]:
    absent = sorted(set(range(n_columns)).difference(subset))
    return [tuple(sorted((*subset, column))) for column in absent]


def deletions(subset: Subset, n_columns: int) -> list[Subset]:
    """The least promising attribute goes first."""
    return [subset[:index] + subset[index + 1 :] for index in reversed(range(len(subset)))]


def changes(subset: Subset, n_columns: int) -> list[Subset]:
    return additions(subset, n_columns) + deletions(subset, n_columns)


def climb(scorer: SubsetScorer, subset: Subset, moves: Moves) -> Subset:
    """Take the best move while it lowers the error, or keeps it with fewer attributes."""
    while (best := scorer.ranked([subset, *moves(subset, scorer.n_columns)])[0]) != subset:
        subset = best
    return subset


def resize(scorer: SubsetScorer, subset: Subset, size: int) -> Subset:
    """Take the best addition or deletion, better or not, until there are `size` attributes."""
    moves = additions if len(subset) < size else deletions
    while len(subset) != size:
        subset = scorer.ranked(moves(subset, scorer.n_columns))[0]
    return subset


def beam_search(
    scorer: SubsetScorer, start: Subset, moves: Moves, width: int, size: int | None
) -> Subset:
    """Follow the best `width` subsets until a round brings no improvement, or to `size`."""
    beam = scorer.ranked([start])
    while len(beam[0]) != size:
        reached = {new: None for subset in beam for new in moves(subset, scorer.n_columns)}
        following = scorer.ranked(list(reached))[:width]
        if not following or (
            size is None and scorer.sort_key(following[0]) > scorer.sort_key(beam[0])
        ):
            break
        beam = following
    return beam[0]


def racing_search(
    scorer: SubsetScorer, subset: Subset, moves: Moves, alpha: float, size: int | None
) -> Subset:
    """Climb as greedy search does, but let a race choose each move."""
    known: dict[Subset, list[Losses]] = {}
    _finish(scorer, subset, known)
    while len(subset) != size:
        incumbent = [subset] if size is None else []
        winner = _race(scorer, incumbent + moves(subset, scorer.n_columns), known, alpha)
        if incumbent and scorer.sort_key(winner) >= scorer.sort_key(subset):
            break
        subset, known = winner, {winner: known[winner]}
    return subset


def _race(
    scorer: SubsetScorer, candidates: list[Subset], known: dict[Subset, list[Losses]], alpha: float
) -> Subset:
    """Score the candidates fold by fold, dropping the beaten. `known` gathers their losses."""
    least = _LEAST_ROWS if scorer.measure.scorer is None else _LEAST_FOLDS
    # Other measures come in any unit.
    negligible = _NEGLIGIBLE * (1 if scorer.measure.name == "error" else abs(scorer.baseline))
    for fold, split in enumerate(scorer.splits):
        waiting = [subset for subset in candidates if len(known.setdefault(subset, [])) == fold]
        fits = scorer.losses([(subset, split) for subset in waiting])
        for subset, losses in zip(waiting, fits, strict=True):
            known[subset].append(losses)
            if fold + 1 == len(scorer.splits):
                scorer.record(subset, known[subset])
        so_far = np.array([np.concatenate(known[subset][: fold + 1]) for subset in candidates])
        if so_far.shape[1] >= least and fold + 1 < len(scorer.splits):
            ahead = survivors(so_far, alpha, negligible, scorer.clock.check)
            candidates = [candidates[index] for index in ahead]
    return min(candidates, key=scorer.sort_key)


def _finish(scorer: SubsetScorer, subset: Subset, known: dict[Subset, list[Losses]]) -> None:
    known[subset] = list(scorer.losses([(subset, split) for split in scorer.splits]))
    scorer.record(subset, known[subset])


def survivors(
    losses: Losses,
    alpha: float,
    negligible: float = _NEGLIGIBLE,
    check_time: Callable[[], None] = lambda: None,
) -> list[int]:
    """The candidates, one to a row, that may yet turn out better than those ahead of them.

    One is dropped when a paired t-test shows that it is worse, or better by a negligible margin.
    Equal errors alone do not show that: after one fold they are common, and mostly chance.
    """
    n = losses.shape[1]
    critical = -stdtrit(n - 1, alpha / 2) if alpha else np.inf
    numbers = losses.astype(np.int8) if losses.dtype == bool else losses
    kept: list[int] = []
    for candidate in np.argsort(losses.sum(axis=1), kind="stable"):
        check_time()
        differences = numbers[candidate] - numbers[kept]
        mean = differences.mean(axis=1)
        variance = (np.square(differences).mean(axis=1) - mean**2) / (n - 1)
        if not (mean + negligible > critical * np.sqrt(np.maximum(variance, 1e-300))).any():
            kept.append(int(candidate))
    return sorted(kept)


def _p_values(
    difference: NDArray[np.float64], variance: NDArray[np.float64], freedom: int
) -> NDArray[np.float64]:
    """Two-sided, for a difference of means and its variance, which may be zero."""
    t = np.abs(difference) / np.sqrt(np.maximum(variance, 1e-300))
    return np.asarray(2 * stdtr(freedom, -t))


class SchemataSettings(NamedTuple):
    alpha: float
    patience: int
    by_row: bool  # Whether a trial holds out one row, or else one of the scorer's splits.


def schemata_search(
    scorer: SubsetScorer, settings: SchemataSettings, rng: np.random.Generator
) -> Subset:
    """Race "in" against "out" for all undecided attributes at once, and fix one at a time."""
    included: Subset = ()
    undecided = list(range(scorer.n_columns))
    while undecided and (decision := _decide(scorer, included, undecided, settings, rng)):
        column, helps = decision
        undecided.remove(column)
        if helps:
            included = tuple(sorted((*included, column)))
            scorer.errors([included])  # So that there is a best subset if time runs out.
    return included


def _decide(
    scorer: SubsetScorer,
    included: Subset,
    undecided: list[int],
    settings: SchemataSettings,
    rng: np.random.Generator,
) -> tuple[int, bool] | None:
    """The first attribute whose presence makes a significant difference, and whether it helps."""
    alpha, patience, by_row = settings
    # Each has a row for out and one for in.
    trials, sums, squares = np.zeros((3, 2, len(undecided)))
    columns = np.array(undecided)
    for made in range(_TRIALS_A_TEST, patience + _TRIALS_A_TEST, _TRIALS_A_TEST):
        scorer.clock.check()
        present = rng.random((_TRIALS_A_TEST, len(undecided))) < 0.5
        subsets = [tuple(sorted((*included, *columns[mask].tolist()))) for mask in present]
        drawn = rng.integers(scorer.n_rows if by_row else len(scorer.splits), size=_TRIALS_A_TEST)
        splits = [_without(scorer, at) if by_row else scorer.splits[at] for at in drawn]
        fits = scorer.losses(list(zip(subsets, splits, strict=True)))
        losses = np.array([part.mean() for part in fits])
        sides = np.array([~present, present])
        trials += sides.sum(axis=1)
        sums += losses @ sides
        squares += losses**2 @ sides
        ready = np.flatnonzero(trials.min(axis=0) > _LEAST_ROWS)
        errors = sums[:, ready] / trials[:, ready]
        pooled = (squares[:, ready] - sums[:, ready] * errors).sum(axis=0) / (made - 2)
        gains = np.where(
            np.isclose(errors[0], errors[1], rtol=1e-12, atol=0), 0.0, errors[0] - errors[1]
        )
        p = _p_values(gains, pooled * (1 / trials[:, ready]).sum(axis=0), made - 2)
        if len(ready) and p.min() < alpha:
            return undecided[ready[p.argmin()]], bool(gains[p.argmin()] > 0)
    return None


def _without(scorer: SubsetScorer, row: int) -> SplitScorer:
    return SplitScorer(scorer, Split(np.delete(np.arange(scorer.n_rows), row), np.array([row])))


class GeneticSettings(NamedTuple):
    population_size: int
    n_generations: int
    crossover: float
    mutation: float


def genetic_search(
    scorer: SubsetScorer,
    groups: Sequence[Subset],
    settings: GeneticSettings,
    rng: np.random.Generator,
) -> Subset:
    """Evolve subsets that hold at most one attribute of each group.

    Up to half of the first generation are the best attributes of the first 1, 2, 4, … groups.
    Among many attributes, chance would never leave out enough of them.
    """
    choices = np.array([len(group) + 1 for group in groups])
    genomes = rng.integers(choices, size=(settings.population_size, len(groups)))
    lengths = 2 ** np.arange(min(len(genomes) // 2, (len(groups) - 1).bit_length()))
    genomes[: len(lengths)] = np.arange(len(groups)) < lengths[:, None]
    seen: list[Subset] = []
    for generation in range(settings.n_generations + 1):
        scorer.clock.check()  # Subsets that are all known would need no fit.
        subsets = [_subset(genome, groups) for genome in genomes]
        fitness = 1 - np.array(scorer.errors(subsets))
        seen += subsets
        best = min(subsets, key=scorer.sort_key)
        if generation < settings.n_generations:
            children = _breed(genomes, fitness, choices, settings, rng)
            genomes = np.vstack([genomes[subsets.index(best)], children])
    return scorer.best_of(seen)


def _subset(genome: Genomes, groups: Sequence[Subset]) -> Subset:
    pairs = zip(genome, groups, strict=True)
    return tuple(sorted(group[gene - 1] for gene, group in pairs if gene))


def _breed(
    genomes: Genomes,
    fitness: NDArray[np.float64],
    choices: Genomes,
    settings: GeneticSettings,
    rng: np.random.Generator,
) -> Genomes:
    """All but one of the next generation, by roulette, one-point crossover and mutation."""
    n_children, n_genes = len(genomes) - 1, genomes.shape[1]
    mothers, fathers = genomes[rng.choice(len(genomes), (2, n_children), p=_chances(fitness))]
    cuts = rng.integers(1, max(2, n_genes), n_children)
    cuts[rng.random(n_children) >= settings.crossover] = n_genes
    children = np.where(np.arange(n_genes) < cuts[:, None], mothers, fathers)
    shifts = rng.integers(1, choices, children.shape)
    mutated: Genomes = children + shifts * (rng.random(children.shape) < settings.mutation)
    return mutated % choices


def _chances(fitness: NDArray[np.float64]) -> NDArray[np.float64]:
    """Scale fitness linearly, so that the best breeds about twice as often as the average."""
    lead = fitness.max() - fitness.mean()
    scaled = np.maximum(1 + (fitness - fitness.mean()) / (lead if lead > 1e-12 else 1.0), 0.0)
    return scaled / scaled.sum()  # type: ignore[no-any-return]


def factors(
    table: Table, n_bins: int, distance: float, check_time: Callable[[], None]
) -> list[Subset]:
    """Group the attributes whose associations with all the attributes look alike."""
    if len(table.columns) == 1:
        return [(0,)]
    profiles = Entropies(table, n_bins).symmetric_uncertainty(check_time)
    # A flat profile has no correlation. Two of them are copies, and one is like no other.
    flat = np.ptp(profiles, axis=1) == 0
    centred = profiles - profiles.mean(axis=1, keepdims=True)
    centred /= np.where(flat, np.inf, np.linalg.norm(centred, axis=1))[:, None]
    distances = np.empty_like(profiles)
    for start in range(0, len(profiles), _PROFILES_A_BLOCK):
        check_time()
        block = slice(start, start + _PROFILES_A_BLOCK)
        distances[block] = np.maximum(np.round(1 - centred[block] @ centred.T, 12), 0.0)
    for index in np.flatnonzero(flat):
        check_time()
        distances[index] = distances[:, index] = np.abs(profiles - profiles[index]).max(axis=1)
    check_time()
    tree = linkage(squareform(distances, checks=False), "average")
    clusters = fcluster(tree, distance, "distance")
    return sorted(tuple(np.flatnonzero(clusters == c).tolist()) for c in np.unique(clusters))
