"""Rule models: predicting, printing, saving and exporting."""

from rulewright.rules.model import RuleModel
from rulewright.rules.parsing import parse_rules
from rulewright.rules.storage import load

__all__ = ["RuleModel", "load", "parse_rules"]
