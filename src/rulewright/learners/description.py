"""RIPPER's description length: the bits of some rules, and of the mistakes that they make."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import log2
from typing import NamedTuple

from rulewright.learners.task import BinnedRule, Task
from rulewright.search.refine import OPERATORS


def count_tests(task: Task) -> int:
    """The tests on offer: one for each category, and two for each distinct number."""
    bins = task.bins
    return sum(
        2 * len(bins.scales[j].levels) if j in bins.scales else int(bins.n_bins[j]) - 1
        for j in task.layout[:, OPERATORS].nonzero()[0].tolist()
    )


def subset_bits(total: float, chosen: float, chance: float) -> float:
    """The bits that name `chosen` things out of `total`, when each is expected with `chance`."""
    chance = min(max(chance, 1e-12), 1 - 1e-12)
    return -chosen * log2(chance) - (total - chosen) * log2(1 - chance)


class Tally(NamedTuple):
    """What some rules for one class cover, and the bits that it takes to write them."""

    p: float = 0.0
    n: float = 0.0
    bits: float = 0.0


@dataclass(slots=True)
class Coder:
    """Measures rules for a class with P positives and N negatives.

    A rule's p and n must count only the rows that no earlier rule covers.
    """

    n_tests: int
    P: float
    N: float
    fp_share: float  # The share of the mistakes that are expected to be false positives.

    def rule_bits(self, size: int) -> float:
        tests = max(self.n_tests, size)
        length = log2(size) + (2 * log2(log2(size)) if size > 1 else 0)
        # Halved, because many tests say nearly the same.
        return (length + subset_bits(tests, size, size / tests)) / 2

    def mistake_bits(self, p: float, n: float) -> float:
        covered, uncovered = p + n, self.P + self.N - p - n
        fp, fn = n, self.P - p
        if covered > uncovered:
            fp_rate = self.fp_share * (fp + fn) / covered
            fn_rate = fn / uncovered if uncovered > 0 else 0.0
        else:
            fp_rate = fp / covered if covered > 0 else 0.0
            fn_rate = (1 - self.fp_share) * (fp + fn) / uncovered
        return (
            log2(self.P + self.N + 1)
            + subset_bits(covered, fp, fp_rate)
            + subset_bits(uncovered, fn, fn_rate)
        )

    def add(self, tally: Tally, rules: Sequence[BinnedRule]) -> Tally:
        p, n, bits = tally
        for rule in rules:
            p, n, bits = p + rule.p, n + rule.n, bits + self.rule_bits(len(rule.body))
        return Tally(p, n, bits)

    def length(self, tally: Tally) -> float:
        return tally.bits + self.mistake_bits(tally.p, tally.n)

    def those_that_pay(
        self, tally: Tally, rules: Sequence[BinnedRule]
    ) -> tuple[list[BinnedRule], float]:
        """Take out of the tally, in turn, each of these rules that saves no bits or is half wrong.

        Return the others, and the description length that is left.
        """
        p, n, bits = tally
        mistakes, kept = self.mistake_bits(p, n), []
        for rule in rules:
            price, without = (
                self.rule_bits(len(rule.body)),
                self.mistake_bits(p - rule.p, n - rule.n),
            )
            if rule.p > rule.n and mistakes + price < without:
                kept.append(rule)
            else:
                p, n, bits, mistakes = p - rule.p, n - rule.n, bits - price, without
        return kept, bits + mistakes
