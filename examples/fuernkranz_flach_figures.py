"""Redraw Figures 1 to 6 of Fürnkranz & Flach (2003), "An Analysis of Rule Evaluation Metrics".

Usage: python examples/fuernkranz_flach_figures.py [FOLDER]
"""

import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import rulewright as rw

P, N = 60, 100

ISOMETRICS = {
    1: ["negatives", "positives"],
    2: ["accuracy", "wra"],
    3: ["precision", "entropy"],
    4: ["foil(c=P/(P+N))", "foil(c=0.5)", "foil(c=1)", "foil(c=1e-6)"],
    5: ["laplace", "m-estimate(m=40)"],
}

# Three rules, each less precise than the last, and the default rule.
THEORY = rw.space.Path(
    positive="theory",
    n=np.array([0, 5, 20, 48, N]),
    p=np.array([0, 22, 40, 51, P]),
    steps=("R1", "R2", "R3", "default"),
    cut=3,
)


def panels(count):
    rows = count // 2
    figure = Figure(figsize=(10, 3.7 * rows), layout="constrained")
    return figure, figure.subplots(rows, 2).flat


def isometrics(heuristics):
    figure, axes = panels(len(heuristics))
    for ax, heuristic in zip(axes, heuristics, strict=True):
        rw.views.plot_isometrics(heuristic, P=P, N=N, ax=ax)
    return figure


def nested_spaces():
    figure, axes = panels(2)
    for ax, heuristic in zip(axes, ["accuracy", "precision"], strict=True):
        rw.views.plot_nested(THEORY, heuristic, ax=ax, spaces=3)
        rw.views.plot_path(THEORY, ax=ax)
    return figure


def main(folder="."):
    figures = {number: isometrics(heuristics) for number, heuristics in ISOMETRICS.items()}
    figures[6] = nested_spaces()
    Path(folder).mkdir(parents=True, exist_ok=True)
    for number, figure in figures.items():
        file = Path(folder) / f"figure-{number}.png"
        figure.savefig(file, dpi=90, bbox_inches="tight")
        print(file)


if __name__ == "__main__":
    main(*sys.argv[1:2])
