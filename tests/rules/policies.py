"""Models that need format 2: a points table to read, and seeded random ones."""

import random
from dataclasses import replace

from rulewright.rules.model import as_model
from rulewright.rules.points_table import (
    Band,
    group_bands,
    interval_bands,
    other_band,
    points_table,
)
from rulewright.rules.rule import Condition, Scale, as_printed_rate
from tests.rules.strategies import DATES, HOSTILE, MOMENTS, NUMBERS, random_rules

TABLE = """
POINTS TABLE
TARGET risk [bad, good]
POSITIVE bad
SCALE 600 points at odds of 50 to 1, 20 points to double
CUTOFF 520
BASE +480

R01: BANDS income  # Income is too low
  <= 1200              +0
  > 1200 AND <= 2500  +35
  > 2500              +60
  R09: is missing     +10  # Income is not stated

R02: BANDS home
  in {own, family}    +20
  = rent               +0
  other                +5
  missing              +5

BANDS late
  <= 0                +40
  > 0 AND <= 1        +15
  > 1                  +0
  is missing           +0
"""


def random_table(seed, texts=HOSTILE):
    """A points table with every kind of column."""
    rng = random.Random(seed)
    shape = random_rules(seed, texts=texts)
    bands = [
        Band(body, rng.choice([0, 10, 20, rng.randint(-50, 90)]), (rng.randrange(9), 30.0))
        for column in shape.columns
        for body in _bodies(rng, column)
    ]
    table = points_table(
        bands,
        rng.randint(400, 500),
        rng.randint(480, 560),
        classes=rng.choice([("bad", "good"), (0, 1), (False, True)]),
        columns=shape.columns,
        positive=rng.randrange(2),
        scale=Scale(rng.choice([600, 0.5]), rng.choice([50, 1]), rng.choice([20, 15.5])),
        target=shape.target,
    )
    return as_model(table)


def _bodies(rng, column):
    name, kind, categories, *_ = column
    if kind == "boolean":
        return [*((Condition(name, "=", x),) for x in (False, True)), interval_bands(name, [])[1]]
    if kind == "categorical":
        return group_bands(name, [categories[:1], categories[1:3]])
    if kind == "ordered":
        return [*interval_bands(name, categories[:-1]), other_band(column)]
    pool = {"numeric": NUMBERS, "date": DATES, "datetime": MOMENTS}[kind]
    return interval_bands(name, sorted(rng.sample(pool, rng.randint(0, 3))))


def annotated(model, seed, texts=HOSTILE):
    """The model with names and comments, some shared, and in a list with rates and values."""
    rng = random.Random(seed)
    names = rng.sample(texts, 3) + [""] * rng.choice([0, 3])
    comments = [" ".join(text.split()) for text in rng.sample(HOSTILE, 2)] + [""] * (seed % 2)
    ranks = model.kind == "list" and len(model.classes) > 1 and seed % 2

    def changed(rule):
        rule = rule._replace(name=rng.choice(names), comment=rng.choice(comments))
        rate = rng.choice([None, 0.0, 1.0, as_printed_rate(rng.random() ** 6)])
        return rule._replace(rate=rate, value=rng.choice([None, -2.5, 1e7])) if ranks else rule

    model = replace(model, rules=tuple(map(changed, model.rules)))
    if model.kind != "scorecard":
        model = replace(model, default=changed(model.default))
    return replace(model, positive=1, value_column=rng.choice(texts)) if ranks else model
