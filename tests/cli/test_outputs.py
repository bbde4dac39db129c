"""No command destroys a file, or leaves one that could be taken for its output."""

import os
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import openpyxl
import polars as pl
import pytest
from matplotlib.figure import Figure

import rulewright as rw

ROWS = pl.DataFrame({"id": ["p", "q", "r", "s"] * 10, "x": [0, 2, 3, 4] * 10}).with_columns(
    y=pl.when(pl.col("x") > 1).then(pl.lit("a")).otherwise(pl.lit("b"))
)
TABLES = ("csv", "tsv", "csv.gz", "parquet", "xlsx")
PICTURES = ("png", "svg", "pdf")
TWO = "--contestant tree --contestant knn --max-runs 1 --folds 2 --workers 1"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("m.rules").write_text("IF x > 1 THEN a\nELSE b\n")
    Path("n.rules").write_text("IF x > 2 THEN a\nELSE b\n")
    rw.load("m.rules").recount(ROWS, ROWS["y"]).save("m.json")
    ROWS.write_csv("d.csv")


@pytest.fixture
def run(cli):
    return lambda command: cli(*command.split())


@pytest.fixture
def refused(run):
    """Run a command that must change no file, and return its message."""

    def contents():
        return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}

    def attempt(command):
        before = contents()
        code, out, err = run(command)
        assert (code, out) == (2, "") and err.startswith("Error: "), (command, err)
        assert contents() == before
        return err

    return attempt


def database(name):
    with closing(sqlite3.connect(name)) as bank:
        bank.executescript("CREATE TABLE t (x, y); INSERT INTO t VALUES (0, 'b'), (2, 'a')")


WRITERS = [
    *(f"show m.json --out o.{end}" for end in ("json", "rules")),
    "fit d.csv --out o.json",
    "score m.json d.csv --out o.json",
    "cut m.json --cost 2 --out o.json",
    "cut m.json --plot o.png",
    "subgroups d.csv --out o.rules",
    "subgroups d.csv --plot o.svg",
    "select d.csv --plot o.svg",
    *(f"predict m.json d.csv --keep id,y --explain --proba --rate --out o.{end}" for end in TABLES),
    "predict m.json d.csv --reasons 2 --positive a --out o.csv",
    *(f"diff m.rules n.rules d.csv --keep id --out o.{end}" for end in TABLES),
    *(f"export m.json --out o.{end}" for end in ("sql", "py", "pmml", "csv", "parquet", "xlsx")),
    "export m.json --format polars --out o.py",
    "export m.json --format table --out o.xlsx",
    "report m.json d.csv --out o.html",
    "heuristics explore --out o.html",
    *(f"heuristics plot laplace --out o.{end}" for end in PICTURES),
    *(
        pytest.param(command, marks=pytest.mark.slow)
        for command in (
            "fit example:wine --trials 3 --plot-front o.png",
            f"compare d.csv {TWO} --plot o.png",
            f"compare d.csv {TWO} --report o.html",
        )
    ),
]


@pytest.mark.parametrize("command", WRITERS)
def test_another_file_needs_force_and_an_earlier_output_does_not(run, refused, command):
    out = Path(command.split()[-1])
    shutil.copy("d.csv", out)
    assert "--force" in refused(command)
    assert run(f"{command} --force").code == 0
    assert out.read_bytes() != Path("d.csv").read_bytes()
    assert run(command).code == 0


def test_no_kind_of_output_replaces_another(run, refused):
    commands = ["show m.json", "predict m.json d.csv", "diff m.rules n.rules d.csv"]
    formats = ("sql", "python", "polars", "pmml", "table", "xlsx")
    commands += [f"export m.json --format {name}" for name in formats]
    commands += ["report m.json d.csv"]
    for first in commands:
        assert run(f"{first} --out o --force").code == 0
        for second in set(commands) - {first}:
            assert "--force" in refused(f"{second} --out o")
    assert run("heuristics explore --out m.html").code == 0
    assert "--force" in refused("report m.json d.csv")


def test_a_users_own_file_of_the_same_format_is_no_earlier_output(refused):
    database("bank.db")
    ROWS.write_json("rows.json")
    pl.DataFrame({"prediction": ["mine"]}).write_excel("rows.xlsx", worksheet="Table")
    ROWS.write_parquet("rows.parquet")
    ROWS.with_columns(prediction="y").write_csv("judged.csv")
    Path("broken.parquet").write_bytes(b"PAR1 and no more")
    Path("mine.sql").write_text("/* Rulewright gave me the idea. */ SELECT 1")
    Path("mine.py").write_text("import rulewright")
    Path("explorer.html").write_text("<!DOCTYPE html><title>Heuristics in PN space</title>")
    for end in PICTURES:
        Figure().savefig(f"pn-space.{end}")
    for command in (
        *(f"fit d.csv --out {name}" for name in ("bank.db", "rows.json", "m.rules")),
        *(f"export m.json --out {name}" for name in ("mine.sql", "mine.py", "rows.xlsx", "d.csv")),
        *(f"predict m.json d.csv --out {name}" for name in ("bank.db", "rows.xlsx", "judged.csv")),
        *(f"predict m.json d.csv --out {name}.parquet" for name in ("rows", "broken")),
        *(f"heuristics plot laplace --out pn-space.{end}" for end in PICTURES),
        "heuristics plot laplace",
        "heuristics explore",
        "select d.csv --out judged.csv",
    ):
        assert "--force" in refused(command)
    assert "not a ledger" in refused(f"compare d.csv {TWO} --ledger bank.db --force")


