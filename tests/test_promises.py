"""What was released keeps working. Add to these fixtures, and never change or remove one.

The stored ledger is opened in `contest/test_replay.py`.
"""

import io
import re
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import rulewright as rw
from tests.interface import interface

FIXTURES = Path(__file__).parent / "fixtures"
MODELS = sorted([*FIXTURES.glob("models-*/*.json"), *FIXTURES.glob("models-*/*.rules")])
PINNED = (FIXTURES / "interface.txt").read_text("utf-8").splitlines()


def test_no_public_name_argument_or_flag_has_gone_or_changed():
    assert sorted(set(PINNED) - set(interface())) == []


def test_whatever_is_public_is_pinned():
    assert sorted(set(interface()) - set(PINNED)) == [], "add them to fixtures/interface.txt"


def test_the_reference_has_every_public_name():
    page = (FIXTURES.parents[1] / "docs" / "reference.md").read_text("utf-8")
    names = {line.split(".")[-1] for line in PINNED if re.fullmatch(r"rw(\.\w+)+", line)}
    commands = {line.split()[-1] for line in PINNED if re.fullmatch(r"rulewright( [a-z]+)+", line)}
    modules = (rw, rw.heuristics, rw.selection, rw.space, rw.views)
    wanted = commands | (names & {*dir(rw.RuleModel), *(n for m in modules for n in m.__all__)})
    assert sorted(wanted - set(re.findall(r"\w+", page)) - {"origin", "from_text", "lines"}) == []


@pytest.mark.parametrize("path", MODELS, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_a_stored_model_opens_whole_and_answers_as_it_did(path, cli):
    outcome = cli("predict", path, path.with_name("rows.csv"), "--explain", "--proba")
    answers = pl.read_csv(io.StringIO(outcome.out)).drop("text")
    assert_frame_equal(answers, pl.read_csv(path.with_suffix(".answers.csv")))
    model, twin = rw.load(path), rw.load(path.with_suffix(".json"))
    assert str(model) == str(twin) and twin.origin["rows"] == 600


def test_every_kind_of_model_is_stored():
    assert {rw.load(path).kind for path in MODELS} == {"list", "set", "scorecard"}
