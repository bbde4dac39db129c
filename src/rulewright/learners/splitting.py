"""Splitting examples into those that grow a rule and those that prune it."""

from itertools import count

import numpy as np

from rulewright.errors import RulewrightError
from rulewright.learners.checks import number
from rulewright.learners.task import Examples, Task
from rulewright.search.refine import OPERATORS
from rulewright.search.rows import Floats, Ints, Rows, pack, weigh
from rulewright.search.splitting import hash_rows, hold_out

# A heavier row is cut into this many parts, so that a split's time does not grow with the weights.
_MOST_COPIES = 32


class Splitter:
    """Makes a new stratified split at each call.

    Rows are drawn in the order of their hashes, so that shuffling the table changes nothing, and
    a row of weight 3 fares as three equal rows do.
    """

    def __init__(self, task: Task, prune_share: float) -> None:
        self._share = number("prune_share", prune_share, 0, 1)
        if self._share in (0, 1):
            raise RulewrightError(
                f"prune_share is {prune_share!r}, but rules need rows both to grow and to be "
                "pruned on. Give a number above 0 and below 1."
            )
        labels = np.require(task.labels.codes, np.int32, "CW")
        hashes = hash_rows(task.bins.codes, np.flatnonzero(task.layout[:, OPERATORS]), labels)
        self._order = hashes.argsort(kind="stable").astype(np.uint32)
        self._copies = _copies(task.weights)
        self._seeds = count((task.seed % 2**31) << 31)

    def __call__(self, examples: Examples) -> tuple[Examples, Examples]:
        """Return the growing set and the pruning set."""
        _, positives, negatives, weights, _, _ = examples
        drawn, shares = hold_out(
            self._order, self._copies, positives, negatives, self._share, next(self._seeds)
        )
        if len(shares) == 0:
            return among(examples, ~drawn), among(examples, drawn)
        held = weights * shares
        return (
            among(examples._replace(weights=weights - held), pack(shares < 1)),
            among(examples._replace(weights=held), drawn),
        )


def among(examples: Examples, rows: Rows) -> Examples:
    """Those of the examples that are in `rows`."""
    head, positives, negatives, weights, _, _ = examples
    P, N = weigh(positives, rows, weights), weigh(negatives, rows, weights)
    return Examples(head, positives & rows, negatives & rows, weights, P, N)


def _copies(weights: Floats) -> Ints:
    """Whole weights count rows. Under other weights a row is one example, and is never divided."""
    counts = weights if (weights == weights.round()).all() else weights[:0]
    return np.minimum(counts, _MOST_COPIES).astype(np.int32)
