"""The time to decide how two heuristics relate on a large grid."""

import argparse
from functools import partial

import rulewright as rw
from benchmarks.reporting import Report
from benchmarks.timing import timed

SIDE = 1000
PAIRS = (
    ("precision", "ripper"),
    ("laplace", "information"),
    ("entropy", "gini"),
    ("foil(0.5)", "costs(0.5)"),
    ("correlation", "chi-squared"),
    ("ln(p+1) - ln(n+1)", "laplace"),  # Its ties follow from a law of logarithms: the slow case.
)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side", type=int, default=SIDE, help="P and N")
    side, report = parser.parse_args().side, Report("relation")
    for first, second in PAIRS:
        work = partial(rw.space.relation, first, second, P=side, N=side)
        found, seconds = timed(work, enough=4, most=3)
        report.add(first=first, second=second, kind=found.kind, seconds=seconds)
        what = f"relation of {first} and {second} at {side:,} × {side:,}"
        report.target(what, seconds, "≤", 3, unit=" s", detail=found.kind, whole=side == SIDE)
    report.finish()


if __name__ == "__main__":
    main()
