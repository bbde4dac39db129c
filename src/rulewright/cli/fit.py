"""`rulewright fit`: learn rules from a file, print them, and save them."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from rulewright.cli.output import Json, notice, print_json, progress_bar
from rulewright.cli.reading import ReadOptions, with_read_options
from rulewright.learners.catalogue import LEARNERS

_Text = str | None
_Texts = list[str] | None


def _option(metavar: str, text: str, *flags: str) -> Any:
    return typer.Option(*flags, metavar=metavar, help=text, show_default=False)


@with_read_options
def command(
    data: Annotated[str, typer.Argument(help="A file, - or example:NAME.")],
    target: Annotated[_Text, _option("COLUMN", "The class; by default the last column.")] = None,
    out: Annotated[Path | None, _option("FILE", "Save the model, as .json or .rules.")] = None,
    learner: Annotated[_Text, _option("NAME", f"One of: {', '.join(LEARNERS)}.")] = None,
    heuristic: Annotated[_Text, _option("H", "A name such as laplace, or a formula.")] = None,
    cv: Annotated[int | None, _option("N", "Also test by N-fold cross-validation.")] = None,
    max_rules: Annotated[int | None, _option("N", "The most rules in the model.")] = None,
    max_conditions: Annotated[int | None, _option("N", "The most conditions in a rule.")] = None,
    min_coverage: Annotated[float | None, _option("N", "The least rows a rule covers.")] = None,
    cost: Annotated[_Text, _option("COSTS", "Of mistakes: 5:1, bad=5 or '0,5;1,0'.")] = None,
    seed: Annotated[int | None, _option("N", "The seed of folds and samples.")] = None,
    as_json: Json = False,
    *,
    reading: ReadOptions,
) -> None:
    """Learn rules from a table, and print them."""
    from rulewright.learners.cross_validation import cross_validate
    from rulewright.learners.fitting import fit_model
    from rulewright.learners.lessons import Lesson
    from rulewright.tables.training import read_training

    given = {
        "heuristic": heuristic,
        "max_rules": max_rules,
        "max_conditions": max_conditions,
        "min_coverage": min_coverage,
        "cost": cost,
        "random_state": seed,
    }
    settings = {name: value for name, value in given.items() if value is not None}
    read = read_training(data, target=target, options=reading)
    notice("\n".join(read.notes))
    lesson = Lesson(read.table, read.labels, read.weights)

    def fit(lesson: Lesson, settings: Any, show: Any) -> Any:
        return fit_model(*lesson, learner or "default", settings, show)

    with progress_bar("Learning") as show:
        model = fit(lesson, settings, show)
    model = replace(model, origin={**model.origin, "data": read.name, "reading": read.reading})
    if out:
        model.save(out)
    figures = cv and cross_validate(fit, lesson, settings, cv).summary()
    if as_json:
        print_json({"text": str(model), "cv": figures})
    else:
        print(model)
        if figures:
            print(f"# Cross-validated accuracy: {figures['accuracy']:.1%}")
