"""Which heuristic makes the same plain learner most accurate, and its models smallest?"""

from itertools import combinations
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure
from scipy import stats
from scipy.spatial.distance import squareform

import rulewright as rw
from rulewright.contest.outcome.significance import holm
from studies import common
from studies.validation import PLAIN, Scores, Validation, gain_text, gains, geometric_mean

REFERENCE = "m-estimate"
EXACT = {**PLAIN, "exact": True}
MS = (1, 2, 4, 8, 16, 32, 64, 128, 256)
CS = (-1.6, -0.8, -0.4, -0.2, -0.1, -0.05, 0, 0.05, 0.1, 0.2, 0.4, 0.8)
COSTS = (0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.8)
TENTHS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
GRIDS = {  # Nine values for each.
    "m-estimate": MS,
    "gamberger-lavrac": MS,
    "f-measure": (0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.7, 1),
    "costs": COSTS,
    "relative-costs": COSTS,
    "kloesgen": TENTHS,
    "foil": TENTHS,
}
# One of each class of equivalent heuristics, but for `positives`, which learns next to nothing, and
# `entropy` and `chi-squared`, which the learner turns into `precision` and `correlation`.
DISTINCT = (
    *GRIDS,
    "generalized-m",
    *("precision", "laplace", "accuracy", "wra", "negatives", "correlation", "boost"),
    "ripper-gain",
)
MORE_ROWS = 10  # The leaders are run again on so many times the rows.
SPACES = ((60, 100), (100, 700))  # P and N, for the distance.
# Accuracy and conditions in demos/heuristic_comparison_report.md of juffif/pyrulearn, at 346552b.
PUBLISHED = {
    "m-estimate": (83.3, 55.3),
    "correlation": (82.7, 53.1),
    "relative-costs": (82.3, 35.8),
    "f-measure": (81.7, 62.2),
    "laplace": (81.6, 134.6),
    "precision": (81.5, 205.5),
    "costs": (81.3, 143.9),
    "accuracy": (81.1, 126.5),
    "wra": (80.5, 16.5),
}


class Tuned(NamedTuple):
    scores: Scores
    settings: list  # For each set.
    best_value: object  # Of the parameter, with hindsight on all sets, and its mean accuracy.
    best_accuracy: float


def generalized(m, c):
    """The catalogue's takes no c below 0."""
    return f"generalized-m({m}, {c})" if c >= 0 else f"define((p+m*c)/(p+n+m), m={m}, c={c})"


def candidates(name):
    """The heuristics of a family, by the value of the parameter."""
    if name == "generalized-m":
        return {f"{m}, {c}": generalized(m, c) for m in MS for c in CS}
    return {value: f"{name}({value})" for value in GRIDS.get(name, ())} or {"": name}


def best_on_the_others(accuracy):
    """For each set, the best candidate on all other sets. `accuracy` is as [candidate, set]."""
    return [np.delete(accuracy, at, 1).mean(axis=1).argmax() for at in range(accuracy.shape[1])]


def tuned(validate, name, **more):
    grid = {value: {"heuristic": h, **EXACT, **more} for value, h in candidates(name).items()}
    accuracy = np.array([validate(**settings).accuracy for settings in grid.values()])
    settings = [list(grid.values())[best] for best in best_on_the_others(accuracy)]
    means = accuracy.mean(axis=1)
    return Tuned(validate.by_set(settings), settings, list(grid)[means.argmax()], means.max())


def against_reference(scores):
    others = {name: (own, scores[REFERENCE]) for name, own in scores.items() if name != REFERENCE}
    return {name: gain_text(gain) for name, gain in gains(others).items()}


def ranking(validate, results):
    leads = against_reference({name: result.scores for name, result in results.items()})
    rows = []
    for name, result in sorted(results.items(), key=lambda item: -item[1].scores.accuracy.mean()):
        spec, has_parameter = candidates(name)[result.best_value], result.best_value != ""
        rows.append(
            [
                f"`{name}`",
                rw.space.profile(spec, P=60, N=100).shape,
                f"{result.scores.accuracy.mean():.1f}",
                f"{geometric_mean(result.scores.conditions):.0f}",
                leads.get(name, ""),
                f"{result.best_accuracy:.1f} at {result.best_value}" * has_parameter,
                f"{validate(heuristic=name, **EXACT).accuracy.mean():.1f}" * has_parameter,
            ]
        )
    header = ["heuristic", "isometrics", "accuracy", "conditions", f"against `{REFERENCE}`"]
    return common.markdown_table([*header, "with hindsight", "untuned"], rows)


