"""The positive class, several measures, and folds that lack a class."""

import warnings

import numpy as np
import pytest
from sklearn import metrics
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import StratifiedKFold, cross_validate
from sklearn.naive_bayes import GaussianNB

import rulewright as rw
from tests.contest.contestants import Stump, picks, planted

pytestmark = pytest.mark.usefixtures("simulated")

X, _ = planted()
NOISY = X[:, 0] + np.random.default_rng(1).normal(size=len(X))
RARE, THREE = NOISY > 1, np.digitize(NOISY, [-0.5, 1])
FOLDS = list(StratifiedKFold(3).split(X, THREE))
TWO = [GaussianNB(), RidgeClassifier()]


def errors(y, measures, contestants=TWO, **options):
    """The first contestant's mean error by each measure."""
    options = {"folds": FOLDS, "max_runs": 1, "budget": 9, "progress": False} | options
    trials = picks(rw.compare((X, y), contestants, measure=measures, **options))
    return np.mean([[trial.error, *(trial.other_errors or ())] for trial in trials], axis=0)


def by_scikit_learn(y, names, model=TWO[0]):
    found = cross_validate(model, X, y, scoring=names, cv=FOLDS)
    scores = [found[f"test_{name}"].mean() for name in names]
    return [-s if name.startswith("neg_") else 1 - s for name, s in zip(names, scores, strict=True)]


def test_the_spelling_of_the_labels_never_decides_the_positive_class():
    names = ["f1", "precision", "recall", "jaccard", "average_precision", "roc_auc"]
    names += ["neg_brier_score", "neg_log_loss"]
    expected = by_scikit_learn(RARE.astype(int), names)
    for rare, common in (("bad", "good"), ("yes", "no")):
        assert errors(np.where(RARE, rare, common), names) == pytest.approx(expected)
    with pytest.warns(rw.RulewrightWarning, match="positive class is 2, the rarer"):
        assert errors(np.where(RARE, 2, 1), names) == pytest.approx(expected)
    named = errors(np.where(RARE, 2, 1), names, positive="1")
    assert named == pytest.approx(by_scikit_learn((~RARE).astype(int), names))


def test_of_equally_common_classes_the_last_is_positive_and_a_notice_says_so():
    labels = np.where(np.median(NOISY) < NOISY, "a", "b")
    with pytest.warns(rw.RulewrightWarning, match="'b', the last in sorted order"):
        found = errors(labels, "recall")
    assert found == errors(labels, "recall", positive="b") != errors(labels, "recall", positive="a")


def test_a_model_without_probabilities_is_ranked_by_its_decisions():
    found = errors(np.where(RARE, "bad", "good"), "average_precision", TWO[::-1])
    assert found == pytest.approx(by_scikit_learn(RARE, ["average_precision"], TWO[1]))


def test_scorer_objects_follow_the_positive_class_or_name_it():
    y = np.where(RARE, "bad", "good")

    def found_share(truth, predicted, pos_label=None):
        return np.mean(predicted[truth == pos_label] == pos_label)

    scorers = [metrics.make_scorer(metrics.recall_score), metrics.make_scorer(found_share)]
    [expected] = by_scikit_learn(~RARE, ["recall"])
    assert errors(y, scorers, positive="good") == pytest.approx([expected] * 2)
    own = metrics.make_scorer(metrics.recall_score, pos_label="good")
    assert errors(y, [own, "recall"]) == pytest.approx([expected] * 2)
    with pytest.raises(rw.RulewrightError, match="several positive classes"):
        errors(y, own, positive="bad")


def test_one_of_many_classes_is_measured_against_the_rest():
    recalls = [
        np.mean(GaussianNB().fit(X[a], THREE[a]).predict(X[b][THREE[b] == 1]) == 1)
        for a, b in FOLDS
    ]
    assert errors(THREE, "recall", positive=1) == pytest.approx([1 - np.mean(recalls)])


def test_measures_of_all_classes_agree_with_scikit_learn():
    names = ["neg_log_loss", "neg_brier_score", "top_k_accuracy", "average_precision", "f1_macro"]
    names += [f"roc_auc_{how}" for how in ("ovr", "ovo", "ovr_weighted", "ovo_weighted")]
    assert errors(THREE, names) == pytest.approx(by_scikit_learn(THREE, names))


