"""What the named learners share: the rows, tests and classes that they search, and their limits."""

from collections.abc import Iterable

from rulewright.kernels.core.body import IN_SET
from rulewright.kernels.core.records import NO_CLASS
from rulewright.learning.binning.categories import many_valued_columns, without_noise_columns
from rulewright.learning.binning.exact import with_exact_cuts
from rulewright.learning.binning.prepare import with_default_operators
from rulewright.learning.binning.subsample import at_most, on_all_rows
from rulewright.learning.directions import concept_class, directed
from rulewright.learning.growing.stopping import Stop
from rulewright.learning.lists.constraints import enforce, within_size
from rulewright.learning.settings import CoveringSettings
from rulewright.learning.task import Task, Theory

# With more categories than this, a rule for each would take hours to learn and to read.
_MOST_FOR_EQUALS = 100


def to_search(
    task: Task, settings: CoveringSettings, operators: Iterable[str] = ("=", "<=", ">")
) -> Task:
    """Return a task of at most `max_rows`, with the learner's own tests unless the user chose.

    An exact search, and a stopping criterion, need all the rows.
    """
    task = with_exact_cuts(task, settings.exact)
    if not settings.exact and settings.stop is None:
        task = at_most(task, settings.max_rows)
    task = without_noise_columns(with_default_operators(task, operators))
    if (head := concept_class(task)) is not None:
        task = directed(task, head)
    columns = many_valued_columns(task)
    if task.operators_given or not len(columns):
        return task
    with_sets = task.operators.copy()
    with_sets[columns[task.mapper.n_bins[columns] - 1 > _MOST_FOR_EQUALS]] |= 1 << IN_SET
    return task.with_operators(with_sets)


def heads_in_turn(task: Task) -> list[int]:
    """The classes that get rules in a textbook list: all but the commonest, rarest first."""
    head = concept_class(task)
    heads = task.rarest_first()[:-1] if head is None else [head]
    task.progress.expect(float(task.class_sizes()[heads].sum()))
    return heads


def on_whole(whole: Task, searched: Task, theory: Theory, stop: Stop | None) -> Theory:
    """The theory on all the rows, and within the constraints that its search does not know."""
    if searched.rows is not whole.rows:
        theory = on_all_rows(whole, theory)
    head = concept_class(whole)
    if head is not None and theory.rules:
        theory = theory._replace(default=whole.best_head(whole.rows & ~whole.classes[head]))
    theory = within_size(whole, theory, NO_CLASS if head is None else head)
    return enforce(whole, theory._replace(stop=stop))
