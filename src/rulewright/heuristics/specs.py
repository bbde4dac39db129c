"""From what a user gives (a name, a formula or a function) to a heuristic."""

import ast
import inspect
import math
import re
from collections.abc import Callable
from functools import cache, lru_cache
from numbers import Real
from typing import Any

from rulewright.errors import RulewrightError, suggest
from rulewright.heuristics.catalogue import CATALOGUE, NAMES
from rulewright.heuristics.heuristic import Heuristic
from rulewright.heuristics.named import named, shorthands, used_by
from rulewright.heuristics.parsing import FUNCTIONS, Reader, parse, syntax, tidy
from rulewright.heuristics.tree import VARIABLES, Node

Spec = str | Callable[..., float] | Heuristic

_CALL = re.compile(r"([A-Za-z][\w-]*) ?(\(.*\))?")
_FLAGS = ("lower_is_better", "symmetric", "monotone")


def get(spec: Spec) -> Heuristic:
    """Return the heuristic for a name with any arguments, a formula or a Python function.

    Examples: "laplace", "m-estimate(m=22)", "costs(N/(P+N))", "(p+1)/(p+n+2)" and
    `lambda p, n: p - 2*n`. Higher is better for a formula or function; `define` can say otherwise.
    """
    if isinstance(spec, str):
        return _from_text(spec)
    return spec if isinstance(spec, Heuristic) else define(spec)


def define(
    formula: str | Callable[..., float],
    *,
    lower_is_better: bool = False,
    undefined: float | None = None,
    symmetric: bool = False,
    monotone: bool = False,
) -> Heuristic:
    """Make a heuristic of your own formula or function, and declare its contract.

    A function names its parameters from p, n, P, N, p0 and n0, and scores one rule at a time.
    `undefined` defaults to the worst value there is. `Heuristic` explains the others.
    """
    flags = dict(zip(_FLAGS, (lower_is_better, symmetric, monotone), strict=True))
    if wrong := [name for name, flag in flags.items() if flag not in (True, False)]:
        raise RulewrightError(f"{wrong[0]} must be True or False, not {flags[wrong[0]]!r}.")
    worst = math.inf if lower_is_better else -math.inf
    if undefined is not None and not (isinstance(undefined, Real) and not math.isnan(undefined)):
        raise RulewrightError(f"undefined must be a number, not {undefined!r}.")
    value = worst if undefined is None else float(undefined)
    contract = (bool(lower_is_better), value, bool(symmetric), bool(monotone))
    if not isinstance(formula, str):
        function = getattr(formula, "py_func", formula)  # Unwrap what numba has compiled.
        name = getattr(function, "__name__", type(function).__name__)
        return Heuristic(name, None, _arguments(function, name), *contract, function=function)
    text = tidy(formula)
    tree = parse(text, _formula_names())
    if not {"p", "n"} & set(used_by(tree)):
        raise RulewrightError(
            f"The formula {text!r} scores all rules alike. Make it depend on p or n."
        )
    options = [f"{name}=True" for name, flag in flags.items() if flag]
    options += [f"undefined={value!r}"] * (value != worst)
    spec = f"define({text}, {', '.join(options)})" if options else text
    return Heuristic(spec, tree, used_by(tree), *contract)


@cache
def _formula_names() -> dict[str, Node]:
    """Formulas may build on the heuristics that have no parameters."""
    plain = [entry for entry in CATALOGUE if not entry.parameters]
    trees = {entry.name.replace("-", "_"): parse(entry.formula, shorthands()) for entry in plain}
    return trees | shorthands()


@lru_cache(maxsize=1024)
def _from_text(spec: str) -> Heuristic:
    text = tidy(spec)
    if not text:
        raise RulewrightError(f"The heuristic is empty. Give a formula or one of: {_listed()}.")
    if call := _CALL.fullmatch(text):
        name = call[1].lower().replace("_", "-")
        if name in (*NAMES, "define"):
            written = f"h{call[2] or '()'}"
            match syntax(written):
                case ast.Call(ast.Name(), args, keywords):
                    return _from_call(name, Reader(written, {}), args, keywords)
        elif call[1].split("-")[0] not in (*VARIABLES, *FUNCTIONS, *_formula_names()):
            nearest = suggest(name, (*NAMES, *FUNCTIONS) if call[2] else NAMES)
            raise RulewrightError(
                f"Unknown heuristic {call[1]!r}.{nearest} Give a formula or one of: {_listed()}."
            )
    try:
        return define(text)
    except RulewrightError as error:
        if call and "-" in call[1] and (nearest := suggest(call[1], NAMES)):
            raise RulewrightError(f"Unknown heuristic {call[1]!r}.{nearest}") from error
        raise


def _listed() -> str:
    return ", ".join(NAMES)


def _from_call(
    name: str, reader: Reader, args: list[ast.expr], keywords: list[ast.keyword]
) -> Heuristic:
    positional = [reader.quote(arg) for arg in args]
    given = {keyword.arg or "**": reader.quote(keyword.value) for keyword in keywords}
    if len(given) < len(keywords):
        raise RulewrightError(f"An argument of {name} is given twice. Give each once.")
    if name != "define":
        return named(name, positional, given)
    if len(positional) != 1 or not given.keys() <= {*_FLAGS, "undefined"}:
        raise RulewrightError(
            f"define takes a formula, then any of {', '.join(_FLAGS)} and undefined, "
            "as in define(n/p, lower_is_better=True)."
        )
    return define(positional[0], **{key: _option(text) for key, text in given.items()})


def _option(text: str) -> Any:
    try:
        return {"True": True, "False": False}[text] if text[0] in "TF" else float(text)
    except (KeyError, ValueError):
        return text  # `define` refuses it by name.


def _arguments(function: Any, name: str) -> tuple[str, ...]:
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        raise RulewrightError(
            f"A heuristic is a name, a formula or a Python function, not {function!r}."
        ) from None
    by_name = [one for one in parameters if one.kind not in (one.VAR_POSITIONAL, one.VAR_KEYWORD)]
    arguments = tuple(one.name for one in by_name if one.name in VARIABLES)
    unfilled = any(
        one.kind == one.POSITIONAL_ONLY or (one.name not in VARIABLES and one.default is one.empty)
        for one in by_name
    )
    if unfilled or not {"p", "n"} & set(arguments):
        raise RulewrightError(
            f"The heuristic {name}({', '.join(map(str, parameters))}) cannot be given counts by "
            f"name. Name its parameters from {', '.join(VARIABLES)}, as in def h(p, n, P, N)."
        )
    return arguments
