"""`rulewright show`: print a model."""

import json
from pathlib import Path
from typing import Annotated

import typer

from rulewright.cli.flags import Force, option
from rulewright.cli.output import Json, notice, print_json
from rulewright.io.replacing import MODEL, check_outputs

_OUT = "Also save it: as rule text if the name ends in .rules or .txt, and else as JSON."


def command(
    model: Annotated[Path, typer.Argument(help="A .json or .rules file.")],
    out: Annotated[Path | None, option("FILE", _OUT)] = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Print a model as rule text, which can be saved, edited and used as a model."""
    from rulewright.rules.json_format import to_json
    from rulewright.rules.model import load
    from rulewright.views.model.rule_layout import laid_out, terminal_width

    rules = load(model)
    check_outputs((out, MODEL), inputs=[model], force=force)
    if out is not None:
        rules.save(out)
        notice(f"Saved the model to {out}.")
    if as_json:
        print_json(json.loads(to_json(rules)))
    else:
        print(laid_out(str(rules), terminal_width()))
