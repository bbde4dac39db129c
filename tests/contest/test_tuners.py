"""Contestants that tune themselves: asked and told, searching, or told their budget."""

import pickle
import sqlite3
import time
from contextlib import closing

import numpy as np
import pytest
from scipy.stats import loguniform, randint
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.linear_model import Ridge
from sklearn.model_selection import (
    GridSearchCV,
    HalvingGridSearchCV,
    HalvingRandomSearchCV,
    KFold,
    cross_val_score,
)
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

import rulewright as rw
from rulewright.contest.entrants.searches import Halved, read_search
from tests.contest.contestants import Stump, planted

optuna = pytest.importorskip("optuna")

COLUMNS = {"column": [0, 1, 2, 3]}
WIDE = {"column": randint(0, 4), "seed": randint(0, 1000)}
ONE_FOLD = [(np.arange(100), np.arange(100, 150))]


def contest(contestant, data=None, rival=None, **options):
    contestants = {"tuned": contestant, "rival": rival or Stump(1)}
    options = {"folds": ONE_FOLD, "progress": False} | options
    return rw.compare(data or planted(), contestants, **options)


def tuned(*arguments, **options):
    return contest(*arguments, **options).datasets[0]["tuned"]


def rows(ledger, columns="settings, status, validation, error"):
    with closing(sqlite3.connect(ledger)) as database:
        query = f"SELECT {columns} FROM trials WHERE contestant = 'tuned' ORDER BY fold, number"
        return database.execute(query).fetchall()


def interrupt(ledger, after):
    with closing(sqlite3.connect(ledger)) as database, database:
        database.execute("DELETE FROM folds")
        for (table,) in database.execute("SELECT name FROM sqlite_master").fetchall():
            if table in ("trials", "details"):
                database.execute(f"DELETE FROM {table} WHERE number > ?", [after])


class Listed:
    """Asks for each column once."""

    told = ()

    def __init__(self, seed):
        self.columns = [99, 2, 0, 1]

    def ask(self):
        return {"column": self.columns.pop(0)} if self.columns else None

    def tell(self, settings, error):
        Listed.told += ((settings["column"], error),)


class Timed(Stump):
    """Finds the right column only if it has a tenth of a second."""

    def __init__(self, seconds=None, overshoot=0.0, price=1 / 64):
        super().__init__(price=price)
        self.seconds, self.overshoot = seconds, overshoot

    def fit(self, X, y):
        end = time.process_time() + self.seconds + self.overshoot
        while self.overshoot and time.process_time() < end:
            pass
        self.column = int(self.seconds < 0.1)
        return super().fit(X, y)


def suggest(trial):
    return {"column": trial.suggest_int("column", 0, 4), "seed": trial.suggest_int("seed", 0, 99)}


def test_a_tuner_is_told_the_validation_error_by_the_contests_measure(simulated, tmp_path):
    Listed.told = ()
    spec = {"estimator": Stump(3), "tuner": Listed}
    one = tuned(spec, budget=9, cost="1=5", ledger=tmp_path / "ledger")
    errors = [row[2] or np.inf for row in rows(tmp_path / "ledger")[1:]]
    assert Listed.told == tuple(zip([99, 2, 0, 1], errors, strict=True))
    assert errors[0] == np.inf > errors[1] > 1
    assert (one.folds[0].pick, one.folds[0].ending) == ("Stump(column=0)", "settings")


@pytest.mark.parametrize(
    "contestant",
    [
        (Stump(3), suggest),
        {"estimator": Stump(3), "space": [WIDE, COLUMNS], "tuner": "optuna"},
        HalvingRandomSearchCV(Stump(3), WIDE, n_candidates=6),
    ],
    ids=["function", "dicts", "halving"],
)
def test_a_tuner_fills_its_budget_and_resumes_and_replays_alike(simulated, tmp_path, contestant):
    ledger = tmp_path / "ledger"
    options = {"budget": 0.5, "ledger": ledger}
    result = contest(contestant, **options)
    one, recorded = result.datasets[0]["tuned"], rows(ledger)
    assert 0.9 * 0.5 <= one.seconds <= 0.5
    assert "overran" not in one.unfinished
    assert "column=0" in one.folds[0].pick
    assert contest(contestant, **options, replay=True).to_dict() == result.to_dict()
    interrupt(ledger, after=11)
    contest(contestant, **options)
    assert rows(ledger) == recorded


