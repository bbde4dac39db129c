"""The learners of the textbooks."""

from collections.abc import Sequence
from typing import Any

from rulewright.estimators.base import RuleEstimator


class RipperClassifier(RuleEstimator):
    """RIPPER: rules that are pruned on held-out rows, then optimised for description length.

    The settings from `max_rules` on are those of `RuleClassifier`. Unless `operators` is given,
    the tests are "=", "<=" and ">".

    Args:
        optimizations: The passes that revise or replace each rule.
        prune_share: The share of the rows that is held out to prune each rule.
        min_positives: The least positives of the growing set that a new test must keep.
        heuristic: Grows each rule, in place of information gain.
        prune_heuristic: Prunes it, in place of the Laplace estimate and accuracy.
        exact: Score every cut of every column. None does so where the table is small enough.
    """

    _learner = "ripper"

    def __init__(
        self,
        *,
        optimizations: int = 2,
        prune_share: float = 1 / 3,
        min_positives: float = 2,
        max_rules: int | None = None,
        max_conditions: int | None = None,
        min_coverage: float | str | None = None,
        operators: Sequence[str] | None = None,
        columns: Sequence[str | int] | None = None,
        round_to: Any = None,
        cost: Any = None,
        class_weight: Any = None,
        random_state: Any = None,
        n_jobs: int | None = None,
        max_rows: int | None = 200_000,
        heuristic: Any = None,
        prune_heuristic: Any = None,
        stop: Any = None,
        exact: bool | None = None,
    ) -> None:
        self._keep(locals())


class IREPClassifier(RuleEstimator):
    """I-REP: rules that are pruned on held-out rows, until one is wrong there half the time.

    The settings from `max_rules` on are those of `RuleClassifier`. Unless `operators` is given,
    the tests are "=", "<=" and ">".

    Args:
        prune_share: The share of the rows that is held out to prune each rule.
        heuristic: Grows each rule, in place of FOIL's gain.
        prune_heuristic: Prunes it, in place of accuracy.
        exact: Score every cut of every column. None does so where the table is small enough.
    """

    _learner = "irep"

    def __init__(
        self,
        *,
        prune_share: float = 1 / 3,
        max_rules: int | None = None,
        max_conditions: int | None = None,
        min_coverage: float | str | None = None,
        operators: Sequence[str] | None = None,
        columns: Sequence[str | int] | None = None,
        round_to: Any = None,
        cost: Any = None,
        class_weight: Any = None,
        random_state: Any = None,
        n_jobs: int | None = None,
        max_rows: int | None = 200_000,
        heuristic: Any = None,
        prune_heuristic: Any = None,
        stop: Any = None,
        exact: bool | None = None,
    ) -> None:
        self._keep(locals())


class CN2Classifier(RuleEstimator):
    """CN2: a beam search for the purest rule that is statistically significant.

    The settings from `max_rules` on are those of `RuleClassifier`. Unless `operators` is given,
    the tests are "=", "<=" and ">".

    Args:
        ordered: Learn a list by entropy, or else a set by the Laplace estimate.
        beam_width: The unfinished rules refined side by side.
        alpha: The level of the significance test. Lower is stricter, and 1 passes every rule.
        patience: A class ends after this many rules in a row that chance could explain. With None
            it goes on, as the original does.
        heuristic: Scores the rules, in place of entropy or the Laplace estimate.
        exact: Score every cut of every column. None does so where the table is small enough.
    """

    _learner = "cn2"

    def __init__(
        self,
        *,
        ordered: bool = True,
        beam_width: int = 5,
        alpha: float = 0.05,
        patience: int | None = 25,
        max_rules: int | None = None,
        max_conditions: int | None = None,
        min_coverage: float | str | None = None,
        operators: Sequence[str] | None = None,
        columns: Sequence[str | int] | None = None,
        round_to: Any = None,
        cost: Any = None,
        class_weight: Any = None,
        random_state: Any = None,
        n_jobs: int | None = None,
        max_rows: int | None = 200_000,
        heuristic: Any = None,
        stop: Any = None,
        exact: bool | None = None,
    ) -> None:
        self._keep(locals())


class FoilClassifier(RuleEstimator):
    """Propositional FOIL: rules grown by information gain, while they are worth their bits.

    The settings from `max_rules` on are those of `RuleClassifier`. Unless `operators` is given,
    the tests are "=", "!=", "<=" and ">".

    Args:
        min_precision: The least precision of a rule that stops growing before it is pure.
        patience: A class ends after this many rules in a row that chance could explain. With None
            it goes on, as the original does.
        exact: Score every cut of every column. None does so where the table is small enough.
    """

    _learner = "foil"

    def __init__(
        self,
        *,
        min_precision: float = 0.8,
        patience: int | None = 25,
        max_rules: int | None = None,
        max_conditions: int | None = None,
        min_coverage: float | str | None = None,
        operators: Sequence[str] | None = None,
        columns: Sequence[str | int] | None = None,
        round_to: Any = None,
        cost: Any = None,
        class_weight: Any = None,
        random_state: Any = None,
        n_jobs: int | None = None,
        max_rows: int | None = 200_000,
        stop: Any = None,
        exact: bool | None = None,
    ) -> None:
        self._keep(locals())
