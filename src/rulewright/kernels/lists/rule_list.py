"""Taking a `RuleList` apart into rules that a kernel can change, and putting it together again."""

import numpy as np

from rulewright.kernels.compiling.jit import jit
from rulewright.kernels.core.body import copy_conditions, new_body
from rulewright.kernels.core.coverage import covered_rows
from rulewright.kernels.core.records import BinnedRule, Bitset, Codes, RuleList


@jit
def from_rule_list(rule_list: RuleList, codes: Codes, rows: Bitset) -> list[BinnedRule]:
    """Return the rules with what they cover among `rows`, and with p and n not yet counted."""
    rules = []
    for at in range(len(rule_list.heads)):
        body = rule_list.conditions[rule_list.offsets[at] : rule_list.offsets[at + 1]]
        covers = covered_rows(codes, body, rows)
        rules.append(BinnedRule(body, rule_list.heads[at], covers, 0.0, 0.0, 0))
    return rules


@jit
def to_rule_list(rules: list[BinnedRule], default: int) -> RuleList:
    offsets, heads = np.empty(len(rules) + 1, np.int64), np.empty(len(rules), np.int64)
    offsets[0] = 0
    for at in range(len(rules)):
        rule = rules[at]
        offsets[at + 1], heads[at] = offsets[at] + len(rule.body), rule.head
    conditions = new_body(offsets[len(rules)])
    for at in range(len(rules)):
        copy_conditions(conditions, offsets[at], rules[at].body)
    return RuleList(conditions, offsets, heads, default)
