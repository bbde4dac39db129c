"""From an analyst's spreadsheet to the same answers from a database, by the command line alone."""

import io
import json
import random
import re

import polars as pl
import pytest

from tests.databases import DIALECTS, connect

LEARNERS = {"list": [], "set": ["--strategy", "set"], "scorecard": ["--learner", "boosted"]}


def loans():
    rng, rows = random.Random(0), []
    for _ in range(600):
        amount, months = round(rng.uniform(500, 20_000), 2), rng.choice([6, 12, 24, 36, 48])
        purpose = rng.choice(["Möbel", "Café", "Auto", "Bücher; Kurse"])
        risky = (amount > 12_000 and months > 12) or (purpose == "Café" and months > 24)
        bad = rng.random() < (0.85 if risky else 0.03)
        known = None if rng.random() < 0.04 else amount
        rows.append((known, months, purpose, "säumig" if bad else "gut"))
    return pl.DataFrame(rows, ["Höhe in €", "Monate", "Zweck", "Ausgang"], orient="row")


def save_as_a_german_spreadsheet(frame, path):
    lines = ["Kredite, Übersicht für 2024;;;", ";;;", ";".join(frame.columns)]
    for amount, months, purpose, outcome in frame.rows():
        written = "" if amount is None else f"{amount:,.2f}".translate(str.maketrans(",.", ".,"))
        lines.append(f'{written};{months};"{purpose}";{outcome}')
    path.write_bytes("\r\n".join(lines).encode("cp1252"))


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("kind", LEARNERS)
def test_from_a_spreadsheet_to_a_database(kind, dialect, cli, tmp_path, monkeypatch):
    def run(*arguments):
        outcome = cli(*arguments)
        assert outcome.code == 0, outcome.err
        return outcome.out

    def predictions(model):
        return pl.read_csv(io.StringIO(run("predict", model, "loans.csv", "--explain")))

    monkeypatch.chdir(tmp_path)
    frame = loans()
    save_as_a_german_spreadsheet(frame, tmp_path / "loans.csv")

    settings = ["--max-rules", 8, "--cost", "5:1", *LEARNERS[kind]]
    fit = json.loads(run("fit", "loans.csv", *settings, "--out", "learned.rules", "--json"))
    assert fit["kind"] == kind and 1 <= fit["n_rules"] <= 8
    before = json.loads(run("score", "learned.rules", "loans.csv", "--json"))
    assert before["rows"] == 600 and before["accuracy"] > 0.85

    learned = (tmp_path / "learned.rules").read_text("utf-8")
    assert "WEIGHTS [gut: 1, säumig: 5]" in learned
    # The new threshold is some loan's amount, so that one row lies exactly on it.
    threshold = frame["Höhe in €"].drop_nulls().sort()[450]
    test = '"Höhe in €" >' if '"Höhe in €" >' in learned else '"Höhe in €" <='
    edited, n_edits = re.subn(rf"{test} [\d.]+", f"{test} {threshold}", learned, count=1)
    assert n_edits == 1
    (tmp_path / "edited.rules").write_text(edited, "utf-8")

    after = json.loads(run("score", "edited.rules", "loans.csv", "--out", "final.json", "--json"))
    assert [rule["fires"] for rule in after["rules"]] != [rule["fires"] for rule in before["rules"]]
    answers = predictions("final.json")
    decisions = ["prediction", "rule"]
    assert not answers[decisions].equals(predictions("learned.rules")[decisions])

    with connect(dialect) as database:
        database.load(frame)
        for output in ("prediction", "rule", "probability"):
            run("export", "final.json", "--dialect", dialect, "--output", output, "--out", "x.sql")
            got = database.select((tmp_path / "x.sql").read_text("utf-8"))
            assert got == pytest.approx(answers[output].to_list())
