"""Searches that move one attribute at a time."""

from collections.abc import Callable

from rulewright.selection.scoring import Scorer, Subset

Moves = Callable[[Subset, int], list[Subset]]


def additions(subset: Subset, n_columns: int) -> list[Subset]:
    absent = sorted(set(range(n_columns)).difference(subset))
    return [tuple(sorted((*subset, column))) for column in absent]


def deletions(subset: Subset, n_columns: int) -> list[Subset]:
    return [subset[:index] + subset[index + 1 :] for index in range(len(subset))]


def changes(subset: Subset, n_columns: int) -> list[Subset]:
    return additions(subset, n_columns) + deletions(subset, n_columns)


def climb(scorer: Scorer, subset: Subset, moves: Moves) -> Subset:
    """Take the best move while it lowers the error, or keeps it with fewer attributes."""
    while (best := scorer.ranked([subset, *moves(subset, scorer.n_columns)])[0]) != subset:
        subset = best
    return subset


def resize(scorer: Scorer, subset: Subset, size: int) -> Subset:
    """Take the best addition or deletion, better or not, until there are `size` attributes."""
    moves = additions if len(subset) < size else deletions
    while len(subset) != size:
        subset = scorer.ranked(moves(subset, scorer.n_columns))[0]
    return subset


def beam_search(
    scorer: Scorer, start: Subset, moves: Moves, width: int, size: int | None
) -> Subset:
    """Follow the best `width` subsets until a round brings no improvement, or to `size`."""
    beam = scorer.ranked([start])
    while len(beam[0]) != size:
        reached = {new: None for subset in beam for new in moves(subset, scorer.n_columns)}
        following = scorer.ranked(list(reached))[:width]
        if not following or (size is None and scorer.merit(following[0]) > scorer.merit(beam[0])):
            break
        beam = following
    return beam[0]
