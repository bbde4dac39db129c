import random
from dataclasses import replace

import pandas as pd
import pytest

from rulewright.rules import parse_rules
from rulewright.rules.assess.share import Share
from rulewright.runtime.errors import RulewrightError
from tests.rules.policies import TABLE, annotated, random_table
from tests.rules.strategies import awkward_rows, random_model

pytestmark = pytest.mark.filterwarnings("ignore::rulewright.RulewrightWarning")

OLD = """
IF debt > 5 AND job in {a, b} THEN bad
R2: IF late > 2 THEN bad
IF age < 21 THEN bad
IF income > 50 THEN good
IF home = own THEN good
IF cars > 1 THEN good
ELSE bad
"""
NEW = """
TARGET class [good, bad]
IF cars > 1 THEN good
IF job in {b, a} AND debt > 5 THEN bad
R2: IF missed > 0 THEN bad  # New source
IF income > 40 THEN good
IF home in {own} THEN good
IF fraud = true THEN bad
ELSE good
"""


def summary(found):
    return [(one.change, one.old_rule, one.new_rule, *one.what) for one in found.changes]


def test_rules_added_dropped_changed_and_moved():
    found = parse_rules(OLD).diff(parse_rules(NEW))
    assert summary(found) == [
        ("dropped", 3, None),
        ("changed", 6, 1, "order"),
        ("changed", 2, 3, "conditions", "comment"),
        ("changed", 4, 4, "conditions"),
        ("added", None, 6),
        ("changed", 0, 0, "class"),
    ]
    assert (found.unchanged, found.settings, len(found.to_frame())) == (2, (), 6)
    assert "rule 4: conditions\n  - IF income > 50 THEN good\n  + IF income > 40" in str(found)


def test_a_table_changes_by_its_bands_and_its_cutoff():
    edited = TABLE.replace("1200", "1000").replace("+40", "+45").replace("FF 520", "FF 530")
    found = parse_rules(TABLE).diff(parse_rules(edited))
    assert summary(found) == [
        ("changed", 1, 1, "conditions"),
        ("changed", 2, 2, "conditions"),
        ("changed", 9, 9, "points"),
    ]
    assert found.settings == (("cutoff", "520", "530"),)
    assert "  - late <= 0  +40\n  + late <= 0  +45" in str(found)


def test_new_counts_that_reorder_a_set_are_a_change():
    text = "RULE SET\nIF x > 1 THEN a [9 rows | a: 9]\nIF y > 1 THEN b [5 rows | b: 5]\nELSE a"
    old = parse_rules(text)
    assert [one.what for one in old.diff(parse_rules(text.replace("5", "50"))).changes] == [
        ("order",)
    ]
    found = old.diff(parse_rules(text.replace("5", "6")))
    assert (found.changes, found.recounted) == ((), 1)


def test_no_edit_that_changes_a_prediction_goes_unreported():
    swapped = 0
    for seed in range(60):
        rng = random.Random(seed)
        old = annotated(random_table(seed) if seed % 5 == 4 else random_model(seed), seed)
        same = old.diff(parse_rules(str(old)))
        assert (same.changes, same.settings, same.recounted) == ((), (), 0)
        rules = rng.sample(old.rules, old.n_rules if old.scale else rng.randint(0, old.n_rules))
        new = replace(old, rules=tuple(rules))
        rows = awkward_rows(old, seed, 30)
        found = old.diff(new, rows)
        differs = old.predict(rows) != new.predict(rows)
        assert found.rows["swapped"].to_list() == differs.tolist()
        assert sum(one.rows for one in found.swaps if one.swap != "none") == differs.sum()
        assert found.changes or not differs.any()
        assert [one.change for one in found.changes].count("dropped") == old.n_rules - len(rules)
        swapped += differs.any()
    assert swapped > 12


def test_the_rows_that_swap_and_their_event_rates():
    old = parse_rules("IF x > 5 THEN 1\nELSE 0")
    new = parse_rules('TARGET y ["1", "0"]\nIF x > 2 AND x <= 7 THEN "1"\nELSE "0"')
    X = pd.DataFrame({"x": range(10)}, index=list("abcdefghij"))
    found = old.diff(new, X, [0, 0, 0, 1, 0, 0, 1, 1, 1, 1], positive=1)
    assert [(one.swap, one.rows, one.event_rate) for one in found.swaps] == [
        ("in", 3, pytest.approx(1 / 3)),
        ("out", 2, 1),
        ("none", 3, 0),
        ("none", 2, 1),
    ]
    assert (found.swaps[0].low, found.swaps[0].high) == pytest.approx(Share(1 / 3, 3).interval())
    assert "".join(found.rows.index[found.rows["swapped"]]) == "defij"
    weighted = old.diff(new, X, [0, 0, 0, 1] + [0] * 6, positive=1, sample_weight=range(10))
    assert weighted.swaps[0].event_rate == pytest.approx(3 / 12)


def test_what_cannot_be_compared():
    model = parse_rules(OLD)
    with pytest.raises(RulewrightError, match="no class in common"):
        model.diff(parse_rules("IF x > 1 THEN a\nELSE b"))
    with pytest.raises(RulewrightError, match="Give a RuleModel"):
        model.diff("new.json")
