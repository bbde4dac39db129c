"""Whatever is being written when the disk fills, one message names it."""

import os
import re
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

pytestmark = pytest.mark.skipif(not Path("/dev/full").exists(), reason="no always full device")


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("m.rules").write_text("IF x > 1 THEN a\nELSE b\n")
    Path("d.csv").write_text("x,class\n" + "2,a\n0,b\n" * 2000)


def rulewright(*arguments, **options):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONUNBUFFERED"}
    command = [sys.executable, "-Bm", "rulewright", *arguments]
    done = subprocess.run(command, stderr=subprocess.PIPE, text=True, env=environment, **options)
    return done.returncode, done.stderr.splitlines()


@pytest.mark.parametrize(
    "command",
    [
        *(f"export m.rules --out full.{end}" for end in ("sql", "py", "pmml", "csv", "xlsx")),
        *(f"predict m.rules d.csv --out full.{end}" for end in ("xlsx", "parquet", "csv.gz")),
        *(f"heuristics plot laplace --out full.{end}" for end in ("png", "svg", "pdf")),
        "heuristics explore --out full.html",
        "report m.rules d.csv --out full.html",
        "score m.rules d.csv --out full.json",
    ],
)
def test_a_file(cli, command):
    *_, name = arguments = command.split()
    Path(name).symlink_to("/dev/full")
    code, _, err = cli(*arguments)
    assert code == 2 and err.count("Error") == 1 and f"{name}: there is no space left" in err


@pytest.mark.slow
def test_the_ledger(cli):
    Path("full.db").symlink_to("/dev/full")
    contestants = "--contestant", "tree", "--contestant", "knn"
    code, _, err = cli("compare", "d.csv", *contestants, "--ledger", "full.db")
    assert code == 2 and err.count("Error") == 1 and re.search("full.db.*(is full|no space)", err)


def test_the_footer_of_a_parquet_file(cli):
    import resource

    wide = pl.DataFrame({f"column {at}": [at] for at in range(300)}).with_columns(x=2)
    wide.write_parquet("wide.parquet")
    predict = "predict", "m.rules", "wide.parquet", "--keep", ",".join(wide.columns)
    assert cli(*predict, "--out", "p.parquet").code == 0
    size = Path("p.parquet").stat().st_size

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (size - 15_000, size - 15_000))

    code, [message] = rulewright(*predict, "--out", "p.parquet", preexec_fn=limit)
    assert code == 2 and "p.parquet: there is no space left" in message
    assert Path("p.parquet").stat().st_size == size


def test_standard_output():
    with Path("/dev/full").open("w") as full:
        code, [message] = rulewright("show", "m.rules", stdout=full)
    assert code == 2 and "standard output" in message


def test_the_working_copy_of_a_workbook_and_the_old_file_stays():
    import resource

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))

    Path("p.xlsx").write_text("old")
    code, [message] = rulewright(
        "predict", "m.rules", "d.csv", "--out", "p.xlsx", "--force", preexec_fn=limit
    )
    assert code == 2 and "workbook" in message and "TMPDIR" in message
    assert Path("p.xlsx").read_text() == "old"
