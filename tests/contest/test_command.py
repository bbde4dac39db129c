import json
from html.parser import HTMLParser

import pytest

import rulewright as rw
from tests.contest.players import Stump, planted

pytestmark = pytest.mark.usefixtures("simulated")

TWO = ("--contestant", "naive-bayes", "--contestant", "tree", "--folds", 2)


def test_the_table_the_verdict_and_the_estimate(cli):
    code, out, err = cli("compare", "example:wine", *TWO, "--budget", "100ms")
    assert code == 0
    assert out.startswith("wine: 178 rows, 13 attributes, 2 folds. Each has 100 ms of CPU time")
    assert [line.split()[0] for line in out.splitlines()[3:6]] == ["contestant", *TWO[1:4:2]]
    assert "95% interval" in " ".join(out.split())
    assert "(the last column)" in err
    assert err.index("Estimated time") < err.index("1 of 2 folds done")


def test_json_and_files_for_two_data_sets(cli, tmp_path):
    files = {"--plot": "curves.png", "--ranks": "ranks.svg", "--report": "report.html"}
    flags = [part for flag, name in files.items() for part in (flag, tmp_path / name)]
    code, out, _ = cli("compare", "example:wine", "example:tic-tac-toe", *TWO, "--json", *flags)
    result = json.loads(out)
    assert (code, result["overall"]["verdict"]) == (0, "undecided")
    assert [dataset["name"] for dataset in result["datasets"]] == ["wine", "tic-tac-toe"]
    assert result["datasets"][0].keys() >= {"name", "budget_seconds", "verdict", "contestants"}
    assert result["datasets"][0]["contestants"][0].keys() >= {"name", "error", "seconds", "runs"}
    assert (tmp_path / "curves.png").read_bytes().startswith(b"\x89PNG")
    assert "critical difference" in (tmp_path / "ranks.svg").read_text()
    assert (tmp_path / "report.html").read_text().count('<img src="data:') == 3


def test_a_contest_file_and_flags_that_override_it(cli, tmp_path):
    (tmp_path / "contest.toml").write_text(
        'data = "example:wine"\nfolds = 4\nbudget = 9\n'
        'contestants = ["naive-bayes", {name = "mine",'
        'estimator = "sklearn.tree.DecisionTreeClassifier", parameters = {max_depth = 1},'
        'space = {max_depth = ["None"]}}]\nmax_runs = 2\n[reading]\nignore = "alcohol"'
    )
    _, out, _ = cli("compare", tmp_path / "contest.toml", "--folds", 2, "--json")
    [dataset] = json.loads(out)["datasets"]
    assert dataset["attributes"] == 12
    picks = [fold["pick"] for fold in dataset["contestants"][1]["folds"]]
    assert picks == ["DecisionTreeClassifier(max_depth=None)"] * 2


def test_names_stay_text():
    name = "<script>$\\bad{\x1b[2J$"
    result = rw.compare({name: planted()}, {name: Stump(), "_other": Stump(1)}, folds=2)
    assert "\x1b" not in rw.views.contest_text(result)
    tags, parser = [], HTMLParser()
    parser.handle_starttag = lambda tag, _: tags.append(tag)
    parser.feed(rw.views.contest_report(result))
    assert "img" in tags
    assert "script" not in tags


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--contestant", "tree"], "two or more contestants"),
        ([*TWO, "--contestant", "tre"], "Did you mean 'tree'"),
        ([*TWO, "--contestant", "relif+tree"], "Did you mean 'relief'"),
        ([*TWO, "--contestant", "forward+toolbox"], "cannot serve a toolbox"),
        ([*TWO, "--contestant", "sklearn.svm.SVR"], "cannot compete"),
        ([*TWO, "--contestant", "sklearn.svm.Nothing"], "Cannot make the estimator"),
        ([*TWO, "--budget", "soon"], "not a length of time"),
        ([*TWO, "--folds", 500], "too few for 500 folds"),
        ([*TWO, "--measure", "f1_macroo"], "Did you mean 'f1_macro'"),
        ([*TWO, "--measure", "f1"], "Cannot measure"),
        ([*TWO, "--groups", "alcohl"], "Did you mean 'alcohol'"),
        ([*TWO, "--controls"], "one wrapper against one filter"),
        ([*TWO, "--replay"], "needs the ledger"),
        ([*TWO, "--ranks", "ranks.png"], "two or more data sets"),
        ([*TWO, "--plot", "curves.bmp"], "End the name in .png"),
        ([*TWO, "--ledger", "same", "--report", "same"], "named twice"),
        ([*TWO, "absent.toml"], "Cannot read absent.toml"),
    ],
)
def test_mistakes_are_named(cli, arguments, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    code, out, err = cli("compare", "example:wine", *arguments)
    assert (code, out, list(tmp_path.iterdir())) == (2, "", [])
    assert message in err