def test_a_study_that_ignores_its_seed_cannot_be_replayed(simulated, tmp_path):
    spec = {"estimator": Stump(), "space": suggest, "tuner": lambda _: optuna.create_study()}
    options = {"budget": 9, "max_runs": 6, "ledger": tmp_path / "ledger"}
    assert contest(spec, **options).versions["optuna"] == optuna.__version__
    with pytest.raises(rw.RulewrightError, match="replay differs"):
        contest(spec, **options, replay=True)


@pytest.mark.filterwarnings("ignore:BruteForceSampler")
def test_an_exhaustive_study_ends_and_one_that_maximises_is_told_a_score(simulated):
    studies = []

    def make(seed):
        sampler = optuna.samplers.BruteForceSampler(seed=seed)
        studies.append(optuna.create_study(sampler=sampler, direction="maximize"))
        return studies[-1]

    one = tuned({"estimator": Stump(3), "space": COLUMNS, "tuner": make}, budget=9)
    assert (one.runs, one.folds[0].ending, one.unfinished) == (5, "settings", {})
    assert list(studies[-1].best_params.values()) == [0]


def test_with_no_stated_budget_a_search_is_first_fitted_as_given(simulated):
    X, y = planted()
    search = GridSearchCV(DecisionTreeClassifier(random_state=0), {"max_depth": [9, 1]}, cv=2)
    expected = 1 - cross_val_score(search, X, y, cv=KFold(2)).mean()
    one = tuned(search, rival=Stump(price=1), folds=KFold(2))
    assert (one.runs, one.error) == (1, pytest.approx(expected))
    halving = HalvingRandomSearchCV(Stump(3), WIDE, n_candidates=3, cv=2)
    assert 0.9 * 0.2 <= tuned(halving, rival=Stump(price=0.2)).seconds <= 0.2


def test_under_a_budget_a_grid_is_a_space(simulated):
    one = tuned(GridSearchCV(Stump(3), {"column": np.arange(4)}), budget=9)
    assert (one.runs, one.folds[0].pick) == (4, "GridSearchCV(column=0)")


def test_halving_keeps_groups_apart_and_raises_its_resource(simulated):
    class Watchful(Stump):
        def fit(self, X, y):
            self.seen_ = set(X[:, -1])
            return super().fit(X, y)

        def predict(self, X):
            leaks.append(bool(self.seen_ & set(X[:, -1])))
            return super().predict(X)

    (X, y), groups, leaks = planted(), np.arange(150) // 10, []
    search = HalvingGridSearchCV(Watchful(3), COLUMNS, resource="rows", max_resources=60)
    one = tuned(search, (np.c_[X, groups], y), groups=groups, budget=9)
    assert one.folds[0].pick == "HalvingGridSearchCV(column=0, rows=60)"
    assert len(leaks) > 18 and not any(leaks)


def test_halving_takes_regressors_weights_and_a_selector(simulated):
    X, _ = planted()
    search = HalvingRandomSearchCV(Ridge(1e6), {"alpha": loguniform(0.01, 1e6)}, n_candidates=6)
    options = {"sample_weight": 1 + np.arange(150) % 3, "budget": 0.2}
    one = tuned(search, (X, 3 * X[:, 0]), Ridge(), **options)
    assert one.error < 0.2 < 2 < one.one_run_error
    spec = {"estimator": HalvingRandomSearchCV(Stump(), {"seed": randint(0, 9)})}
    one = tuned(spec | {"selector": "info-gain"}, budget=0.2)
    assert one.runs > 2 and "x0" in one.folds[0].kept


def test_no_halving_is_started_that_might_not_end():
    search = read_search(HalvingRandomSearchCV(Stump(), WIDE))
    earlier = [Halved(9, 1.0, True), Halved(81, 4.0, True)]
    sizes = [search.candidates_for(left, earlier, 0.01) for left in (1000, 20, 5, 2)]
    assert sizes == [729, 162, 18, None]
    assert search.candidates_for(1000, [*earlier, Halved(200, 1.0, False)], 0.01) == 100


