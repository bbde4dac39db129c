"""The scikit-learn faces of the learners."""

from rulewright.estimators.default import RuleClassifier

__all__ = ["RuleClassifier"]
