"""What `encoding="frame"` hands to a contestant."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import rulewright as rw
from rulewright.contest.entrants import frames
from rulewright.tables.convert import as_table, take

pytestmark = pytest.mark.usefixtures("simulated")


def colours():
    rng = np.random.default_rng(0)
    colour = rng.choice(np.array(["red", "green", "blue", None]), 200)
    X = pd.DataFrame({"colour": pd.Categorical(colour), "size": rng.normal(size=200)})
    return X, np.where(colour == "green", "yes", "no")


def in_a_file(folder):
    X, y = colours()
    X.assign(y=y).to_csv(folder / "colours.csv", index=False)
    return folder / "colours.csv"


def contest(data, estimator):
    contestants = {"framed": {"estimator": estimator, "encoding": "frame"}, "tree": "tree"}
    return rw.compare(data, contestants, folds=2, max_runs=1, progress=False)


def test_lightgbm_runs_on_categories_from_a_frame_or_a_file(tmp_path):
    model = pytest.importorskip("lightgbm").LGBMClassifier(
        n_estimators=20, min_child_samples=5, verbose=-1, n_jobs=1
    )
    for data in (colours(), in_a_file(tmp_path)):
        result = contest(data, model)
        assert (result.datasets[0]["framed"].runs, result.datasets[0]["framed"].error) == (1, 0)
    new = pd.DataFrame({"colour": ["pink", "green"], "size": [0.0, 0.0]})
    assert result.refit("framed").predict(new).tolist() == ["no", "yes"]


@pytest.mark.parametrize("dtype", ["category", ["object", "string"]])
def test_a_pipeline_finds_its_columns_by_either_type(tmp_path, dtype):
    columns = make_column_transformer((OneHotEncoder(), make_column_selector(dtype_include=dtype)))
    result = contest(in_a_file(tmp_path), make_pipeline(columns, LogisticRegression()))
    assert (result.datasets[0]["framed"].runs, result.datasets[0]["framed"].error) == (1, 0)


def test_text_stays_text_and_levels_do_not_depend_on_the_rows(monkeypatch):
    grade = pd.Categorical(["high", "low", None], ["low", "high"], ordered=True)
    given = pd.DataFrame({"grade": grade, "kind": pd.Categorical([*"abc"]), "note": [*"xyz"]})
    table = as_table(given)
    categories = frames.category_columns(table, given)
    frame = frames.as_frame(take(table, rows=np.array([0, 2])), categories)
    pd.testing.assert_frame_equal(frame, given.iloc[[0, 2]].reset_index(drop=True))
    monkeypatch.setattr(frames, "find_spec", lambda _: None)
    frame = frames.as_frame(table, categories)
    assert frame.dtypes == [pl.Enum(["low", "high"]), pl.Enum([*"abc"]), pl.String]
    assert frames.category_columns(as_table(frame), frame) == categories
