"""The best subgroups of a table, by the exhaustive search that the learners use."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from rulewright.discovery.errors_of import error_labels
from rulewright.discovery.result import Subgroup, Subgroups
from rulewright.discovery.statistics import Statistics
from rulewright.heuristics import get
from rulewright.heuristics.heuristic import bound_of, label_of
from rulewright.kernels.core.heuristic import compile_heuristic
from rulewright.kernels.core.records import Indexes, Scorer
from rulewright.kernels.rule.conjunctions import (
    NEGATIVES,
    POSITIVES,
    SCORE,
    Objective,
    StopTest,
    Taken,
)
from rulewright.learning.binning.decode import decode
from rulewright.learning.binning.exact import has_every_cut, with_exact_cuts
from rulewright.learning.binning.prepare import prepare
from rulewright.learning.expected_rates import with_rates
from rulewright.learning.growing.conjunctions import ConditionTable
from rulewright.learning.growing.exhaustive import ExhaustiveSearch, compile_bound
from rulewright.learning.settings import CoveringSettings
from rulewright.learning.task import Theory
from rulewright.rules.assess.recount import with_training_rates
from rulewright.rules.origin import Origin
from rulewright.runtime.budget import Budget, parse_duration
from rulewright.runtime.checks import flag, number, whole_number
from rulewright.runtime.errors import RulewrightError, notify
from rulewright.tables.convert import TrainingSet, as_table
from rulewright.tables.labels import as_labels, as_weights
from rulewright.tables.repeats import without_repeats
from rulewright.tables.weights import read_weights
from rulewright.version import __version__

MAX_K = 10_000
MAX_CONDITIONS = 32
_USUAL_OVERLAP = 0.5


def subgroups(
    X: Any,
    y: Any,
    positive: Any = None,
    *,
    heuristic: Any = "wra",
    k: int = 10,
    max_conditions: int = 3,
    diverse: bool = True,
    max_overlap: float = _USUAL_OVERLAP,
    alpha: float = 0.05,
    errors_of: Any = None,
    budget: float | str | None = "60s",
    exact: bool = False,
    min_coverage: float | str | None = None,
    operators: Sequence[str] | None = None,
    columns: Sequence[str | int] | None = None,
    sample_weight: Any = None,
    weights_as: str | None = None,
) -> Subgroups:
    """Find the conjunctions of conditions that a heuristic scores best for a class.

    Args:
        positive: The class whose rate is of interest. By default the rarest.
        heuristic: A name, a formula or a function, as for the learners.
        k: The most subgroups.
        max_conditions: The most conditions in one.
        diverse: Every condition must raise the quality, and each subgroup is the best that
            overlaps little with those before it. False gives the literal top k.
        max_overlap: The rows that two diverse subgroups share, over the rows in either.
        alpha: Only subgroups whose p-value is at most this are kept. 1 keeps all.
        errors_of: A model's predictions, or the name of the column of X that holds them. The
            outcome is then that a prediction differs from y.
        budget: The processor time after which the best so far are returned, with a notice.
        exact: Try every cut of a numeric column, and not only those between its bins.
        min_coverage, operators, columns, sample_weight, weights_as: As for `RuleClassifier`.
    """
    k = whole_number("k", k, 1, MAX_K)
    longest = whole_number("max_conditions", max_conditions, 1, MAX_CONDITIONS)
    overlap, diverse = number("max_overlap", max_overlap, 0, 1), flag("diverse", diverse)
    alpha = number("alpha", alpha, 0, 1)
    if not diverse and overlap != _USUAL_OVERLAP:
        raise RulewrightError(
            "The literal top k may overlap by any amount. Leave out max_overlap, or else "
            "diverse=False (--literal)."
        )
    seconds = None if budget is None else parse_duration(budget)
    h = get(heuristic)
    table, labels, _ = TrainingSet(as_table(X), as_labels(y))
    if errors_of is not None:
        if positive is not None:
            raise RulewrightError("With errors_of the outcome is a mistake. Leave out positive.")
        (table, labels), positive = error_labels(table, labels, errors_of), "wrong"
    weights = read_weights(as_weights(sample_weight, table.n_rows), weights_as)
    training = without_repeats(TrainingSet(table, labels, weights), weights_as, strict=False)
    settings = CoveringSettings(
        positive=positive,
        min_coverage=min_coverage,
        operators=operators,
        columns=columns,
        exact=flag("exact", exact),
    )
    task = with_exact_cuts(prepare(training, settings), exact)
    classes, head = task.target.classes, task.target.positive
    examples = task.examples(head, task.rows)
    if not (examples.P and examples.N):
        raise RulewrightError(
            f"{'All' if examples.P else 'None'} of the rows are {classes[head]!r}, so no subgroup "
            "can stand out. Give rows of that class and of another."
        )

    # A learner ranks a pure rule for the other class last. Here it is as unusual as any.
    both_ways = replace(h, symmetric=False) if h.symmetric else h
    compiled, conditions = compile_heuristic(both_ways), ConditionTable(task, examples)
    objective = Objective(
        Scorer(compiled, examples.P, examples.N, 0.0),
        compile_bound(both_ways),
        StopTest(),
        task.min_coverage_for(head),
        only_purer=compiled.monotone,
        irredundant=diverse,
        productive=diverse,
        two_sided=bound_of(h) == "either-class",
    )
    # So that compiling is not charged to the budget.
    ExhaustiveSearch(conditions, objective, 1).run(lambda: True)
    if diverse:
        outcome = _diverse(conditions, objective, longest, k, overlap, Budget(seconds))
    else:
        outcome = _literal(conditions, objective, longest, k, Budget(seconds))
    if not outcome.proved:
        notify(
            "The time budget ended the search, so these subgroups are not proved best. Give a "
            "larger budget, fewer conditions or columns, or a least coverage."
        )

    other = task.best_head(examples.negatives)
    rules = [task.rule(conditions.body(members), examples) for members in outcome.found]
    rules = [
        rule if rule.p * examples.N >= rule.n * examples.P else rule._replace(head=other)
        for rule in rules
    ]
    statistics = Statistics(task, examples, len(conditions), longest, not compiled.monotone)
    n_found, rules = len(rules), [rule for rule in rules if statistics.of(rule).p_value <= alpha]
    origin = Origin(
        "subgroups",
        {"heuristic": str(h), "positive": str(classes[head]), "max_conditions": longest},
        task.rows_given.n_rows,
        __version__,
        task.rows_given.weighted,
        outcome.examined,
    )
    model = decode(task, Theory("set", rules, other, fixed_cuts=True), origin)
    model = with_rates(with_training_rates(model, training), task)
    ps, ns, lengths = np.array([(r.p, r.n, len(r.body)) for r in rules]).reshape(-1, 3).T
    qualities = h(ps, ns, examples.P, examples.N, length=lengths).tolist()
    found = tuple(
        Subgroup(decoded.conditions, rule.p, rule.n, quality, *statistics.of(rule))
        for rule, decoded, quality in zip(rules, model.rules, qualities, strict=True)
    )
    return Subgroups(
        found,
        classes[head],
        examples.P,
        examples.N,
        h,
        label_of(h),
        longest,
        diverse,
        outcome.proved,
        has_every_cut(task),
        outcome.examined,
        model,
        n_found - len(found),
    )


class _Outcome(NamedTuple):
    found: list[Indexes]
    proved: bool
    examined: int


def _literal(
    table: ConditionTable, objective: Objective, longest: int, k: int, budget: Budget
) -> _Outcome:
    search = ExhaustiveSearch(table, objective, longest, k)
    proved = search.run(budget.fits)
    return _Outcome(list(search.found.members), proved, search.examined)


def _diverse(
    table: ConditionTable,
    objective: Objective,
    longest: int,
    k: int,
    max_overlap: float,
    budget: Budget,
) -> _Outcome:
    """One search for each subgroup, as what may come next depends on all before it."""
    covers, sizes = np.empty((0, len(table.matrix.rows)), np.uint64), np.empty(0)
    found: list[Indexes] = []
    proved, examined, ceiling = True, 0, np.inf
    while len(found) < k:
        # Even where any overlap is allowed, the same rows must not come twice.
        taken = Taken(covers, sizes, min(max_overlap, 1 - 1e-9), ceiling)
        search = ExhaustiveSearch(table, objective, longest, taken=taken)
        # Some time is kept back, so that the later ones still get their short conjunctions.
        reserve = budget.left / 3 if budget.seconds and len(found) < k - 1 else 0.0
        proved &= search.run(partial(budget.fits, reserve))
        examined += search.examined
        members, figures = search.found
        if not len(members):
            break
        found.append(members[0])
        covers = np.vstack([covers, table.covered(members[0])])
        sizes = np.append(sizes, figures[0, POSITIVES] + figures[0, NEGATIVES])
        ceiling = figures[0, SCORE] if proved else np.inf
    return _Outcome(found, proved, examined)
