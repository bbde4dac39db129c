"""Which heuristic makes the same plain learner most accurate, and its models smallest?"""

from functools import partial

import numpy as np
from matplotlib.figure import Figure

import rulewright as rw
from studies import common
from studies.validation import Validation, lead

PLAIN = {"class_order": "rarest", "condition_cost": 0, "min_evidence": 0, "simplify": False}
REFERENCE = "m-estimate"
MS = (1, 2, 4, 8, 16, 32, 64, 128, 256, 1024)
CS = (0.05, 0.2, 0.35, 0.5, 0.65, 0.8)
# Accuracy and conditions in a published replication on 36 other sets.
PUBLISHED = {"m-estimate": (83.2, 54), "precision": (81.5, 206), "wra": (80.5, 16)}


def table(plain):
    rows = []
    for members in rw.space.equivalence_classes():
        name = members[0]
        own = plain(heuristic=name)
        sees_totals = {"P", "N"} & set(rw.heuristics.get(name).arguments)
        cells = [
            ", ".join(f"`{member}`" for member in members),
            rw.space.profile(name, P=60, N=100).shape,
            f"{own.accuracy.mean():.1f}",
            f"{own.size:.0f}",
            "" if name == REFERENCE else lead(own, plain(heuristic=REFERENCE)),
            lead(own, plain(heuristic=name, totals="original")) if sees_totals else "",
        ]
        rows.append((own.accuracy.mean(), cells))
    header = ["heuristic", "isometrics", "accuracy", "conditions"]
    header += [f"against `{REFERENCE}`", "remaining against original P, N"]
    return common.markdown_table(header, [cells for _, cells in sorted(rows, reverse=True)])


def curved(plain):
    for name in ("foil", "correlation", "chi-squared"):
        leads = (
            f"`{straight}` {lead(plain(heuristic=name), plain(heuristic=straight))}"
            for straight in ("wra", "precision")
        )
        yield f"- `{name}` against {' and '.join(leads)}."


def unfinished(plain):
    for name in ("precision", "laplace", "m-estimate", "correlation"):
        alone = plain(heuristic=name)
        for how, settings in {
            "`foil`": {"grow_heuristic": "foil"},
            "its inverse": {"inverted": True},
        }.items():
            grown = plain(heuristic=name, **settings)
            yield (
                f"- `{name}`, grown by {how}: {lead(grown, alone)}, "
                f"at {grown.size / alone.size:.2f} times the conditions."
            )


def outside_check(plain):
    ours = {name: plain(heuristic=name) for name in PUBLISHED}
    for what, published, own in (
        ("accuracy", lambda name: PUBLISHED[name][0], lambda name: ours[name].accuracy.mean()),
        ("size", lambda name: PUBLISHED[name][1], lambda name: ours[name].size),
    ):
        theirs, order = (sorted(PUBLISHED, key=key, reverse=True) for key in (published, own))
        verdict = "agrees" if theirs == order else f"differs: {' > '.join(theirs)}"
        yield f"- By {what}: {' > '.join(order)}. The published order {verdict}."
    yield f"- `precision` against `wra`: {lead(ours['precision'], ours['wra'])}."


def generalized(m, c):
    return f"generalized-m(m={m}, c={c})"


def better_default(validate, plain):
    specs = [generalized(m, c) for m in MS for c in CS]
    best = max(specs, key=lambda spec: plain(heuristic=spec).accuracy.mean())
    usual, changed = validate(), validate(heuristic=best, grow_heuristic="ripper-gain")
    gain = lead(plain(heuristic=best), plain(heuristic=REFERENCE))
    return (
        f"The map's best point is `{best}`: {gain}"
        f" against `{REFERENCE}`. The default learner has {usual.accuracy.mean():.1f}% with "
        f"{usual.size:.0f} conditions. Selecting its rules by that point gives "
        f"{lead(changed, usual)}, with {changed.size:.0f}."
    )


def picture(plain):
    scores = [[plain(heuristic=generalized(m, c)) for m in MS] for c in CS]
    figure = Figure(figsize=(7.5, 6.6), layout="constrained")
    panels = {
        "mean accuracy, %": ([[s.accuracy.mean() for s in row] for row in scores], ".1f", "Blues"),
        "conditions": ([[s.size for s in row] for row in scores], ".0f", "Oranges"),
    }
    for ax, (title, (values, digits, colours)) in zip(
        figure.subplots(2), panels.items(), strict=True
    ):
        # A few poor corners would otherwise take up the whole range of colours.
        image = ax.imshow(
            values, colours, origin="lower", aspect="auto", vmin=np.percentile(values, 15)
        )
        for (row, column), value in np.ndenumerate(values):
            colour = "white" if image.norm(value) > 0.6 else "black"
            ax.text(column, row, f"{value:{digits}}", ha="center", va="center", color=colour)
        ax.set_xticks(range(len(MS)), MS)
        ax.set_yticks(range(len(CS)), CS)
        ax.set(title=f"generalized-m(m, c): {title}", xlabel="m", ylabel="c")
    return figure


def main():
    study = common.Study("which_heuristic", __doc__)
    validate = Validation(study)
    plain = partial(validate, **PLAIN)
    findings = [
        "Accuracy in percent, as the mean over the sets, and the geometric mean of the conditions. "
        "Differences are in points, with a 95% interval and the p of a signed-rank test.",
        table(plain),
        "Curved against straight isometrics:",
        "\n".join(curved(plain)),
        "Another heuristic for unfinished rules:",
        "\n".join(unfinished(plain)),
        "The outside check:",
        "\n".join(outside_check(plain)),
        better_default(validate, plain),
    ]
    study.write(findings, picture(plain))


if __name__ == "__main__":
    main()
