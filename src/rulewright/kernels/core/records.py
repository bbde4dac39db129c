"""The arrays and named records that kernels share. A record of one algorithm stands beside it."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulewright.kernels.compiling.signatures import Array

Floats = Annotated[NDArray[np.float64], Array(np.float64)]
FloatMatrix = Annotated[NDArray[np.float64], Array(np.float64, 2)]
Ints = Annotated[NDArray[np.int32], Array(np.int32)]
Indexes = Annotated[NDArray[np.int64], Array(np.int64)]
Flags = Annotated[NDArray[np.bool_], Array(np.bool_)]

# A set of rows, one bit a row; several such sets; and rows listed by their numbers.
Bitset = Annotated[NDArray[np.uint64], Array(np.uint64)]
BitMatrix = Annotated[NDArray[np.uint64], Array(np.uint64, 2)]
RowList = Annotated[NDArray[np.uint32], Array(np.uint32)]

# The cells, as [column, row], padded to a multiple of 64 rows. Missing is code 0.
Codes = Annotated[NDArray[np.uint16], Array(np.uint16, 2, readonly=True)]
ColumnCodes = Annotated[NDArray[np.uint16], Array(np.uint16, readonly=True)]

ClassCodes = Annotated[NDArray[np.int32], Array(np.int32, readonly=True)]  # Each row's class.

# For each column: a bit for each operator that it allows, and its bins, which are `code >> shift`.
FEATURE = np.dtype([("operators", np.int32), ("n_bins", np.int32), ("shift", np.int32)], align=True)
FeatureInfo = Annotated[NDArray[np.void], Array(FEATURE)]

# A rule's conditions, as [condition, field]. See `body.py`.
Body = Annotated[NDArray[np.int32], Array(np.int32, 2)]
EMPTY_BODY: Body = np.empty((0, 3), np.int32)

# An empty array of weights means that every row weighs one, which lets us count 64 at a time.
UNIT_WEIGHTS: Floats = np.empty(0)
NO_LIMIT = 1 << 40
MANY_VALUES = 16
NOT_COUNTED: Indexes = np.zeros(1, np.int64)  # A counter that nobody reads.

# In an array of signals, a kernel adds the work that it has done at DONE, and heeds STOP.
DONE, STOP = range(2)


class BinnedData(NamedTuple):
    codes: Codes
    features: FeatureInfo


class Examples(NamedTuple):
    """The positives and negatives of a rule for the class `head`."""

    head: int
    positives: Bitset
    negatives: Bitset
    weights: Floats
    P: float  # The totals that heuristics see.
    N: float


class CompiledHeuristic(NamedTuple):
    """Higher scores are always better."""

    address: int
    k0: float  # The formula's constants, so that one compilation serves every m of an m-estimate.
    k1: float
    monotone: bool


NO_HEURISTIC = CompiledHeuristic(0, 0.0, 0.0, False)


class Scorer(NamedTuple):
    heuristic: CompiledHeuristic
    P: float
    N: float
    penalty: float  # The negatives that each condition counts for.


class MinCoverage(NamedTuple):
    """The least that a rule must cover."""

    p: float = 0.0
    rows: float = 0.0
    rows_per_p: float = 1.0  # Under costs, the rows that one unit of p or of n stands for.
    rows_per_n: float = 1.0


class SearchConfig(NamedTuple):
    """How one rule is found.

    Attributes:
        grow: Ranks the refinements of an unfinished rule.
        select: Picks the finished rule. Without it, a rule keeps every test in the order added.
        prune: Drops the conditions that it does not miss. Without it, none are dropped.
        penalty: The negatives that each condition counts for.
        original_totals: Heuristics see P and N of all rows, and not of those that remain.
        sample_size: Of more positives or negatives than this, a sample ranks the refinements.
        many_values: Of more categories than this, only those that stand out are tested.
        long_sets: A set of such categories may be longer than `max_conditions`.
        examined: One number, to which the search adds the rules that it examines.
    """

    grow: CompiledHeuristic
    select: CompiledHeuristic = NO_HEURISTIC
    prune: CompiledHeuristic = NO_HEURISTIC
    penalty: float = 0.0
    original_totals: bool = False
    max_conditions: int = NO_LIMIT
    sample_size: int = NO_LIMIT
    many_values: int = MANY_VALUES
    long_sets: bool = False
    examined: Indexes = NOT_COUNTED


class BinnedRule(NamedTuple):
    """A rule over codes."""

    body: Body
    head: int
    covers: Bitset  # Among all the rows to learn from, whether or not an earlier rule took them.
    p: float  # These two are counted on the examples that it was learned from.
    n: float
    points: int = 0


class RuleList(NamedTuple):
    """A decision list, in the form in which it enters and leaves kernels."""

    conditions: Body  # All bodies, end to end.
    offsets: Indexes  # Where each body starts, and lastly where they all end.
    heads: Indexes
    default: int

    @classmethod
    def of(cls, rules: Sequence[BinnedRule], default: int) -> "RuleList":
        bodies = [rule.body for rule in rules]
        offsets = np.array([0, *accumulate(map(len, bodies))], np.int64)
        heads = np.array([rule.head for rule in rules], np.int64)
        return cls(np.concatenate([EMPTY_BODY, *bodies]), offsets, heads, default)

    def bodies(self) -> list[Body]:
        return [self.conditions[start:end] for start, end in pairwise(self.offsets.tolist())]

    def take(self, kept: Flags) -> "RuleList":
        sizes = np.diff(self.offsets)
        offsets = np.append(0, sizes[kept].cumsum())
        return RuleList(
            self.conditions[kept.repeat(sizes)], offsets, self.heads[kept], self.default
        )


class CostWeights(NamedTuple):
    """Costs as weights, scaled so that the average row weighs one."""

    matrix: FloatMatrix  # The cost of each [true, predicted] pair, beyond that of being right.
    class_weights: Floats  # The mean cost of missing each class.
    # As [head, row]: what a rule wins on a positive or loses on a negative, the user's row weight
    # included. Unless a cost depends on the prediction, the first is for all heads.
    row_weights: FloatMatrix
    rows_per_p: Floats  # For each head: the least rows in a unit of p, and of n.
    rows_per_n: Floats

    def cheapest(self, counts: Floats) -> int:
        """The class to predict for rows with these counts."""
        return int((counts @ self.matrix).argmin())


class ListProblem(NamedTuple):
    """What the kernels that work on a whole list are given."""

    data: BinnedData
    rows: Bitset  # Those to learn from.
    classes: BitMatrix
    labels: ClassCodes
    weights: Floats  # The user's row weights.
    costs: CostWeights
    min_coverage: float
    positive: int  # The class of a concept, whose default stands for all others; or NO_CLASS.
    signals: Floats


NO_CLASS = -1
