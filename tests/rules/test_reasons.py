import polars as pl
import pytest

from rulewright.rules import parse_rules
from rulewright.rules.decisions import decision_of
from rulewright.rules.rule import Rule
from rulewright.runtime.errors import RulewrightError
from tests.rules.policies import TABLE, annotated, random_table
from tests.rules.strategies import awkward_rows, random_model, reference_fires, reference_scores

pytestmark = pytest.mark.filterwarnings("ignore::rulewright.RulewrightWarning")


def reasons(model, n=4, label="bad", **row):
    found = parse_rules(model).reasons([row], label, n).row(0)
    return [text for text in found if text is not None]


def test_a_table_names_the_columns_that_cost_most_against_their_best_band():
    assert reasons(TABLE, income=900, home="rent", late=3) == ["R01", "late > 1", "R02"]
    assert reasons(TABLE, 1, income=900, home="rent", late=3) == ["R01"]
    assert reasons(TABLE, income=None, home="boat", late=0) == ["R09", "R02"]
    assert reasons(TABLE, income=3000, home="own", late=0) == []
    # Both cost 25 points, and the column that is printed first wins.
    assert reasons(TABLE, income=2000, home="own", late=1) == ["R01", "late > 0 AND late <= 1"]
    assert reasons(TABLE, label="good", income=900, home="rent", late=0) == ["late <= 0"]


def test_a_table_gives_one_total_and_its_rate():
    model = parse_rules(TABLE)
    rows = {"income": [900, 3000, 2000], "home": ["rent", "own", "own"], "late": [3, 0, 1]}
    assert model.total(rows).tolist() == [480, 600, 550]
    assert model.rate(rows)[:2] == pytest.approx([64 / (64 + 50), 1 / 51])
    assert model.predict(rows).tolist() == ["bad", "good", "good"]


LIST = """
R1: IF debt > 5 THEN bad
IF late > 2 THEN bad
R1: IF debt > 4 THEN bad
IF income > 50 THEN good
IF age < 21 THEN bad
IF age > 40 AND debt <= 1 THEN good
ELSE bad
"""


def test_a_list_names_the_rules_that_would_each_refuse_the_row():
    assert reasons(LIST, debt=6, late=3, income=9, age=20) == ["R1", "late > 2", "age < 21"]
    assert reasons(LIST, debt=6, late=0, income=60, age=20) == ["R1"]
    assert reasons(LIST, debt=0, late=0, income=60, age=20) == []


def test_the_default_is_explained_by_the_tests_that_the_row_failed():
    assert reasons(LIST, debt=2, late=0, income=9, age=50) == ["income <= 50", "debt > 1"]
    missing = reasons(LIST, debt=2, late=0, income=None, age=30)
    assert missing == ["income is missing", "age <= 40", "debt > 1"]
    named = LIST.replace("ELSE", "R9: ELSE")
    assert reasons(named, debt=2, late=0, income=9, age=50) == ["R9"]


def test_a_scorecard_adds_up_each_columns_rules():
    card = """
    IF x <= 5 THEN bad +30
    IF x > 3 THEN bad +20
    IF y > 1 AND z > 1 THEN good +25
    B7: IF y <= 1 AND x > 0 THEN good -40
    """
    assert reasons(card, x=4, y=0, z=0) == ["B7", "x > 3 AND x <= 5", "y <= 1"]
    assert reasons(card, x=9, y=2, z=2) == []
    assert parse_rules(card).total([{"x": 4, "y": 2, "z": 2}], "bad").tolist() == [25]


def walked(model, order, row, n):
    taken = {}
    for reason in order:
        if reference_fires(model, Rule(reason.conditions, 0), row):
            if reason.text is None:
                break
            taken.setdefault(reason.group, reason.text)
    return (*taken.values(), *[None] * n)[:n]


def test_any_model_follows_its_order_and_names_nothing_twice_or_favourable():
    given = 0
    for seed in range(80):
        model = annotated(random_table(seed) if seed % 4 == 3 else random_model(seed), seed)
        head, rows = seed % len(model.classes), awkward_rows(model, seed, 30)
        label, order = model.classes[head], decision_of(model).reasons(head)
        found = model.reasons(rows, label, 3)
        assert found.rows() == [walked(model, order, row, 3) for row in rows.iter_rows(named=True)]
        assert found.equals(parse_rules(str(model)).reasons(rows, label, 3))
        texts = [[text for text in row if text is not None] for row in found.rows()]
        assert all(len(set(row)) == len(row) for row in texts)
        given += sum(map(len, texts))
        if model.kind != "scorecard":
            assert list(map(bool, texts)) == [x == label for x in model.predict(rows).tolist()]
        elif model.scale:
            totals = [reference_scores(model, r)[1 - model.positive] for r in rows.to_dicts()]
            assert model.total(rows).tolist() == totals
    assert given > 1000


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda model, X: model.reasons(X, "a", 0), "number of reasons is 0"),
        (lambda model, X: model.reasons(X, "a", 10**9), "at most 100"),
        (lambda model, X: model.reasons(X, "d"), "'d'"),
        (lambda model, X: model.reasons(X), "Name the class whose reasons"),
        (lambda model, X: model.total(X), "no total"),
    ],
)
def test_bad_requests(ask, message):
    model = parse_rules("IF x > 2 THEN a\nIF x > 1 THEN b\nELSE c")
    with pytest.raises(RulewrightError, match=message):
        ask(model, pl.DataFrame({"x": [1.0]}))
