import polars as pl
import pytest

from rulewright import RulewrightError
from rulewright.learning.growing.trace import refinement_path

# Of 16 rows, the 3 red ones of size 5 or more are "yes".
X = pl.DataFrame({"colour": ["red"] * 7 + ["blue"] * 9, "size": [1, 2, 3, 3, 5, 6, 7] * 2 + [8, 9]})
Y = ["no"] * 4 + ["yes"] * 3 + ["no"] * 9


def test_the_path_runs_from_the_empty_rule_to_a_pure_one():
    path = refinement_path(X, Y, heuristic="precision")
    assert [step[:3] for step in path] == [
        ("true", 3, 13),
        ("colour = red", 3, 4),
        ("size > 4", 3, 0),
    ]


def test_rivals_are_the_losers_best_first():
    first = refinement_path(X, Y, heuristic="precision")[1]
    precisions = [step.p / (step.p + step.n) for step in (first, *first.rivals)]
    assert precisions == sorted(precisions, reverse=True)
    assert first.rivals[0][:3] == ("size > 4", 3, 5)
    assert refinement_path(X, Y, heuristic="precision", n_rivals=1)[1].rivals == first.rivals[:1]
    assert refinement_path(X, Y, n_rivals=0)[1].rivals == ()


def test_a_tighter_threshold_is_shown_as_its_own_step():
    x, y = [1] * 9 + [3] * 6 + [5] * 5, [0] * 9 + [1] * 5 + [0] + [1] * 5
    path = refinement_path(pl.DataFrame({"x": x}), y, positive=1, heuristic="accuracy")
    assert [step[:3] for step in path[1:]] == [("x > 2", 10, 1), ("x > 4", 5, 0)]


def test_class_weights_and_limits_are_heeded():
    path = refinement_path(X, Y, positive="no", sample_weight=[2] * 16, columns=["colour"])
    assert [step[:3] for step in path] == [("true", 26, 6), ("colour = blue", 18, 0)]
    assert len(refinement_path(X, Y, max_conditions=1)) == 2


def test_an_unknown_class_is_refused():
    with pytest.raises(RulewrightError, match="Did you mean 'yes'"):
        refinement_path(X, Y, positive="yess")