def test_probabilities_are_measured_over_all_classes_when_a_fold_lacks_one():
    y = THREE + 1
    y[FOLDS[0][1][0]] = 0  # The first fold does not train on it, and the others do not test it.
    losses, briers = [], []
    for train, test in FOLDS:
        model = GaussianNB().fit(X[train], y[train])
        chances = np.zeros((len(test), 4))
        chances[:, model.classes_] = model.predict_proba(X[test])
        of_the_truth = chances[np.arange(len(test)), y[test]]
        losses.append(-np.log(np.maximum(of_the_truth, 2.0**-52)).mean())
        briers.append(((chances - np.eye(4)[y[test]]) ** 2).sum(axis=1).mean())
    names = ["log-loss", "neg_brier_score", "roc_auc_ovr", "roc_auc_ovo", "top_k_accuracy"]
    found = errors(y, names, [(GaussianNB(), {}), "naive-bayes"])
    assert found[:2] == pytest.approx([np.mean(losses), np.mean(briers)])
    assert all(0 < error < 0.5 for error in found[2:])


def test_recall_at_a_review_budget_counts_tied_rows_in_proportion():
    # Of 20 rows, 4 are flagged and hold 3 of the 5 events.
    flag, y = np.tile([1] * 4 + [0] * 16, 2), np.tile([1, 1, 1, 0, 1, 1] + [0] * 14, 2)
    contest = {"folds": np.repeat([0, 1], 20), "max_runs": 1, "budget": 9}
    measures = ["recall@10%", "recall@0.6", "precision@20%"]
    result = rw.compare((flag[:, None], y), ["tree", "logistic"], measure=measures, **contest)
    assert result.datasets[0].measure == "1 − recall at 10%"
    assert result.datasets[0].majority_error == pytest.approx(0.9)
    first = picks(result)[0]
    assert [first.error, *first.other_errors] == pytest.approx([1 - 1.5 / 5, 1 - 4 / 5, 1 / 4])


@pytest.mark.slow
def test_segments_follow_the_positive_class_and_the_review_budget():
    y = np.where(RARE, "bad", "good")
    contest = {"positive": "good", "review": "30%", "folds": 2, "max_runs": 2, "budget": 9}
    result = rw.compare((X, y), ["segments", "tree"], **contest)
    assert result.datasets[0].measure == "1 − recall at 30%"
    assert result.datasets[0]["segments"].error < result.datasets[0].majority_error
    segments = result.refit("segments").estimator_
    assert (segments.positive, segments.review) == ("good", 0.3)


@pytest.mark.slow
def test_segments_compete_under_costs():
    result = rw.compare((X, RARE), ["segments", "tree"], cost="5:1", folds=2, max_runs=1, budget=9)
    assert result.datasets[0]["segments"].error < result.datasets[0].majority_error


def test_only_the_first_measure_picks_and_one_that_cannot_be_had_fails_no_run():
    contestants = [(Stump(1), {"column": [0]}), (LogisticRegression(C=1e-4), {"C": [1.0]})]
    contest = {"data": (X, RARE), "contestants": contestants, "folds": FOLDS, "budget": 9}
    alone = rw.compare(**contest, cost="3:1")
    several = rw.compare(**contest, cost="3:1", measure="cost, roc_auc, error")
    assert [t._replace(other_errors=None) for t in picks(several)] == picks(alone)
    assert [t.number for t in picks(alone)] == [2, 2, 2]
    assert all(t.other_errors[0] is None and t.other_errors[1] > 0 for t in picks(several))


def test_folds_without_the_positive_class_are_pointed_out():
    y = np.isin(np.arange(len(X)), FOLDS[0][1][:2]) | (np.arange(len(X)) == FOLDS[1][1][0])
    with pytest.warns(rw.RulewrightWarning, match="1 of the 3 test folds have no row"):
        result = rw.compare((X, y), TWO, measure=["error", "roc_auc"], folds=FOLDS, budget=9)
    assert [trial.other_errors[0] is None for trial in picks(result)] == [False, False, True]
    with pytest.raises(rw.RulewrightError, match="a fold lacks a class"):
        errors(y, "roc_auc")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"measure": "f1"}, "without a positive class"),
        ({"review": 0.1}, "without a positive class"),
        ({"positive": 7}, "names the class 7, which the data does not have"),
        ({"measure": "recall@500%"}, "share above 0"),
        ({"measure": {"error", "f1_macro"}}, "as a list"),
        ({"measure": ["error", "f1_macro"], "cost": "1=2"}, "go together"),
        ({"measure": ["error", lambda truth, predicted: 0]}, "must be a scorer"),
    ],
)
def test_mistakes_are_named(options, message):
    with warnings.catch_warnings(action="error"), pytest.raises(rw.RulewrightError, match=message):
        rw.compare((X, THREE), TWO, **options)
