"""mlrl-seco, which pins an older scikit-learn and so runs in an environment of its own."""

import json
import os
import subprocess
import tempfile
import venv
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks.entrants import Fit, as_codes
from benchmarks.reporting import progress

REQUIREMENT = "mlrl-seco==0.12.3"


@cache
def _worker(environment):
    """Start the worker, making its environment first if need be. It ends when its input does."""
    python = environment.absolute() / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    if not python.exists():
        progress(f"Making {environment} for {REQUIREMENT}")
        venv.create(environment, with_pip=True)
    if subprocess.run([python, "-c", "import mlrl.seco"], capture_output=True).returncode:
        subprocess.run([python, "-m", "pip", "install", "--quiet", REQUIREMENT], check=True)
    return subprocess.Popen(
        [python, "-m", "benchmarks.seco_worker"],
        cwd=Path(__file__).parents[1],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )


def seco(environment, fold):
    worker = _worker(environment)
    rarer, commoner = fold.rarer_and_commoner
    X, X_test, nominal = as_codes(fold)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "fold.npz"
        np.savez(path, X=X, X_test=X_test, nominal=nominal, y=(fold.y == rarer).to_numpy())
        print(path, file=worker.stdin, flush=True)
        answer = worker.stdout.readline()
    if not answer:
        _worker.cache_clear()
        raise RuntimeError("the mlrl-seco worker ended")
    positive, rules, conditions, seconds = json.loads(answer)
    return Fit(np.where(positive, rarer, commoner), rules, conditions, seconds)
