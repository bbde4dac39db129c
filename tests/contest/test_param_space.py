from itertools import islice

import pytest
from scipy.stats import loguniform

from rulewright import RulewrightError
from rulewright.contest.entrants.baselines import TOOLBOX, LearnerNeeds, order_of
from rulewright.contest.entrants.contestants import read_contestants
from tests.contest.contestants import Stump


def settings(space, seed=0, most=500):
    return list(islice(order_of(space, Stump())(seed), most))


def test_defaults_come_first_and_no_setting_twice():
    for space in ({"column": range(6)}, {"column": {"low": 1, "high": 5}}):
        first, *others = settings(space)
        assert first == {}
        assert sorted(setting["column"] for setting in others) == [1, 2, 3, 4, 5]


def test_the_seed_fixes_the_order():
    space = {"price": loguniform(1, 9), "rows": [1, 2]}
    assert settings(space, 1, 9) == settings(space, 1, 9) != settings(space, 2, 9)


def test_the_toolbox_tries_every_learner_before_any_second_setting():
    toolbox, _ = read_contestants(["toolbox", "tree"], 0, LearnerNeeds())
    first = islice(toolbox.settings(0), len(TOOLBOX))
    assert list(map(toolbox.text, first)) == [f"{name}()" for name in TOOLBOX]


@pytest.mark.parametrize(
    ("space", "message"),
    [
        ({"colum": [1]}, "Did you mean 'column'"),
        ({"column": []}, "no values"),
        ({"price": {"low": 0, "high": 1, "log": True}}, "above 0"),
        ("column", "Cannot read the space"),
    ],
)
def test_a_bad_space_is_refused(space, message):
    with pytest.raises(RulewrightError, match=message):
        settings(space)
