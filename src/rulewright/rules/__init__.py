"""Rule models: predicting, printing, saving and exporting."""

from rulewright.rules.model import RuleModel

__all__ = ["RuleModel"]