def with_more_rows(study, results):
    validate = Validation(study, "folds", study.sampled_to(MORE_ROWS * study.most_rows))
    names = sorted(results, key=lambda name: -results[name].scores.accuracy.mean())
    names = dict.fromkeys([*names[:6], REFERENCE, "laplace"])
    scores = {name: validate.by_set(results[name].settings) for name in names}
    leads = against_reference(scores)
    for name, own in scores.items():
        yield f"- `{name}`: {own.accuracy.mean():.1f}%. {leads.get(name, '')}".strip()


def normalising(validate, results):
    names = [name for name in results if {"P", "N"} & {*rw.heuristics.get(name).arguments}]
    pairs = {n: (results[n].scores, tuned(validate, n, totals="original").scores) for n in names}
    pairs["their mean"] = [Scores(*side) for side in np.mean(list(pairs.values()), axis=0)]
    for name, gain in gains(pairs).items():
        yield f"- {name}: {gain_text(gain)}"


def unfinished(validate):
    names = ("precision", "laplace", "m-estimate", "correlation")
    ways = {"grown by `foil`": {"grow_heuristic": "foil"}, "inverted": {"inverted": True}}
    pairs = {
        (name, way): (validate(heuristic=name, **EXACT, **more), validate(heuristic=name, **EXACT))
        for name in names
        for way, more in ways.items()
    }
    found = gains(pairs)
    rows = [[f"`{name}`", *(gain_text(found[name, way]) for way in ways)] for name in names]
    return common.markdown_table(["selected by", *ways], rows)


def better_default(validate, best):
    usual = validate(exact=True)
    grown = {"grow_heuristic": "ripper-gain", "exact": True}
    changed = validate.by_set([{"heuristic": own["heuristic"], **grown} for own in best.settings])
    (gain,) = gains({"changed": (changed, usual)}).values()
    return (
        f"The default learner has {usual.accuracy.mean():.1f}% with "
        f"{geometric_mean(usual.conditions):.0f} conditions. Selecting its rules by the tuned "
        f"`generalized-m` gives {gain_text(gain)}."
    )


def outside_check(validate):
    ours = [validate(heuristic=name, **EXACT) for name in PUBLISHED]
    means = [(own.accuracy.mean(), own.conditions.mean()) for own in ours]
    accuracy, size = (
        stats.spearmanr(*pair).statistic
        for pair in zip(np.transpose(means), np.transpose([*PUBLISHED.values()]), strict=True)
    )
    return (
        f"Over {len(PUBLISHED)} untuned heuristics, the rank correlation with pyrulearn's results "
        f"is {accuracy:.2f} for accuracy and {size:.2f} for conditions."
    )


def mantel(distances, gaps, n_draws=9999):
    """Spearman's correlation over the pairs, and its p by shuffling heuristics, never pairs."""
    x, y = (stats.zscore(stats.rankdata(pairs)) for pairs in (distances, gaps))
    square, rng = squareform(x), np.random.default_rng(0)
    orders = rng.permuted(np.tile(np.arange(len(square)), (n_draws, 1)), axis=1)
    ones, others = np.triu_indices(len(square), 1)
    found, drawn = x @ y / len(x), square[orders[:, ones], orders[:, others]] @ y / len(x)
    return found, (1 + np.count_nonzero(np.abs(drawn) >= abs(found) - 1e-12)) / (1 + n_draws)


def pair_gaps(validate):
    """How unlike the results of each pair of untuned heuristics are, in three ways."""
    pairs = list(combinations([validate(heuristic=name, **EXACT) for name in DISTINCT], 2))
    accuracy = np.array([one.accuracy - other.accuracy for one, other in pairs])
    size = np.array([np.log1p(one.conditions) - np.log1p(other.conditions) for one, other in pairs])
    return {
        "accuracy on a set": np.abs(accuracy).mean(axis=1),
        "mean accuracy": np.abs(accuracy.mean(axis=1)),
        "log conditions on a set": np.abs(size).mean(axis=1),
    }


