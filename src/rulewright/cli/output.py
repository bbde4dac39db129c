"""Results go to standard output; notices and progress go to standard error."""

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Annotated, Any

import typer

from rulewright.views.terminal import printable

Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]


def notice(message: str) -> None:
    print("\n".join(map(printable, message.split("\n"))), file=sys.stderr, flush=True)


def show_warning(message: Warning | str, *_where: Any, **_more: Any) -> None:
    notice(f"Note: {message}")


def print_json(result: Any) -> None:
    print(json.dumps(result, indent=2, allow_nan=False))


@contextmanager
def progress_bar(description: str) -> Iterator[Callable[[float], None]]:
    """Yield a function that takes the share of the work that is done, from 0 to 1."""
    if not sys.stderr.isatty():
        yield lambda share: None
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(escape(printable(description)), total=1.0)
        yield lambda share: bar.update(task, completed=share)
