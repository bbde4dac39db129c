"""The default classifier."""

from collections.abc import Sequence
from typing import Any

from rulewright.estimators.base import RuleEstimator


class RuleClassifier(RuleEstimator):
    """A short, accurate list of rules, learned by separate and conquer.

    Args:
        heuristic: Picks each finished rule, and grows and prunes it unless told otherwise. A name
            such as "m-estimate(m=22)", a formula or a function. None is our own recipe.
        grow_heuristic: Ranks the refinements of an unfinished rule.
        prune_heuristic: Drops the conditions of a finished rule that it does not miss.
        beam_width: The unfinished rules refined side by side. One is hill climbing.
        strategy: "list" (the first rule that fires decides), "set" (the most reliable one does),
            or "concept" (rules for the class `positive`, else the other).
        positive: Learn a concept for this class. A concept is by default of the rarest.
        class_order: For a list: "rarest" or "commonest" class first, the "best" rule of any class
            at each step, or "auto" to try several and keep the best list.
        inverted: Grow by what a refinement excludes, h(n0 - n, p0 - p).
        totals: Whether heuristics see the "remaining" P and N or the "original" ones.
        condition_cost: The training errors that a condition must save. None sets it by the data.
        min_evidence: The bits of evidence that a rule needs for each bit that it takes to write.
        simplify: Prune each rule, and then revise the model as a whole.
        max_rows: Rules are found on a sample of about this many rows, which keeps rare classes
            whole. Their thresholds and counts come from all rows. None uses all rows throughout.
        max_columns: Of more columns than this, only those with the best single tests are searched.
        max_rules: The most rules in the model, besides the default rule.
        max_conditions: The most conditions in a rule.
        max_total_conditions: The most conditions in the whole model. Under this limit, or a
            `max_rules` that is reached, a short search seeks the best model of that size.
        min_coverage: The least training rows that a rule covers, or a share: 0.05 or "5%".
        operators: The tests allowed, of "<=", ">", "=", "!=", "in", "is missing" and
            "is not missing".
        columns: The columns allowed, by name or position.
        monotonic_cst: Directions, as {"debt": 1, "income": -1} or one for each column. With 1, the
            second of two sorted classes never gets less likely as the column grows.
        round_to: Steps, as {"income": 50, "opened": "month"}, on which alone a column is cut. With
            "auto", each cut is the roundest that the data cannot tell from the best.
        tuned_rules: From a `TunedRuleClassifier`'s `best_params_`: the list that it found, which
            is the model for the same rows and settings. With any others it is not used.
        cost: What mistakes cost: a ratio for missing the rarer class, a cost for missing each
            class named in a dict, or a matrix with a row for each true class.
        class_weight: "balanced", or a dict of weights. A class of weight 0 is left out.
        random_state: The seed. None is the same as 0.
        n_jobs: Threads. The model is the same for any number.
        search: How a rule is found: "hill-climbing", "beam", "exhaustive", "bottom-up",
            "evolutionary", "layered", or a function that is given a `RuleProblem`. None is hill
            climbing, or a beam if `beam_width` is above one.
        stop: The rules that are not accepted: a criterion such as "significance(0.01)", a test
            such as "pr < 0.9", a list of those, or a function. All the model's rules obey it.
        exact: Score every cut of every column, on all rows. None does so where `simplify` is off
            and the table is small enough, and gives a notice if it is not.
    """

    _learner = "default"

    def __init__(
        self,
        heuristic: Any = None,
        *,
        grow_heuristic: Any = None,
        prune_heuristic: Any = None,
        beam_width: int = 1,
        strategy: str = "list",
        positive: Any = None,
        class_order: str = "auto",
        inverted: bool = False,
        totals: str = "remaining",
        condition_cost: float | None = None,
        min_evidence: float = 0.3,
        simplify: bool = True,
        max_rows: int | None = 200_000,
        max_columns: int | None = 5000,
        max_rules: int | None = None,
        max_conditions: int | None = None,
        max_total_conditions: int | None = None,
        min_coverage: float | str | None = None,
        operators: Sequence[str] | None = None,
        columns: Sequence[str | int] | None = None,
        monotonic_cst: Any = None,
        round_to: Any = None,
        tuned_rules: str | None = None,
        cost: Any = None,
        class_weight: Any = None,
        random_state: Any = None,
        n_jobs: int | None = None,
        search: Any = None,
        stop: Any = None,
        exact: bool | None = None,
    ) -> None:
        self._keep(locals())