def test_an_output_that_the_user_has_added_to_is_kept(run, refused):
    run("predict m.json d.csv --out p.csv")
    pl.read_csv("p.csv").with_columns(checked=True).write_csv("p.csv")
    assert "--force" in refused("predict m.json d.csv --out p.csv")
    run("export m.json --out m.xlsx")
    book = openpyxl.load_workbook("m.xlsx")
    book["Apply"]["A2"] = 3
    book.save("m.xlsx")
    assert "--force" in refused("export m.json --out m.xlsx")


def test_a_model_replaces_a_printed_model_an_empty_file_or_a_device(run):
    Path("printed.rules").write_text(run("fit d.csv").out, "utf-8")
    Path("empty.json").touch()
    for out in ("printed.rules", "empty.json", os.devnull):
        assert run(f"show m.json --out {out}").code == 0


@pytest.mark.parametrize("name", ["m.csv", "m.XLSX", "m.sql", "m.json.gz", "-"])
def test_a_model_is_not_saved_under_a_misleading_name(refused, name):
    assert "the model" in refused(f"fit d.csv --force --out {name}")


@pytest.mark.parametrize(
    "command",
    [
        "show m.json --out m.json",
        "show m.json --out link.json",
        "show link.json --out hard.json",
        "cut m.json --cost 2 --out m.json",
        "score m.json d.csv --out m.json",
        "export m.json --format sql --out m.json",
        "fit d.csv --start-from m.json --out m.json",
        "fit d.csv --test rows.svg --trials 1 --plot-front rows.svg",
        "fit sqlite:///bank.db --out bank.db",
        "fit duckdb:///bank.db --out bank.db",
        "fit lake --out lake/rows.json",
        "fit ~/lake/*.json --out lake/rows.json",
        "fit d.csv --start-from front/1-conditions.json --trials 1 --save-front front",
        "predict m.json *.csv --out d.csv",
        "diff m.rules n.rules d.csv --out d.csv",
        "select d.csv --out d.csv",
        "select rows.svg --plot rows.svg",
        "subgroups rows.svg --plot rows.svg",
        "report m.json rows --out rows",
        "heuristics plot --model m.json --test rows.svg --out rows.svg",
        f"compare lake {TWO} --report lake/rows.json",
        f"compare sqlite:///bank.db {TWO} --ledger bank.db",
        "compare contest.toml --report contest.toml",
        "compare contest.toml --report d.csv",
    ],
)
def test_not_even_force_replaces_an_input(refused, command, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    Path("link.json").symlink_to("m.json")
    Path("hard.json").hardlink_to("m.json")
    Path("contest.toml").write_text('data = "d.csv"')
    database("bank.db")
    for name in ("lake", "front"):
        Path(name).mkdir()
    ROWS.write_json("lake/rows.json")
    shutil.copy("m.json", "front/1-conditions.json")
    for name in ("rows", "rows.svg"):
        ROWS.write_csv(name)
    assert "also an input" in refused(f"{command} --force")


def test_standard_input_is_an_input():
    command = [sys.executable, "-m", "rulewright", "select", "-", "--out", "d.csv", "--force"]
    with Path("d.csv").open() as rows:
        done = subprocess.run(command, stdin=rows, capture_output=True, text=True)
    assert done.returncode == 2 and "also an input" in done.stderr


@pytest.mark.parametrize(
    "command",
    [
        "cut m.json --cost 2 --out o.png --plot o.png",
        "select d.csv --out o.png --plot link.png",
        "fit d.csv --trials 1 --out o --save-front o",
        "fit d.csv --trials 1 --out front/2-conditions.json --save-front front",
    ],
)
def test_two_outputs_are_not_one_file(refused, command):
    Path("link.png").symlink_to("o.png")
    Path("front").mkdir()
    assert "named twice" in refused(f"{command} --force")


def test_a_front_takes_the_place_of_an_earlier_one(run, refused):
    Path("front").mkdir()
    shutil.copy("m.json", "front/99-conditions.json")
    fit = "fit d.csv --trials 1 --save-front front"
    assert run(f"{fit} --max-rules -1").code == 2 and Path("front/99-conditions.json").exists()
    for _ in range(2):
        assert run(f"{fit} --out front/chosen.json").code == 0
    assert run(fit.replace("front front", "front fresh")).code == 0
    assert {path.name for path in Path("front").iterdir()} == {
        "chosen.json",
        *(path.name for path in Path("fresh").iterdir()),
    }
    assert "chosen.json" in refused(fit)
    assert run(f"{fit} --force").code == 0 and Path("front/chosen.json").exists()
    Path("front/7-conditions.json").write_text("mine")
    assert "--force" in refused(f"{fit} --out front/chosen.json")


def test_what_a_killed_command_leaves_is_not_named_as_data(tmp_path):
    Path("out").mkdir()
    command = [sys.executable, "-m", "rulewright", "predict", "m.rules", "-", "--out", "out/p.csv"]
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen(command, stdin=subprocess.PIPE, env=environment) as waiting:
        while not any(Path("out").iterdir()) and waiting.poll() is None:
            time.sleep(0.01)
        waiting.kill()
    assert [path.suffix for path in Path("out").iterdir()] == [".partial"]
