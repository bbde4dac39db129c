"""Is a filter with a toolbox of learners more cost-effective than a wrapper?"""

import numpy as np
from scipy.stats import binomtest

from studies import common
from studies.common import percent

WRAPPER, FILTERED = "forward+tree", "relieff+toolbox"
CONTROLS = ("tree", "relieff+tree", "toolbox")
EFFECTS = {
    "The wrapper against its learner alone": (WRAPPER, "tree"),
    "The filter, with the tree": ("relieff+tree", "tree"),
    "The filter, with the toolbox": (FILTERED, "toolbox"),
    "The toolbox, after the filter": (FILTERED, "relieff+tree"),
}


def honest_gap(result):
    return result[FILTERED].error - result[WRAPPER].error


def literal_gap(result):
    """The paper's own rule: whoever has the smallest test error of any run wins."""
    return result[FILTERED].optimistic_error - result[WRAPPER].optimistic_error


def leader(gap):
    return "tie" if abs(gap) < 1e-9 else FILTERED if gap < 0 else WRAPPER


def table(comparison):
    def errors(result):
        duel = result.duel
        controls = [result[name].error for name in CONTROLS]
        return [duel.E_W, duel.E_F, duel.E_FT, result[FILTERED].optimistic_error, *controls]

    rows = [
        [
            result.name,
            *(
                "unfinished" if t is None else f"{t:.3f}"
                for t in (result.duel.T_W, result.duel.T_F)
            ),
            *map(percent, errors(result)),
            result.verdict,
        ]
        for result in comparison.datasets
    ]
    means = np.mean([errors(result) for result in comparison.datasets], axis=0)
    header = [
        "set",
        "T_W (s)",
        "T_F (s)",
        "E_W",
        "E_F",
        "E_FT",
        "literal E_FT",
        *CONTROLS,
        "verdict",
    ]
    return common.markdown_table(header, [*rows, ["**mean**", "", "", *map(percent, means), ""]])


def protocols(comparison):
    results = comparison.datasets
    literal = [leader(literal_gap(result)) for result in results]
    honest = [leader(honest_gap(result)) for result in results]
    turned = sum(a != b for a, b in zip(literal, honest, strict=True))
    unbacked = sum(a not in ("tie", r.verdict) for a, r in zip(literal, results, strict=True))
    low, high = binomtest(turned, len(results)).proportion_ci()
    flattery = np.mean([honest_gap(result) - literal_gap(result) for result in results])
    return (
        f"Filter/toolbox is ahead on {literal.count(FILTERED)} of {len(results)} sets by the "
        f'literal "smallest of n", and on {honest.count(FILTERED)} by the honest error. The two '
        f"disagree about who is ahead on {turned} (95% interval {low:.0%} to {high:.0%} of sets). "
        f"On {unbacked}, the literal protocol names a winner that the honest verdict does not. "
        f"It flatters filter/toolbox by {percent(flattery)} points on average."
    )


def picture(comparison):
    results = sorted(comparison.datasets, key=honest_gap)
    label = "E_FT − E_W, in points (left of 0: filter/toolbox errs less)"
    ax = common.axes_by_set([result.name for result in results], label)
    rows = range(len(results))
    intervals = [common.pair_of(result, WRAPPER, FILTERED).interval for result in results]
    ax.errorbar(
        [100 * honest_gap(result) for result in results],
        rows,
        xerr=[100 * (high - low) / 2 for low, high in intervals],
        fmt="o",
        color=common.BLUE,
        lw=1,
        label="honest, with its 95% interval",
    )
    literal = [100 * literal_gap(result) for result in results]
    ax.plot(literal, rows, "x", color=common.VERMILION, zorder=3, label='literal "smallest of n"')
    ax.figure.legend(loc="outside lower center", ncols=2, frameon=False)
    return ax.figure


def main():
    study = common.Study("filter_or_wrapper", __doc__)
    # The wrapper scores a subset on one split, as the paper describes it.
    wrapper = {"estimator": "tree", "selector": {"name": "forward", "cv": 1 / 3}}
    # The paper takes a filter to be the faster. On long tables only a sampled ReliefF is.
    sampled = {"estimator": "toolbox", "selector": {"name": "relieff", "sample_size": 250}}
    comparison = study.compare([wrapper, sampled], controls=True)
    unsampled = study.compare([wrapper, FILTERED], "unsampled")
    effects = (
        f"- {title}: {common.pair_text(comparison.overall, *pair)}."
        for title, pair in EFFECTS.items()
    )
    findings = [
        "Test error in percent, as means over 5 folds. The controls have the wrapper's time too.",
        table(comparison),
        comparison.overall.sentence,
        "\n".join(effects),
        protocols(comparison),
        f"With a ReliefF that visits every row: {unsampled.overall.sentence}",
        common.versions_text(comparison),
    ]
    study.write(findings, picture(comparison))


if __name__ == "__main__":
    main()
