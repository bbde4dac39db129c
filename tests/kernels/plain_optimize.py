"""Plain twins of the kernels that learn and revise whole lists.

A list is [(body, head), ...] and a default class.
"""

from math import log2
from typing import NamedTuple

import numpy as np

from rulewright.kernels.core.records import MinCoverage
from tests.kernels import plain


class Setting(NamedTuple):
    data: plain.Data
    labels: np.ndarray
    heuristics: tuple  # To grow, to select and to prune.
    penalty: float
    max_conditions: int
    costs: np.ndarray  # Of each [true, predicted] pair.
    min_coverage: float
    positive: int | None  # The class of a concept.

    @property
    def misses(self):
        return self.costs.sum(axis=1) / (len(self.costs) - 1)

    def covers(self, body):
        return plain.covers(self.data.codes, body) & self.data.rows

    def sides(self, head, positives, negatives):
        """A positive weighs the mean cost of missing it, and a negative that of this mistake."""
        costs = np.where(self.labels == head, self.misses[head], self.costs[self.labels, head])
        weights = self.data.weights * costs
        return self.data._replace(weights=weights, positives=positives, negatives=negatives)


def find(setting, head, data):
    if 0 in data.pn:
        return []
    per_p, per_n = 1 / setting.misses[head], 1 / setting.costs[:, head].max()
    least = MinCoverage(0, setting.min_coverage, per_p, per_n)
    grow, select, prune = (plain.Scorer(h, *data.pn, setting.penalty) for h in setting.heuristics)
    body = plain.climb(data, [], grow, select, least, setting.max_conditions)
    return plain.drop_conditions(data, body, prune)


def candidate(setting, head, left, bits_a_condition):
    """A class's next rule and its score, which is -1 if the rule is not acceptable."""
    data = setting.sides(head, left & (setting.labels == head), left & (setting.labels != head))
    body = find(setting, head, data)
    (p, n), (P, N) = data.covered_by(body).pn, data.pn
    bits = sum(part * log2(part / (p + n) * (P + N) / of) for part, of in [(p, P), (n, N)] if part)
    good = body and p > n and bits >= bits_a_condition * len(body)
    return body, (p + 8) / (p + n + 16 + len(body) / 2) if good else -1


def class_by_class(setting, order, bits_a_condition, max_rules):
    rules, left = [], setting.data.rows
    for head in order:
        while len(rules) < max_rules:
            body, score = candidate(setting, head, left, bits_a_condition)
            if score < 0:
                break
            rules.append((body, head))
            left = left & ~setting.covers(body)
    return rules


def best_first(setting, order, bits_a_condition, max_rules):
    rules, left = [], setting.data.rows
    candidates, stale = dict.fromkeys(order, ([], np.inf)), set(order)
    while len(rules) < max_rules:
        head = max(order, key=lambda k: (candidates[k][1], k in stale))
        body, score = candidates[head]
        if head in stale:
            candidates[head] = candidate(setting, head, left, bits_a_condition)
            stale.remove(head)
        elif score < 0:
            break
        else:
            rules.append((body, head))
            taken, left = left & setting.covers(body), left & ~setting.covers(body)
            stale |= {
                k for k, (b, m) in candidates.items() if m < 0 or (setting.covers(b) & taken).any()
            }
    return rules


def predict(setting, rules, default):
    predicted = np.full(len(setting.labels), default)
    for body, head in reversed(rules):
        predicted[setting.covers(body)] = head
    return predicted


def errors(setting, rules, default):
    costs = setting.costs[setting.labels, predict(setting, rules, default)]
    return float(setting.data.weights * setting.data.rows @ costs)


def examples_at(setting, rules, default, place):
    """The rows that the rule at `place` would put right, and wrong, if it covered everything."""
    (_, head), labels = rules[place], setting.labels

    def right(rules, default):
        predicted = predict(setting, rules, default)
        others = (predicted == -1) & (labels != setting.positive)
        return setting.data.rows & ((predicted == labels) | others)

    without = rules[:place] + rules[place + 1 :]
    before = right(without, default if setting.positive is None else -1)
    after = right(rules[:place], head)
    return setting.sides(head, after & ~before, before & ~after)


def assign_heads(setting, rules, default):
    if setting.positive is not None:
        return rules, default
    assigned, left = [], setting.data.rows
    for body, head in [*rules, ([], default)]:
        decided, left = left & setting.covers(body), left & ~setting.covers(body)
        costs = np.bincount(setting.labels, setting.data.weights * decided, 3) @ setting.costs
        assigned.append((body, head if costs[head] == costs.min() else int(costs.argmin())))
    return assigned[:-1], assigned[-1][1]


def backward_pass(setting, rules, default, regrow):
    def gain(body):
        p, n = data.covered_by(body).pn
        return p - n - setting.penalty * len(body)

    rules = list(rules)
    for place in reversed(range(len(rules))):
        (body, head), data = rules[place], examples_at(setting, rules, default, place)
        if regrow:
            rules[place] = max([body, find(setting, head, data) or body], key=gain), head
        else:
            body = plain.drop_conditions(
                data, body, plain.Scorer("accuracy", 0, 0, setting.penalty)
            )
            rules[place : place + 1] = [(body, head)] if gain(body) > 0 else []
    return rules


def prune_list(setting, rules, default, max_passes):
    for _ in range(max_passes):
        pruned = backward_pass(setting, rules, default, regrow=False)
        same, before = pruned == rules, default
        rules, default = assign_heads(setting, pruned, default)
        if same and default == before:
            break
    return rules, default
