import random

import numpy as np
import polars as pl
import pytest
from sklearn import metrics

from rulewright.rules import parse_rules
from rulewright.rules.assess.confusion import confusion_of
from rulewright.rules.assess.evaluate import evaluate, remarks
from rulewright.rules.assess.fingerprint import is_training_data, with_fingerprint
from rulewright.rules.json_format import from_json, to_json
from rulewright.rules.model import as_model
from rulewright.runtime.errors import RulewrightError, RulewrightWarning
from rulewright.tables.convert import as_table
from rulewright.tables.labels import as_labels
from tests.rules.strategies import (
    KINDS,
    awkward_rows,
    random_model,
    reference_fires,
    reference_rule,
)

X = {"x": [0, 1, 2, 3]}


def test_figures_equal_scikit_learns():
    rng = np.random.default_rng(0)
    true, predicted, w = rng.integers(0, 3, 99), rng.integers(0, 3, 99), rng.random(99)
    confusion = confusion_of("abc", true, predicted, w)
    assert np.allclose(confusion.matrix, metrics.confusion_matrix(true, predicted, sample_weight=w))
    balanced = metrics.balanced_accuracy_score(true, predicted, sample_weight=w)
    assert confusion.balanced_accuracy == pytest.approx(balanced)
    ours = [(c.precision, c.recall, c.f1, c.rows) for c in confusion.by_class]
    theirs = metrics.precision_recall_fscore_support(true, predicted, sample_weight=w)
    assert np.allclose(np.transpose(ours), theirs)


@pytest.mark.parametrize("kind", KINDS)
def test_recounting_equals_the_reference(kind):
    for seed in range(15):
        model, rng = random_model(seed, kind, labels="str"), random.Random(seed)
        frame = awkward_rows(model, seed, unseen=False)
        y, weights = rng.choices(model.classes, k=60), rng.choices([0, 1, 2.5], k=60)
        expected = np.zeros((model.n_rules + 1, len(model.classes)))
        for row, label, weight in zip(frame.iter_rows(named=True), y, weights, strict=True):
            fired = [at for at, rule in enumerate(model.rules) if reference_fires(model, rule, row)]
            counted = [reference_rule(model, row)] if kind == "list" else fired or [-1]
            expected[counted, model.classes.index(label)] += weight
        expected /= np.mean([weight for weight in weights if weight])  # Ratios average one row.
        again = model.recount(frame, y, weights)
        counts = [rule.counts for rule in (*again.rules, again.default)]
        np.testing.assert_allclose(counts, expected, rtol=1e-8)


def test_rules_that_never_fire_or_are_shadowed():
    rules = ["x > 2 THEN a", "x > 1 THEN a", "x >= 2 THEN b", "x > 9 THEN b"]
    model = parse_rules("#\n" + "".join(f"IF {rule}\n" for rule in rules) + "ELSE b")
    assert remarks(model, evaluate(model, X, list("bbaa"))) == [
        "Rule 3 (line 4) is shadowed: every row that it fires on is decided by rules 1, 2.",
        "Rule 4 (line 5) never fires: no row meets its conditions.",
    ]
    scorecard = parse_rules("".join(f"IF {rule} +1\n" for rule in rules))
    assert len(remarks(scorecard, evaluate(scorecard, X, list("bbaa")))) == 1


def test_in_a_set_a_later_rule_can_shadow():
    model = parse_rules("RULE SET\nIF x > 2 THEN a\nIF x > 1 THEN b [9 rows | b: 9]\nELSE a")
    assert evaluate(model, X, list("aabb")).rules[0].shadowed_by == (2,)


@pytest.mark.parametrize(
    ("classes", "y"),
    [
        (("1", "0"), ["0", "0", "1", "1"]),
        (('"1"', '"0"'), [0.0, 0.0, 1.0, 1.0]),
        (("yes", "no"), [False, False, True, True]),
        (("true", "false"), ["no", "no", "yes", "yes"]),
    ],
)
def test_labels_that_changed_type_are_the_same_classes(classes, y):
    model = parse_rules("IF x > 1 THEN {}\nELSE {}".format(*classes))
    assert evaluate(model, X, y).confusion.accuracy == 1


def test_classes_that_the_model_lacks_count_as_mistakes():
    model = parse_rules("IF x > 1 THEN a\nELSE b")
    with pytest.warns(RulewrightWarning, match="holds 'c'"):
        again = model.recount(X, list("bbac"))
    assert again.classes == ("a", "b", "c") and again.rules[0].counts == (1, 0, 1)
    with pytest.raises(RulewrightError, match="Check the target"):
        evaluate(model, X, list("uuvv"))
    with pytest.raises(RulewrightError, match="4 rows, but y has 2"):
        evaluate(model, X, list("ab"))


def test_a_misspelt_class_gets_the_nearest_label():
    model = parse_rules("IF x > 2 THEN good\nIF x > 1 THEN goood\nELSE bad")
    with pytest.warns(RulewrightWarning, match=r"'goood'.*line 2.*Did you mean 'good'"):
        evaluate(model, X, ["bad", "bad", "good", "good"])


def test_a_model_knows_its_training_rows_in_any_order():
    frame, y = pl.DataFrame({"x": [0.0, 1, None, 3]}), list("bbaa")
    plain = parse_rules("IF x > 1 THEN a\nELSE b")
    model = as_model(from_json(to_json(with_fingerprint(plain, as_table(frame), as_labels(y)))))
    assert is_training_data(model, frame.reverse(), y[::-1]) is True
    assert is_training_data(model, frame, y[::-1]) is False
    assert is_training_data(model, frame[:3], y[:3]) is False
    assert is_training_data(model, frame + 1, y) is False
    assert is_training_data(plain, frame, y) is None
