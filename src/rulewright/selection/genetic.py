"""Genetic search over subsets, and the grouping of attributes that the hybrid adds to it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import pdist

from rulewright.selection.information import Entropies
from rulewright.selection.scoring import Scorer, Subset
from rulewright.tables.table import Table

Genomes = NDArray[np.int64]  # A row for each individual. Gene g names a member of group g, from 1.


class Breeding(NamedTuple):
    population_size: int
    n_generations: int
    crossover: float
    mutation: float


def genetic_search(
    scorer: Scorer, groups: Sequence[Subset], breeding: Breeding, rng: np.random.Generator
) -> Subset:
    """Evolve subsets that hold at most one attribute of each group."""
    choices = np.array([len(group) + 1 for group in groups])
    genomes = rng.integers(choices, size=(breeding.population_size, len(groups)))
    for generation in range(breeding.n_generations + 1):
        subsets = [_subset(genome, groups) for genome in genomes]
        fitness = 1 - np.array(scorer.errors(subsets))
        best = min(subsets, key=scorer.merit)
        if generation < breeding.n_generations:
            children = _breed(genomes, fitness, choices, breeding, rng)
            genomes = np.vstack([genomes[subsets.index(best)], children])
    return best


def _subset(genome: Genomes, groups: Sequence[Subset]) -> Subset:
    pairs = zip(genome, groups, strict=True)
    return tuple(sorted(group[gene - 1] for gene, group in pairs if gene))


def _breed(
    genomes: Genomes,
    fitness: NDArray[np.float64],
    choices: Genomes,
    breeding: Breeding,
    rng: np.random.Generator,
) -> Genomes:
    """All but one of the next generation, by roulette, one-point crossover and mutation."""
    n_children, n_genes = len(genomes) - 1, genomes.shape[1]
    mothers, fathers = genomes[rng.choice(len(genomes), (2, n_children), p=_chances(fitness))]
    cuts = rng.integers(1, max(2, n_genes), n_children)
    cuts[rng.random(n_children) >= breeding.crossover] = n_genes
    children = np.where(np.arange(n_genes) < cuts[:, None], mothers, fathers)
    shifts = rng.integers(1, choices, children.shape)
    mutated: Genomes = children + shifts * (rng.random(children.shape) < breeding.mutation)
    return mutated % choices


def _chances(fitness: NDArray[np.float64]) -> NDArray[np.float64]:
    """Scale fitness linearly, so that the best breeds about twice as often as the average."""
    lead = fitness.max() - fitness.mean()
    scaled = np.maximum(1 + (fitness - fitness.mean()) / (lead if lead > 1e-12 else 1.0), 0.0)
    return scaled / scaled.sum()  # type: ignore[no-any-return]


def factors(table: Table, n_bins: int, distance: float) -> list[Subset]:
    """Group the attributes whose associations with all the attributes look alike."""
    if len(table.columns) == 1:
        return [(0,)]
    profiles = Entropies(table, n_bins).symmetric_uncertainty()
    # A flat profile has no correlation. Two of them are copies, and one is like no other.
    flat = np.ptp(profiles, axis=1) == 0
    distances = pdist(profiles, "correlation")
    if flat.any():
        distances = np.where(np.isfinite(distances), distances, pdist(profiles, "chebyshev"))
    tree = linkage(np.maximum(distances, 0.0), "average")
    clusters = fcluster(tree, distance, "distance")
    return sorted(tuple(np.flatnonzero(clusters == c).tolist()) for c in np.unique(clusters))
