"""Small models and rows on which to trace them."""

import numpy as np
import polars as pl

import rulewright as rw
from rulewright.rules.rule import Condition, Rule
from rulewright.tables.table import Column

# R1 covers 5 positives and 5 negatives, among them R2's 4 and 0. R3 adds 3 and 1.
X = pl.DataFrame({"x": np.arange(20.0)})
y = np.array(["bad" if mark == "+" else "good" for mark in "++++-+----+-++--+---"])
TEXT = """
IF x <= 9 THEN bad
IF x <= 3 THEN bad
IF x <= 13 THEN bad
ELSE good
"""


def small_model():
    return rw.parse_rules(TEXT).recount(X, y)


def random_case(seed, kind, n_classes, *, one_head=False):
    """Overlapping rules, counted on weighted rows that they have some bearing on."""
    rng = np.random.default_rng(seed)
    rows = pl.DataFrame(rng.random((200, 3)), schema=["a", "b", "c"])
    labels = (n_classes * (0.6 * rows["a"].to_numpy() + 0.4 * rng.random(200))).astype(int)
    weights = rng.choice([0, 0.1, 1, 2.5], 200)

    def rule():
        names = rng.choice(rows.columns, 2, replace=False).tolist()
        tests = (Condition(name, str(rng.choice(["<=", ">"])), rng.random()) for name in names)
        points = int(rng.integers(1, 90)) * (kind == "scorecard")
        return Rule(tuple(tests), 1 if one_head else int(rng.integers(n_classes)), points=points)

    columns = tuple(Column(name, "numeric") for name in rows.columns)
    rules = tuple(rule() for _ in range(6))
    model = rw.RuleModel(kind, rules, Rule((), 0), tuple(range(n_classes)), columns)
    return model.recount(rows, labels, weights), rows, labels, weights
