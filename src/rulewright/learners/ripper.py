"""RIPPER (Cohen, 1995), with the choices that Weka's JRip makes where the two differ."""

from collections.abc import Iterable
from dataclasses import dataclass

from rulewright.heuristics import get
from rulewright.learners.checks import number, whole_number
from rulewright.learners.covering import uncovered
from rulewright.learners.description import Coder, Tally, count_tests
from rulewright.learners.reduced_error import ReducedError
from rulewright.learners.splitting import among
from rulewright.learners.task import BinnedRule, Examples, Task, Theory
from rulewright.learners.textbook import merged, with_operators
from rulewright.search.linking import Linked, link
from rulewright.search.prune import best_prefix
from rulewright.search.rows import weigh

_SURPLUS_BITS = 64  # How far the description length may rise above its least before covering ends.


def learn(
    task: Task, *, optimizations: int = 2, prune_share: float = 1 / 3, min_positives: float = 2
) -> Theory:
    passes = whole_number("optimizations", optimizations, 0)
    least_p = number("min_positives", min_positives)
    task = with_operators(task)
    search = ReducedError.of(task, link(get("ripper-gain")), best_prefix, prune_share, least_p)
    laplace, accuracy = link(get("laplace")), link(get("accuracy"))
    order, n_tests = task.rarest_first(), count_tests(task)
    sizes = task.counts(task.rows) * task.stakes.class_weights
    theory: list[BinnedRule] = []
    for place, head in enumerate(order[:-1]):
        examples = task.examples(head, uncovered(task, theory))
        if not examples.P:
            continue
        coder = Coder(
            n_tests, examples.P, examples.N, sizes.item(head) / sizes[order[place:]].sum().item()
        )
        one = _OneClass(search, coder, examples, task.max_rules - len(theory), laplace, accuracy)
        rules = one.cover([])
        for _ in range(passes):
            rules = one.delete(one.cover(one.optimize(rules)))
        theory += rules if passes else one.delete(rules)
    return Theory("list", list(map(merged, theory)), task.best_head(uncovered(task, theory)))


@dataclass(slots=True)
class _OneClass:
    """RIPPER's stages. Each returns rules that are counted on the rows that reach them."""

    search: ReducedError
    coder: Coder
    examples: Examples
    room: int
    laplace: Linked
    accuracy: Linked

    def cover(self, rules: list[BinnedRule]) -> list[BinnedRule]:
        """Add rules for the positives that are left, while the description stays short."""
        search, coder = self.search, self.coder
        left = among(self.examples, uncovered(search.task, rules))
        tally = coder.add(Tally(), rules)
        least = coder.length(tally)
        while left.P and len(rules) < self.room:
            growing, pruning = search.split(left)
            rule = search.prune(search.grow(growing), pruning, self.laplace, left)
            if rule is None or rule.n >= rule.p:
                break
            tally = coder.add(tally, [rule])
            least = min(least, length := coder.length(tally))
            if length > least + _SURPLUS_BITS:
                break
            rules, left = [*rules, rule], among(left, ~rule.covers)
            search.task.progress.advance()
        return rules

    def optimize(self, rules: list[BinnedRule]) -> list[BinnedRule]:
        """Put in each rule's place the best of itself, its revision and its replacement."""
        search, coder = self.search, self.coder
        done: list[BinnedRule] = []
        left, tally = self.examples, Tally()
        for at, rule in enumerate(rules):
            later = rules[at + 1 :]
            growing, pruning = search.split(left)
            pruning = among(pruning, uncovered(search.task, later))
            variants = {rule.body.tobytes(): rule}
            for body in search.grow(growing, rule.body), search.grow(growing):
                if variant := search.prune(body, pruning, self.accuracy, left):
                    variants.setdefault(variant.body.tobytes(), variant)
            best = _shortest(coder, tally, variants.values(), later, left)
            done.append(best)
            left, tally = among(left, ~best.covers), coder.add(tally, [best])
            search.task.progress.advance()
        return done

    def delete(self, rules: list[BinnedRule]) -> list[BinnedRule]:
        """Drop, last first, the rules that do not pay for themselves."""
        kept, _ = self.coder.those_that_pay(self.coder.add(Tally(), rules), rules[::-1])
        return _recounted(kept[::-1], self.examples)


def _shortest(
    coder: Coder,
    earlier: Tally,
    variants: Iterable[BinnedRule],
    later: list[BinnedRule],
    left: Examples,
) -> BinnedRule:
    """The variant that gives the least description length, once later rules may be dropped."""

    def length(variant: BinnedRule) -> float:
        rules = _recounted([variant, *later], left)
        return coder.those_that_pay(coder.add(earlier, rules), rules[1:])[1]

    first, *others = variants
    best = min(first, *others, key=lambda variant: round(length(variant), 6)) if others else first
    return _recounted([best], left)[0]


def _recounted(rules: list[BinnedRule], examples: Examples) -> list[BinnedRule]:
    """Count each rule on the examples that the rules before it leave."""
    head, positives, negatives, weights, _, _ = examples
    counted, rows = [], positives | negatives
    for body, _, covers, *_ in rules:
        taken = rows & covers
        p, n = weigh(taken, positives, weights), weigh(taken, negatives, weights)
        counted.append(BinnedRule(body, head, covers, p, n))
        rows ^= taken
    return counted
