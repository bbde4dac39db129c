"""Moore and Lee's races, which stop testing a choice once it is clearly beaten."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtr

from rulewright.selection.climbing import Moves
from rulewright.selection.scoring import Losses, Scorer, Subset

_LEAST_ROWS = 20  # No test is made on fewer.
_NEGLIGIBLE = 0.001  # Errors that differ by less count as the same.
_TRIALS_A_TEST = 16  # Fixed, so that the number of threads changes nothing.


def racing_search(
    scorer: Scorer, subset: Subset, moves: Moves, alpha: float, size: int | None
) -> Subset:
    """Climb as greedy search does, but let a race choose each move."""
    known: dict[Subset, list[Losses]] = {}
    _finish(scorer, subset, known)
    while len(subset) != size:
        incumbent = [subset] if size is None else []
        winner = _race(scorer, incumbent + moves(subset, scorer.n_columns), known, alpha)
        if incumbent and scorer.merit(winner) >= scorer.merit(subset):
            break
        subset, known = winner, {winner: known[winner]}
    return subset


def _race(
    scorer: Scorer, runners: list[Subset], known: dict[Subset, list[Losses]], alpha: float
) -> Subset:
    """Score the runners fold by fold, dropping the beaten. `known` gathers their losses."""
    for fold, split in enumerate(scorer.splits):
        waiting = [subset for subset in runners if len(known.setdefault(subset, [])) == fold]
        fits = scorer.losses([(subset, split) for subset in waiting])
        for subset, losses in zip(waiting, fits, strict=True):
            known[subset].append(losses)
            if fold + 1 == len(scorer.splits):
                scorer.record(subset, known[subset])
        so_far = np.array([np.concatenate(known[subset][: fold + 1]) for subset in runners])
        if so_far.shape[1] >= _LEAST_ROWS and fold + 1 < len(scorer.splits):
            runners = [runners[index] for index in survivors(so_far, alpha)]
    return min(runners, key=scorer.merit)


def _finish(scorer: Scorer, subset: Subset, known: dict[Subset, list[Losses]]) -> None:
    known[subset] = list(scorer.losses([(subset, split) for split in scorer.splits]))
    scorer.record(subset, known[subset])


def survivors(losses: Losses, alpha: float) -> list[int]:
    """The runners, one to a row, that may yet turn out better than those ahead of them.

    One is dropped when a paired t-test shows that it is worse, or better by a negligible margin.
    Equal errors alone do not show that: after one fold they are common, and mostly chance.
    """
    n = losses.shape[1]
    kept: list[int] = []
    for runner in np.argsort(losses.sum(axis=1), kind="stable"):
        differences = losses[runner].astype(np.int8) - losses[kept]
        mean = differences.mean(axis=1)
        variance = (np.abs(differences).mean(axis=1) - mean**2) * n / (n - 1)
        if not (_p_values(mean + _NEGLIGIBLE, variance / n, n - 1) < alpha).any():
            kept.append(int(runner))
    return sorted(kept)


def _p_values(
    difference: NDArray[np.float64], variance: NDArray[np.float64], freedom: int
) -> NDArray[np.float64]:
    """Two-sided, for a difference of means and its variance, which may be zero."""
    t = np.abs(difference) / np.sqrt(np.maximum(variance, 1e-300))
    return np.asarray(2 * stdtr(freedom, -t))


def schemata_search(
    scorer: Scorer, alpha: float, patience: int, rng: np.random.Generator
) -> Subset:
    """Race "in" against "out" for all undecided attributes at once, and fix one at a time."""
    included: Subset = ()
    undecided = list(range(scorer.n_columns))
    while undecided and (verdict := _decide(scorer, included, undecided, alpha, patience, rng)):
        column, helps = verdict
        undecided.remove(column)
        if helps:
            included = tuple(sorted((*included, column)))
            scorer.errors([included])  # So that there is a best subset if time runs out.
    return included


def _decide(
    scorer: Scorer,
    included: Subset,
    undecided: list[int],
    alpha: float,
    patience: int,
    rng: np.random.Generator,
) -> tuple[int, bool] | None:
    """The first attribute whose presence makes a significant difference, and whether it helps."""
    trials, wrong = np.zeros((2, 2, len(undecided)))  # Each has a row for out and one for in.
    rows, columns = np.arange(scorer.n_rows), np.array(undecided)
    for made in range(_TRIALS_A_TEST, patience + _TRIALS_A_TEST, _TRIALS_A_TEST):
        present = rng.random((_TRIALS_A_TEST, len(undecided))) < 0.5
        subsets = [tuple(sorted((*included, *columns[mask].tolist()))) for mask in present]
        held_out = rng.integers(scorer.n_rows, size=_TRIALS_A_TEST)
        splits = [scorer.split(np.delete(rows, row), rows[row : row + 1]) for row in held_out]
        losses = np.concatenate(list(scorer.losses(list(zip(subsets, splits, strict=True)))))
        sides = np.array([~present, present])
        trials += sides.sum(axis=1)
        wrong += sides[:, losses].sum(axis=1)
        ready = np.flatnonzero(trials.min(axis=0) > _LEAST_ROWS)
        errors = wrong[:, ready] / trials[:, ready]
        pooled = (wrong[:, ready] * (1 - errors)).sum(axis=0) / (made - 2)
        gains = errors[0] - errors[1]
        p = _p_values(gains, pooled * (1 / trials[:, ready]).sum(axis=0), made - 2)
        if len(ready) and p.min() < alpha:
            return undecided[ready[p.argmin()]], bool(gains[p.argmin()] > 0)
    return None
