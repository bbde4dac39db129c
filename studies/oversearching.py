"""Does a search that examines more rules give a less accurate model?"""

import numpy as np
import polars as pl
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, ScalarFormatter

import rulewright as rw
from rulewright.contest.outcome.significance import friedman, holm
from studies import common
from studies.validation import PLAIN, Fitted, Validation, gain_text, gains, geometric_mean

HEURISTICS = ("precision", "laplace", "m-estimate", "correlation", "wra")
COLOURS = (common.VERMILION, "#E69F00", common.BLUE, "#009E73", "#CC79A7")
BINS, LONGEST = 8, 3  # What an exhaustive search can afford.
# It knows no sets of categories, and all searches must choose among the same rules.
OPERATORS = ["<=", ">", "=", "!=", "is missing", "is not missing"]
SEARCHES = {
    "hill climbing": {},
    "beam 4": {"beam_width": 4},
    "beam 16": {"beam_width": 16},
    "exhaustive": {"search": "exhaustive"},
}
MARKERS = dict(zip(SEARCHES, "os^*", strict=True))
TRIALS = (2, 8, 32)


def binned(X):
    """Put each numeric column into bins of about equal counts. No label is seen."""
    varied = [c.name for c in X if c.dtype.is_numeric() and c.drop_nulls().n_unique() > BINS]
    ranks = (pl.col(name).rank("average") - 1 for name in varied)
    return X.with_columns(rank * BINS // rank.count() for rank in ranks)


def optimiser(X, y, **options):
    model = rw.TunedRuleClassifier(n_jobs=1, **options).fit(X, y).model_
    return Fitted(model, model.provenance.rules_examined or 0, model.provenance.taught)


def by_search(validate, heuristic, longest):
    settings = {"heuristic": heuristic, "max_conditions": longest, "operators": OPERATORS}
    return {
        name: validate(**PLAIN, exact=True, **settings, **own)
        for name, own in SEARCHES.items()
        if longest or name != "exhaustive"
    }


def covering_table(short, free):
    columns = {
        "beam 4": (short, "beam 4"),
        "exhaustive": (short, "exhaustive"),
        "beam 16, any length": (free, "beam 16"),
    }
    found = gains(
        {
            (h, column): (runs[h][search], runs[h]["hill climbing"])
            for h in HEURISTICS
            for column, (runs, search) in columns.items()
        }
    )
    rows = [[f"`{h}`", *(gain_text(found[h, column]) for column in columns)] for h in HEURISTICS]
    return common.markdown_table(["against hill climbing", *columns], rows)


def interaction(short, free):
    found = [
        [runs[search].accuracy - runs["hill climbing"].accuracy for runs in results.values()]
        for results, search in ((short, "exhaustive"), (free, "beam 16"))
    ]
    exhaustive, beam = holm([friedman(np.transpose(each)) for each in found])
    return (
        "That all heuristics gain alike has, by Friedman's test and Holm's correction, "
        f"p = {exhaustive:.2g} for exhaustive search, and p = {beam:.2g} for beam 16 at any length."
    )


def optimiser_table(greedy, taught, untaught):
    pairs = {}
    for n in TRIALS:
        pairs[n, "taught, against greedy"] = taught[n], greedy
        pairs[n, "untaught, against greedy"] = untaught[n], greedy
        pairs[n, "taught, against untaught"] = taught[n], untaught[n]
    found, columns = gains(pairs), dict.fromkeys(column for _, column in pairs)
    rows = [[n, *(gain_text(found[n, column]) for column in columns)] for n in TRIALS]
    return common.markdown_table(["`trials`", *columns], rows)


def figures_table(runs):
    rows = [
        [
            name,
            f"{geometric_mean(own.examined):,.0f}" if own.examined.any() else "",
            f"{own.accuracy.mean():.1f}",
            f"{own.training_accuracy.mean():.1f}",
            f"{geometric_mean(own.rules):.1f}",
            f"{geometric_mean(own.conditions):.1f}",
        ]
        for name, own in runs.items()
    ]
    header = ["search", "examined", "accuracy", "on training rows", "rules", "conditions"]
    return common.markdown_table(header, rows)


def heights(scores):
    """For the three rows of the picture."""
    return scores.accuracy.mean(), scores.training_accuracy.mean(), geometric_mean(scores.rules)


def draw_line(axes, runs, markers, **style):
    xs = [geometric_mean(own.examined) for own in runs.values()]
    for ax, ys in zip(axes, zip(*map(heights, runs.values()), strict=True), strict=True):
        ax.plot(xs, ys, **style)
        for x, y, marker in zip(xs, ys, markers, strict=False):
            ax.plot(x, y, marker, color=style["color"], ms=9 if marker == "*" else 5)


def picture(short, free, greedy, taught, untaught):
    figure = Figure(figsize=(9.5, 8), layout="constrained")
    axes = figure.subplots(3, 3, sharex="col", sharey="row", height_ratios=(3, 2, 2))
    for column, runs in enumerate((short, free)):
        for heuristic, colour in zip(HEURISTICS, COLOURS, strict=False):
            draw_line(axes[:, column], runs[heuristic], MARKERS.values(), color=colour)
    for runs, line, label in ((taught, "-", "with its teacher"), (untaught, "--", "without")):
        draw_line(axes[:, 2], runs, "." * len(runs), color="black", ls=line, label=label)
    for ax, height in zip(axes[:, 2], heights(greedy), strict=True):
        ax.axhline(height, color="grey", ls=":", label="the greedy list")
    for heuristic, colour in zip(HEURISTICS, COLOURS, strict=False):
        axes[0, 0].plot([], color=colour, label=heuristic)
    for name, marker in MARKERS.items():
        axes[0, 1].plot([], marker, color="grey", label=name)
    titles = f"rules of up to {LONGEST} conditions", "rules of any length", "the optimiser"
    for top, bottom, title in zip(axes[0], axes[-1], titles, strict=True):
        top.set_title(title)
        top.legend(loc="lower center", bbox_to_anchor=(0.5, 1.09), ncols=2, frameon=False)
        bottom.set(xscale="log", yscale="log", xlabel="rules examined")
        bottom.xaxis.set_minor_formatter(NullFormatter())
    axes[-1, 2].set_xlabel("rules scored on all rows")
    axes[-1, 0].set_yticks([2, 5, 10, 20, 50])
    axes[-1, 0].yaxis.set(major_formatter=ScalarFormatter(), minor_formatter=NullFormatter())
    labels = "accuracy on test rows, %", "on training rows, %", "rules in the model"
    for ax, label in zip(axes[:, 0], labels, strict=True):
        ax.set_ylabel(label)
    for ax in axes.flat:
        ax.grid(color="#eeeeee")
        ax.spines[["top", "right"]].set_visible(False)
    return figure


def main():
    study = common.Study("oversearching", __doc__, rows=500)
    coarse = {name: (binned(X), y) for name, (X, y) in study.sets.items()}
    cover = Validation(study, f"{BINS}-bins", coarse)
    short = {heuristic: by_search(cover, heuristic, LONGEST) for heuristic in HEURISTICS}
    free = {heuristic: by_search(cover, heuristic, None) for heuristic in HEURISTICS}
    optimise = Validation(study, "optimiser", study.sets, optimiser)
    greedy, taught, untaught = optimise(trials=1), {}, {}
    for n in TRIALS:
        taught[n], untaught[n] = (optimise(trials=n, teacher=on) for on in (True, False))
    runs = {
        f"`{heuristic}`, {name}{length}": own
        for length, results in (("", short), (", any length", free))
        for heuristic, searches in results.items()
        for name, own in searches.items()
    }
    runs["greedy list"] = greedy
    runs |= {f"{n} trials, taught": own for n, own in taught.items()}
    runs |= {f"{n} trials, untaught": own for n, own in untaught.items()}
    findings = [
        "A difference in accuracy is Hodges and Lehmann's over the sets, in points, with the "
        "signed-rank interval, corrected by Holm within its table.",
        covering_table(short, free),
        interaction(short, free),
        optimiser_table(greedy, taught, untaught),
        f"At {TRIALS[-1]} trials, {taught[TRIALS[-1]].taught.mean():.0%} of the fits that could "
        "use a teacher did. Accuracies are means over the sets, and counts geometric means:",
        figures_table(runs),
    ]
    study.write(findings, picture(short, free, greedy, taught, untaught))


if __name__ == "__main__":
    main()
