"""The classifier whose model is a scorecard."""

from collections.abc import Sequence
from typing import Any

from rulewright.estimators.base import RuleEstimator


class BoostedRuleClassifier(RuleEstimator):
    """A scorecard, learned by weighted covering: each rule that fires adds points to a class.

    The class with most points wins, and a lead of 100 points is one unit of log odds.
    With `max_conditions=1` and two classes it is a points table: a few bands for each column.

    Args:
        learning_rate: The share of its best points that a new rule gets. Less gives more rules.
        condition_cost: The log loss that each condition must save. More gives fewer rules.
        early_stopping: Let held-out rows say when to stop, and calibrate the points on them.
        max_rows: Of a larger table, a sample of this size is learned from. None takes every row.
        positive: The class whose risk a points table scores. By default it is the rarer.
        max_bands: The most bands in a column, besides those for missing and other values.
        base_score: The total that stands for odds of `base_odds` to 1 against the positive class.
        base_odds: See `base_score`.
        points_to_double: The points that double those odds.

    The other arguments are those of `RuleClassifier`.
    """

    _learner = "boosted"

    def __init__(
        self,
        *,
        learning_rate: float = 0.5,
        condition_cost: float = 0.15,
        early_stopping: bool = True,
        max_rows: int | None = 200_000,
        positive: Any = None,
        max_bands: int = 10,
        base_score: float = 600,
        base_odds: float = 50,
        points_to_double: float = 20,
        max_rules: int | None = None,
        max_conditions: int | None = None,
        max_total_conditions: int | None = None,
        min_coverage: float | str | None = None,
        operators: Sequence[str] | None = None,
        columns: Sequence[str | int] | None = None,
        monotonic_cst: Any = None,
        round_to: Any = None,
        cost: Any = None,
        class_weight: Any = None,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())
