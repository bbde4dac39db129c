"""No command destroys a file, or leaves one that could be taken for its output."""

import os
import subprocess
import sys
import time
from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("m.rules").write_text("IF x > 1 THEN a\nELSE b\n")


def test_what_a_killed_command_leaves_is_not_named_as_data(tmp_path):
    Path("out").mkdir()
    command = [sys.executable, "-m", "rulewright", "predict", "m.rules", "-", "--out", "out/p.csv"]
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen(command, stdin=subprocess.PIPE, env=environment) as waiting:
        while not any(Path("out").iterdir()) and waiting.poll() is None:
            time.sleep(0.01)
        waiting.kill()
    assert [path.suffix for path in Path("out").iterdir()] == [".partial"]
