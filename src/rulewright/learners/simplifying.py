"""Simplifying a whole list, under errors + price × conditions."""

import numpy as np

from rulewright.heuristics import get
from rulewright.learners.covering import uncovered
from rulewright.learners.task import BinnedRule, Task, Theory
from rulewright.search.linking import link
from rulewright.search.prune import drop_conditions
from rulewright.search.rows import weigh


def simplify(task: Task, theory: Theory, price: float) -> Theory:
    accuracy = link(get("accuracy"))
    rules, default = theory.rules, theory.default
    for _ in range(5):
        reaching = [task.rows]
        for rule in rules:
            reaching.append(reaching[-1] & ~rule.covers)
        right = task.classes[default]
        kept = []
        changed = False
        for rule, reach in zip(reversed(rules), reversed(reaching[:-1]), strict=True):
            own = task.classes[rule.head]
            ex = task.weighed(rule.head, reach & own & ~right, reach & right & ~own)
            body = drop_conditions(task.bins.codes, ex.weights, rule.body, ex.positives, ex.negatives, (*accuracy, ex.P, ex.N, price))
            new = task.rule(body, ex)
            changed |= len(body) < len(rule.body)
            if new.p - new.n > price * len(body):
                kept.append(new)
                right = right ^ ((right ^ own) & new.covers)
            else:
                changed = True
        rules = kept[::-1]
        if not changed:
            break
    return Theory("list", rules, default)
