import numpy as np
import pytest

import rulewright as rw
from rulewright.io.reader import Reader
from rulewright.learning.plan import settings_for
from rulewright.learning.validation import cross_validate
from rulewright.tables.convert import TrainingSet
from rulewright.tables.costs import class_weights, cost_matrix

CLASSES, COUNTS = ["bad", "good"], np.array([300.0, 700.0])
KINDS = [rw.RuleClassifier, rw.BoostedRuleClassifier]


@pytest.mark.parametrize("cost", [5, "5", "5:1", "10:2", "bad=5", {"bad": 5}, "0,5;1,0"])
def test_every_spelling_gives_one_matrix(cost):
    assert cost_matrix(cost, CLASSES, COUNTS).tolist() == [[0, 5], [1, 0]]


def test_a_ratio_is_about_the_rarer_class():
    assert cost_matrix("5:1", CLASSES, COUNTS[::-1]).tolist() == [[0, 1], [5, 0]]


def test_balanced_weights_even_out_the_classes():
    assert class_weights("balanced", CLASSES, COUNTS) * COUNTS == pytest.approx([500, 500])


@pytest.mark.parametrize(
    ("cost", "message"),
    [
        ("five", "cannot be read"),
        ("5:0", "cannot be read"),
        ("-2", "above 0"),
        ("nan", "above 0"),
        ("bda=5", "Did you mean 'bad'"),
        ("0,1,1;1,0,1", "2 by 2"),
        ("5,0;0,1", "diagonal"),
    ],
)
def test_mistakes(cost, message):
    with pytest.raises(rw.RulewrightError, match=message):
        cost_matrix(cost, CLASSES, COUNTS)


@pytest.mark.parametrize("kind", KINDS)
def test_costs_steer_the_search(kind):
    """A third of the middle group is bad: too few to refuse it, unless they cost more."""
    group = np.repeat([0, 1, 2], 300)
    y = np.where((group == 2) | ((group == 1) & (np.arange(900) % 3 == 0)), "bad", "good")
    X, groups = group[:, None], [[0], [1], [2]]
    assert list(kind().fit(X, y).predict(groups)) == ["good", "good", "bad"]
    assert list(kind(cost="bad=5").fit(X, y).predict(groups)) == ["good", "bad", "bad"]
    assert list(kind(class_weight={"bad": 5}).fit(X, y).predict(groups)) == ["good", "bad", "bad"]


@pytest.mark.parametrize("kind", KINDS)
def test_a_matrix_steers_the_head(kind):
    """Where a is commonest but calling c an a is ruinous, b is the cheapest answer."""
    y = ["a"] * 150 + ["b"] * 105 + ["c"] * 45 + ["c"] * 300
    X = np.repeat([0, 1], 300)[:, None]
    assert list(kind().fit(X, y).predict([[0], [1]])) == ["a", "c"]
    cost = [[0, 1, 1], [1, 0, 1], [10, 1, 0]]
    assert list(kind(cost=cost).fit(X, y).predict([[0], [1]])) == ["b", "c"]


@pytest.mark.parametrize("learner", ["default", "boosted"])
def test_on_credit_costs_beat_blindness_and_refusing_everyone(suite, learner):
    read = Reader(suite / "credit-g.arff").training()
    training = TrainingSet(read.table, read.labels, None)

    aware = cross_validate(training, settings_for(learner, {"cost": "5:1"}), 5)
    blind = cross_validate(training, settings_for(learner, {}), 5)

    def cost(validation):
        (_, bad_accepted), (good_refused, _) = validation.confusion.matrix
        return (5 * bad_accepted + good_refused) / 1000

    assert aware.cost == (pytest.approx(cost(aware)), "bad", pytest.approx(0.7))
    assert cost(aware) < min(cost(blind), 0.7)