TOLD = {"estimator": Timed(), "budget_parameter": "seconds"}


def test_a_learner_is_told_what_is_left_after_a_short_run(simulated, tmp_path, capsys):
    options = {"budget": 2, "ledger": tmp_path / "ledger"}
    one = tuned(TOLD, **options)
    told = [row[0] for row in rows(tmp_path / "ledger")]
    assert told == ["Timed(seconds=0.02)", "Timed(seconds=1.9)"]
    assert one.error < 0.2 < 0.3 < one.one_run_error
    assert tuned(TOLD, **options, replay=True, progress=True).error == one.error
    assert "taken as recorded" in capsys.readouterr().err
    assert tuned(TOLD, budget=2, max_runs=1).folds[0].pick == "Timed(seconds=1.92)"


def test_with_no_stated_budget_a_told_learner_gets_its_own_time_or_the_slowest_runs(simulated):
    own = TOLD | {"parameters": {"seconds": 3}}
    assert contest(own).datasets[0].budget_seconds == 3
    assert tuned(own, rival=Stump(price=10)).folds[0].pick == "Timed(seconds=9.58)"


def test_our_tuned_classifier_keeps_a_limit_of_its_own(simulated):
    own = rw.TunedRuleClassifier("20ms")
    assert tuned(own, budget=9).folds[0].pick == "TunedRuleClassifier(budget=0.02)"
    assert tuned(rw.TunedRuleClassifier(trials=1), budget=9).runs == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    "contestant", [(Stump(3), suggest), HalvingRandomSearchCV(Stump(3), WIDE), TOLD]
)
def test_a_tuner_is_refitted_by_tuning_on_all_rows(simulated, contestant):
    X, y = planted()
    model = contest(contestant, budget=0.3).refit("tuned")
    assert model.estimator_.means_[1] == pytest.approx(X[y == 1, 0].mean())
    assert (pickle.loads(pickle.dumps(model)).predict(X) == y).mean() > 0.85


def test_a_search_that_cannot_be_told_is_named(simulated):
    with pytest.warns(rw.RulewrightWarning, match="tuned holds a search.*budget_parameter"):
        contest(make_pipeline(GridSearchCV(Stump(), COLUMNS, cv=2)), budget=9)


def test_mistakes_are_refused_before_any_run(tmp_path):
    study = optuna.create_study()
    for spec, message in [
        ({"tuner": study, "space": COLUMNS}, "cannot serve every fold"),
        ({"tuner": lambda _: study, "space": COLUMNS}, "share a study"),
        ({"tuner": "optuna"}, "needs a space"),
        ({"tuner": "optuna", "space": {"colum": [1]}}, "Did you mean 'column'"),
        ({"tuner": "hyperopt"}, "not a tuner"),
        ({"tuner": Listed, "space": COLUMNS}, "Leave out the space"),
        ({"budget_parameter": "prize"}, "Did you mean 'price'"),
        ({"budget_parameter": "price", "space": COLUMNS}, "no space or tuner"),
    ]:
        with pytest.raises(rw.RulewrightError, match=message):
            contest({"estimator": Stump()} | spec)


@pytest.mark.slow
def test_in_a_real_worker_tuners_use_their_time_and_compilation_is_free():
    def cautious(p, n):
        return (p + 1) / (p + 3 * n + 2)

    contestants = {
        "optuna": (Stump(3), suggest),
        "late": {"estimator": Timed(overshoot=0.02), "budget_parameter": "seconds"},
        "ours": "tuned",
        "function": rw.RuleClassifier(cautious),
        "in a space": (rw.RuleClassifier(), {"heuristic": [lambda p, n: p - 2 * n]}),
    }
    result = rw.compare(planted(), contestants, budget=0.4, folds=2, workers=1, progress=False)
    asked, late, ours, function, in_a_space = result.datasets[0].contestants
    assert min(fold.seconds for one in (asked, late) for fold in one.folds) >= 0.9 * 0.4
    assert (late.runs, ours.runs, function.runs, in_a_space.runs) == (2, 2, 1, 2)
    assert function.seconds < 0.03