def pair_distances(P, N):
    pairs = combinations(DISTINCT, 2)
    return np.array([rw.space.distance(*pair, P=P, N=N, region="pr > prior") for pair in pairs])


def distance_table(distances, gaps):
    keys = [(space, what) for space in distances for what in gaps]
    found, p_values = zip(*(mantel(distances[s], gaps[what]) for s, what in keys), strict=True)
    rows = []
    for (space, what), own, p_value in zip(keys, found, holm(p_values), strict=True):
        kept = [[name not in pair for pair in combinations(DISTINCT, 2)] for name in DISTINCT]
        least = min(stats.spearmanr(distances[space][k], gaps[what][k]).statistic for k in kept)
        rows.append([what, "{}, {}".format(*space), f"{own:.2f}", f"{p_value:.2g}", f"{least:.2f}"])
    header = ["difference in", "P, N", "correlation", "p", "least without one heuristic"]
    return common.markdown_table(header, rows)


def draw_map(ax, title, values, digits, colours):
    # A few poor corners would otherwise take up the whole range of colours.
    low, high = np.percentile(values, [15, 100])
    image = ax.imshow(values, colours, origin="lower", aspect="auto", vmin=low, vmax=high)
    for (row, column), value in np.ndenumerate(values):
        colour = "white" if image.norm(value) > 0.6 else "black"
        ax.text(column, row, f"{value:{digits}}", ha="center", va="center", color=colour, size=8)
    ax.set_xticks(range(len(MS)), MS)
    ax.set_yticks(range(len(CS)), CS)
    ax.set(title=title, xlabel="m", ylabel="c")


def picture(validate, distances, gaps):
    scores = [[validate(heuristic=generalized(m, c), **EXACT) for m in MS] for c in CS]
    figure = Figure(figsize=(9, 7.2), layout="constrained")
    axes = figure.subplot_mosaic("AB;CC", height_ratios=(5, 3))
    accuracy = [[own.accuracy.mean() for own in row] for row in scores]
    size = [[geometric_mean(own.conditions) for own in row] for row in scores]
    draw_map(axes["A"], "(p + mc)/(p + n + m): accuracy, %", accuracy, ".1f", "Blues")
    draw_map(axes["B"], "conditions", size, ".0f", "Oranges")
    P, N = space = SPACES[-1]
    axes["C"].scatter(distances[space], gaps["accuracy on a set"], 14, common.BLUE)
    axes["C"].set(
        title="each pair of heuristics",
        xlabel=f"Vilalta and Oblinger's distance, at P = {P} and N = {N}",
        ylabel="mean absolute difference\nin accuracy on a set, points",
        ylim=(0, None),
    )
    axes["C"].spines[["top", "right"]].set_visible(False)
    return figure


def main():
    study = common.Study("which_heuristic", __doc__, rows=1000)
    validate = Validation(study, "folds", study.sets)
    results = {name: tuned(validate, name) for name in DISTINCT}
    distances, gaps = {space: pair_distances(*space) for space in SPACES}, pair_gaps(validate)
    findings = [
        "Accuracy is the mean over the sets, in percent, and conditions the geometric mean. A "
        "difference is Hodges and Lehmann's, with the signed-rank interval, corrected by Holm "
        "within its table or list. Each set's parameter is the best on the other sets.",
        ranking(validate, results),
        f"With up to {MORE_ROWS * study.most_rows:,} rows, and the same parameters:",
        "\n".join(with_more_rows(study, results)),
        "Remaining against original P and N, each tuned:",
        "\n".join(normalising(validate, results)),
        "Another heuristic for unfinished rules, untuned:",
        unfinished(validate),
        "Vilalta and Oblinger's distance, by Mantel's test:",
        distance_table(distances, gaps),
        outside_check(validate),
        better_default(validate, results["generalized-m"]),
    ]
    study.write(findings, picture(validate, distances, gaps))


if __name__ == "__main__":
    main()
