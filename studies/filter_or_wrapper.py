"""Where a wrapper beats a filter, does the filter catch up by spending its time on a toolbox?"""

from typing import NamedTuple

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from rulewright.contest.outcome.significance import holm_signed_ranks
from rulewright.tables.labels import stratified_folds
from studies import common
from studies.common import percent

WRAPPER, FILTER, TOOLBOX = "forward+tree", "relieff+tree", "relieff+toolbox"
PREMISE_SEED, VERDICT_SEED = 1, 2
FOLDS, WIDE_ROWS = 3, 300
NOISE_COLUMNS, REDUNDANT_COLUMNS, REPLACED = 80, 20, 0.3


def with_generated_columns(X, rng):
    """Noise is a real column with its rows shuffled. A redundant one has only some shuffled."""
    rows, columns = np.arange(len(X)), X.get_columns()
    for index, share in enumerate([1.0] * NOISE_COLUMNS + [REPLACED] * REDUNDANT_COLUMNS):
        sources = np.where(rng.random(len(X)) < share, rng.permutation(rows), rows)
        name = f"{'noise' if share == 1 else 'redundant'} {index}."
        columns.append(X[:, index % X.width].gather(sources).alias(name))
    return pl.DataFrame(columns)


def widened(X, y, seed):
    """A copy of the rows for each fold, with generated columns of its own."""
    rngs = (np.random.default_rng([seed, fold]) for fold in range(FOLDS))
    table = pl.concat(with_generated_columns(X, rng) for rng in rngs)
    order = np.random.default_rng(seed).permutation(table.width)
    return table[:, order], pl.concat([y] * FOLDS)


class FoldOfEachCopy(NamedTuple):
    """Splits a table from `widened`. A fold trains and tests within its own copy of the rows."""

    seed: int

    def get_n_splits(self, *_):
        return FOLDS

    def split(self, X, y, groups=None):
        n_rows = len(y) // FOLDS
        folds = stratified_folds(y[:n_rows], FOLDS, self.seed)
        for fold in range(FOLDS):
            rows = fold * n_rows + np.arange(n_rows)
            yield rows[folds != fold], rows[folds == fold]


class Outcome(NamedTuple):
    """One set's two contests, which have different folds."""

    premise: object
    verdict: object

    @property
    def meets_premise(self):
        """The paper's case: the wrapper errs less than the filter, and takes longer."""
        wrapper, filtered = self.premise[WRAPPER], self.premise[FILTER]
        return wrapper.error < filtered.error - 1e-9 and wrapper.seconds > filtered.seconds

    @property
    def gap(self):
        return self.verdict.duel.E_FT - self.verdict.duel.E_W

    @property
    def literal_gap(self):
        """The paper's own rule: the smallest test error of any run stands for the toolbox."""
        return self.verdict[TOOLBOX].optimistic_error - self.verdict.duel.E_W


# A control has as much tuning as its rival: one run with the defaults, or the same time's worth.
EFFECTS = {
    "filter/toolbox − wrapper, on all sets": lambda one: one.gap,
    "wrapper − no selection, both untuned": lambda one: (
        one.premise[WRAPPER].error - one.premise["tree"].error
    ),
    "filter − no selection, both untuned": lambda one: (
        one.premise[FILTER].error - one.premise["tree"].error
    ),
    "filter/toolbox − toolbox alone, in the same time": lambda one: (
        one.verdict[TOOLBOX].error - one.verdict["toolbox"].error
    ),
    "filter/toolbox − filter, the gain from spare time": lambda one: (
        one.verdict.duel.E_FT - one.verdict.duel.E_F
    ),
}


def run(study, kind):
    # The wrapper scores a subset on one split, as the paper describes it.
    wrapper = {"estimator": "tree", "selector": {"name": "forward", "cv": 1 / 3}}
    # The paper takes a filter to be the faster. On long tables only a sampled ReliefF is.
    relieff = {"name": "relieff", "sample_size": 250}
    if kind == "wide":
        relieff["n_features_to_select"] = 0.1

    def contest(part, seed, learner, **options):
        study.sets, options["folds"] = study.sampled_to(study.most_rows), FOLDS
        if kind == "wide":
            sets = study.sampled_to(min(WIDE_ROWS, study.most_rows))
            study.sets = {name: widened(X, y, seed) for name, (X, y) in sets.items()}
            options["folds"] = FoldOfEachCopy(seed)
        contestants = [wrapper, {"estimator": learner, "selector": relieff}, learner]
        return study.compare(contestants, f"{kind}-{part}", random_state=seed, **options)

    premise = contest("premise", PREMISE_SEED, "tree", max_runs=1)
    verdict = contest("verdict", VERDICT_SEED, "toolbox")
    pairs = zip(premise.datasets, verdict.datasets, strict=True)
    return {first.name: Outcome(first, second) for first, second in pairs}, verdict


def estimate_text(estimate):
    interval = " to ".join(map(percent, estimate.interval or ())) or "too few sets"
    return f"{percent(estimate.difference)} ({interval}), p = {estimate.p_value:.2g}"


def premise_gaps(outcomes, without=None):
    chosen = (one for name, one in outcomes.items() if one.meets_premise and name != without)
    return np.array([one.gap for one in chosen])


def estimates(kinds, without=None):
    """The paper's question on each kind of table, as one family of tests."""
    gaps = [premise_gaps(outcomes, without) for outcomes in kinds.values()]
    found = holm_signed_ranks([one if len(one) else np.zeros(1) for one in gaps])
    return dict(zip(kinds, found, strict=True))


