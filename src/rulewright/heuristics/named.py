"""Filling in a catalogue entry's parameters."""

import math
from collections.abc import Mapping, Sequence
from functools import cache

import numpy as np

from rulewright.heuristics.catalogue import CATALOGUE, SHORTHANDS, Entry, Parameter
from rulewright.heuristics.heuristic import Heuristic
from rulewright.heuristics.parsing import parse
from rulewright.heuristics.tree import VARIABLES, Node, evaluate, variables
from rulewright.runtime.errors import RulewrightError

# Spaces on which a parameter that is a formula, such as N/(P+N), must be in range.
_TRIAL_SPACES = {
    name: np.array(sizes, np.float64)
    for name, sizes in {"P": (60, 100), "N": (100, 60), "p0": (30, 50), "n0": (50, 30)}.items()
}


@cache
def shorthands() -> dict[str, Node]:
    return {name: parse(formula, {}) for name, formula in SHORTHANDS.items()}


def named(name: str, positional: Sequence[str], keywords: Mapping[str, str]) -> Heuristic:
    """Build a heuristic of the catalogue from the texts of its arguments."""
    forms = [entry for entry in CATALOGUE if entry.name == name]
    entry, given = choose_form("heuristic", forms, positional, keywords)
    texts = {one.name: given.get(one.name, one.default) for one in entry.parameters}
    trees = {key: parse(text, shorthands()) for key, text in texts.items()}
    for parameter in entry.parameters:
        check_range(entry, parameter, texts[parameter.name], trees[parameter.name])
    fixed = {key: float(evaluate(tree, {})) for key, tree in trees.items() if not variables(tree)}
    were_set = {key: fixed.get(key, math.nan) for key in given}
    monotone = entry.monotone(were_set) if callable(entry.monotone) else entry.monotone
    best = entry.best(were_set) if callable(entry.best) else entry.best
    at_limit = fixed.get("m") == math.inf
    if at_limit:
        del fixed["m"]
    slots = {key: Node("parameter", (trees[key],), f"k{i}") for i, key in enumerate(fixed)}
    tree = parse(entry.limit if at_limit else entry.formula, {**shorthands(), **trees, **slots})
    shown = [f"{key}={text}" for key, text in texts.items() if key in given or key in fixed]
    return Heuristic(
        f"{name}({', '.join(shown)})" if shown else name,
        tree,
        used_by(tree),
        entry.lower_is_better,
        float(entry.undefined),
        entry.symmetric,
        monotone,
        tuple(fixed.values()),
        _bound=best,
    )


def used_by(tree: Node) -> tuple[str, ...]:
    used = variables(tree)
    return tuple(name for name in VARIABLES if name in used)


def signature(entry: Entry) -> str:
    names = ", ".join(parameter.name for parameter in entry.parameters)
    return f"{entry.name}({names})" if names else entry.name


def choose_form(
    kind: str, forms: Sequence[Entry], positional: Sequence[str], keywords: Mapping[str, str]
) -> tuple[Entry, dict[str, str]]:
    """The first form that takes these arguments, and the arguments by name."""
    for entry in forms:
        names = [parameter.name for parameter in entry.parameters]
        if len(positional) <= len(names) and keywords.keys() <= set(names[len(positional) :]):
            return entry, {**dict(zip(names, positional, strict=False)), **keywords}
    written = ", ".join([*positional, *(f"{key}={text}" for key, text in keywords.items())])
    raise RulewrightError(
        f"The {kind} {forms[0].name} does not take ({written}). "
        f"Write {' or '.join(map(signature, forms))}."
    )


def check_range(entry: Entry, parameter: Parameter, text: str, tree: Node) -> None:
    subject = f"{parameter.name} of {entry.name}"
    if variables(tree) & {"p", "n", "length"}:
        raise RulewrightError(
            f"{subject} cannot depend on p or n or length, as {text} does. "
            "Write the whole as a formula."
        )
    values = evaluate(tree, _TRIAL_SPACES)
    may_be_infinite = bool(entry.limit) and parameter.name == "m" and not variables(tree)
    above = values > 0 if parameter.positive else values >= 0
    if not (above & (values <= parameter.high) & (np.isfinite(values) | may_be_infinite)).all():
        low = "above 0" if parameter.positive else "at least 0"
        high = f" and at most {parameter.high:g}" if parameter.high < math.inf else ""
        finite = "" if high or may_be_infinite else "finite and "
        raise RulewrightError(f"{subject} must be {finite}{low}{high}, which {text} is not.")
