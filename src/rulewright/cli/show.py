"""`rulewright show`: print a model."""

import json
from pathlib import Path
from typing import Annotated

import typer

from rulewright.cli.flags import option
from rulewright.cli.output import Json, notice, print_json

_OUT = "Also save it: as rule text if the name ends in .rules or .txt, and else as JSON."


def command(
    model: Annotated[Path, typer.Argument(help="A .json or .rules file.")],
    out: Annotated[Path | None, option("FILE", _OUT)] = None,
    as_json: Json = False,
) -> None:
    """Print a model as rule text, which can be saved, edited and used as a model."""
    from rulewright.outputs import check_model_path
    from rulewright.rules.json_format import to_json
    from rulewright.rules.model import load
    from rulewright.views.rule_layout import laid_out, terminal_width

    rules = load(model)
    if out is not None:
        check_model_path(out, model)
        rules.save(out)
        notice(f"Saved the model to {out}.")
    if as_json:
        print_json(json.loads(to_json(rules)))
    else:
        print(laid_out(str(rules), terminal_width()))
