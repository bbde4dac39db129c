"""How long commands take as whole processes."""

import argparse
import os
import shutil
import subprocess
import sysconfig
import tempfile
from pathlib import Path

from benchmarks import ONE_THREAD
from benchmarks.reporting import Report
from benchmarks.timing import timed


def time_commands(data, scratch, report):
    program = shutil.which("rulewright", path=sysconfig.get_path("scripts"))
    # As a user runs it: with the libraries' own threads, and at first with nothing compiled.
    environment = {name: value for name, value in os.environ.items() if name not in ONE_THREAD}
    environment |= {name: str(scratch / name) for name in ("NUMBA_CACHE_DIR", "XDG_CACHE_HOME")}

    def run(arguments):
        done = subprocess.run(
            [program, *arguments], env=environment, capture_output=True, text=True
        )
        if done.returncode:
            raise SystemExit(f"rulewright {arguments[0]} failed:\n{done.stderr}")

    model = scratch / "model.json"
    for what, arguments, repeats, most in (
        ("first fit, with compilation", ["fit", data, "--out", model], 1, 25),
        (f"later fit on {data.stem}", ["fit", data, "--out", model], 5, 2.5),
        ("predict", ["predict", model, data], 5, 1),
        ("--help", ["--help"], 5, 0.4),
    ):
        _, seconds = timed(lambda arguments=arguments: run(arguments), enough=60, most=repeats)
        report.add(command=what, seconds=seconds)
        report.target(what, seconds, "≤", most, unit=" s")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the folder that holds credit-g.arff")
    options, report = parser.parse_args(), Report("startup")
    with tempfile.TemporaryDirectory() as scratch:
        time_commands(options.folder / "credit-g.arff", Path(scratch), report)
    report.finish()


if __name__ == "__main__":
    main()