def winner(estimate):
    return np.sign(estimate.difference) if estimate.p_value < 0.05 else 0


def answer(kinds):
    whole = estimates(kinds)
    left_out = {name: estimates(kinds, name) for name in kinds["plain"]}

    def column(kind):
        outcomes, gaps = kinds[kind], premise_gaps(kinds[kind])
        others = {name: one[kind] for name, one in left_out.items()}
        turning = [name for name, one in others.items() if winner(one) != winner(whole[kind])]
        p_values = [one.p_value for one in others.values()]
        duels = [one.verdict.duel for one in outcomes.values() if one.meets_premise]
        return {
            "sets that meet the premise": f"{len(gaps)} of {len(outcomes)}",
            "of those, E_W < E_F on the verdict's folds too": sum(d.E_W < d.E_F for d in duels),
            "filter/toolbox ahead, wrapper ahead": f"{sum(gaps < -1e-9)}, {sum(gaps > 1e-9)}",
            "E_FT − E_W": estimate_text(whole[kind]),
            "p, with any one set left out": f"{min(p_values):.2g} to {max(p_values):.2g}",
            "sets without which the answer changes": ", ".join(turning) or "none",
        }

    plain, wide = map(column, kinds)
    return common.markdown_table(["", *kinds], [[key, plain[key], wide[key]] for key in plain])


def effect_estimates(kinds, without=None):
    """Each effect on each kind of table, as one family of tests."""
    family = [
        np.array([effect(one) for name, one in outcomes.items() if name != without])
        for effect in EFFECTS.values()
        for outcomes in kinds.values()
    ]
    return holm_signed_ranks(family)


def effects(kinds):
    whole = effect_estimates(kinds)
    left_out = zip(*(effect_estimates(kinds, name) for name in kinds["plain"]), strict=True)
    texts = (
        estimate_text(one) + " †" * any(winner(other) != winner(one) for other in others)
        for one, others in zip(whole, left_out, strict=True)
    )
    rows = [[name, next(texts), next(texts)] for name in EFFECTS]
    note = "† Leaving out some one set moves p across 0.05."
    return f"{common.markdown_table(['', *kinds], rows)}\n\n{note}"


def details(kind, outcomes):
    ones = outcomes.values()
    duels, contestants = [one.verdict.duel for one in ones], (WRAPPER, TOOLBOX, "toolbox")
    errors = {name: np.mean([one.verdict[name].error for one in ones]) for name in contestants}
    folds = [fold for one in ones for name in contestants for fold in one.verdict[name].folds]
    generated = {
        name: np.mean(
            [
                np.mean([column.startswith("noise ") for column in fold.kept])
                for one in ones
                for fold in one.verdict[name].folds
                if fold.kept
            ]
        )
        for name in (WRAPPER, TOOLBOX)
    }
    return (
        f"{kind}: mean errors {', '.join(f'{n} {percent(e)}' for n, e in errors.items())}, "
        f"E_F {percent(np.mean([duel.E_F for duel in duels]))}. "
        f"Median T_W {np.median([duel.T_W or np.nan for duel in duels]):.2f} s, "
        f"T_F {np.median([duel.T_F or np.nan for duel in duels]):.3f} s, and "
        f"{np.median([one.verdict[TOOLBOX].runs for one in ones]):.0f} runs of the toolbox. "
        f"Noise among the columns kept: {', '.join(f'{n} {s:.0%}' for n, s in generated.items())}. "
        f"The literal rule flatters filter/toolbox by "
        f"{percent(np.mean([one.gap - one.literal_gap for one in ones]))} points. "
        f"Folds with no finished run: {sum(not fold.runs for fold in folds)} of {len(folds)}. "
        f"Searches that time ended: {sum(one.verdict[WRAPPER].selection.hurried for one in ones)}."
    )


def picture(kinds):
    names = sorted(kinds["plain"], key=lambda name: kinds["plain"][name].gap)
    figure = Figure(figsize=(7.5, 1.7 + 0.22 * len(names)), layout="constrained")
    axes = figure.subplots(1, 2, sharex=True, sharey=True)
    styles = {
        True: {"color": common.BLUE, "label": "meets the premise"},
        False: {"color": "grey", "mfc": "white", "label": "does not"},
    }
    for ax, (kind, outcomes) in zip(axes, kinds.items(), strict=True):
        ax.axvline(0, color="black", lw=0.8)
        for meets, style in styles.items():
            rows = [row for row, name in enumerate(names) if outcomes[name].meets_premise == meets]
            ax.plot([100 * outcomes[names[row]].gap for row in rows], rows, "o", **style)
        ax.set(title=f"{kind} tables", ylim=(len(names) - 0.4, -0.6), axisbelow=True)
        ax.set_xlabel("E_FT − E_W, in points\n(left of 0: filter/toolbox errs less)")
        ax.grid(axis="y", color="#eeeeee")
        ax.spines[["top", "right"]].set_visible(False)
    axes[0].set_yticks(range(len(names)), names, parse_math=False)
    handles = axes[0].get_legend_handles_labels()
    figure.legend(*handles, loc="outside lower center", ncols=2, frameon=False)
    return figure


def main():
    study, kinds = common.Study("filter_or_wrapper", __doc__, rows=2000), {}
    for kind in ("plain", "wide"):
        kinds[kind], comparison = run(study, kind)
    findings = [
        answer(kinds),
        effects(kinds),
        *(details(kind, outcomes) for kind, outcomes in kinds.items()),
        common.versions_text(comparison),
    ]
    study.write(findings, picture(kinds))


if __name__ == "__main__":
    main()
