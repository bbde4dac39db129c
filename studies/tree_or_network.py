"""Does a tree, or do our rules, catch up with a neural network when given the time it takes?"""

from collections import Counter
from statistics import fmean

import numpy as np

from studies import common
from studies.common import percent

NAMES = ("mlp", "tree", "rules")


def table(comparison):
    def figures(result):
        return [
            error for name in NAMES for error in (result[name].one_run_error, result[name].error)
        ]

    rows = [
        [
            result.name,
            f"{result.budget_seconds:.2f}",
            *map(percent, figures(result)),
            " / ".join(f"{result[name].runs:.0f}" for name in NAMES),
            result.verdict,
        ]
        for result in comparison.datasets
    ]
    means = np.mean([figures(result) for result in comparison.datasets], axis=0)
    errors = [f"{name}, {when}" for name in NAMES for when in ("one run", "equal time")]
    header = ["set", "budget (s)", *errors, "runs", "verdict"]
    return common.markdown_table(header, [*rows, ["**mean**", "", *map(percent, means), "", ""]])


def against_network(comparison, name):
    results = comparison.datasets
    verdicts = Counter(common.pair_of(result, name, "mlp").verdict for result in results)
    before = sum(result[name].one_run_error < result["mlp"].one_run_error for result in results)
    after = sum(result[name].error < result["mlp"].error for result in results)
    gain = fmean(result[name].one_run_error - result[name].error for result in results)
    return (
        f"- Spare time takes {percent(gain)} points off the error of `{name}`. It errs less than "
        f"`mlp` on {before} of {len(results)} sets after one run, and on {after} at equal time. "
        f"{common.pair_text(comparison.overall, name, 'mlp')}. Set by set: "
        f"{', '.join(f'{verdict} {count}' for verdict, count in verdicts.most_common())}."
    )


def picture(comparison):
    results = sorted(comparison.datasets, key=lambda r: r["tree"].error - r["mlp"].error)
    label = "error minus the network's, in points (left of 0: the network loses)"
    ax = common.axes_by_set([result.name for result in results], label)
    for name, color, shift in (("tree", common.VERMILION, -0.17), ("rules", common.BLUE, 0.17)):
        rows = np.arange(len(results)) + shift
        before = [100 * (r[name].one_run_error - r["mlp"].error) for r in results]
        after = [100 * (r[name].error - r["mlp"].error) for r in results]
        ax.hlines(rows, before, after, color=color, lw=1)
        ax.plot(before, rows, "o", ms=5, color=color, mfc="white", label=f"{name}, one run")
        ax.plot(after, rows, "o", ms=5, color=color, label=f"{name}, equal time")
    ax.figure.legend(loc="outside lower center", ncols=2, frameon=False)
    return ax.figure


def main():
    study = common.Study("tree_or_network", __doc__)
    comparison = study.compare(NAMES)
    findings = [
        "Test error in percent, as means over 5 folds.",
        table(comparison),
        comparison.overall.sentence,
        "\n".join(against_network(comparison, name) for name in NAMES[1:]),
        common.versions_text(comparison),
    ]
    study.write(findings, picture(comparison))


if __name__ == "__main__":
    main()
