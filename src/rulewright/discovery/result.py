"""Subgroups as a result: printed, as a frame, as JSON, as rules and as a picture."""

from __future__ import annotations

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from rulewright.heuristics.heuristic import Heuristic
from rulewright.rules.model import RuleModel
from rulewright.rules.rule import Condition, Label
from rulewright.rules.text.phrases import condition_text, rate_text
from rulewright.runtime.errors import counted
from rulewright.runtime.files import PathLike
from rulewright.views.terminal import printable, text_table

if TYPE_CHECKING:
    import polars as pl
    from matplotlib.axes import Axes

_FIGURES = ("p", "n", "quality", "rate", "lift", "low", "high", "p_value")
_SMALLEST_SHOWN = 1e-4
_BINNED = "Numbers were cut only between bins. An exact search may find better cuts."


class Subgroup(NamedTuple):
    """The rows that pass some conditions: p of the positive class, and n others.

    Attributes:
        quality: The heuristic's value.
        rate, lift: The rate to expect of new rows, and that over the rate of all rows.
        low, high: Where the rate falls in 95% of new tables of this size.
        p_value: At most the chance that shuffled labels give any subgroup so significant.
    """

    conditions: tuple[Condition, ...]
    p: float
    n: float
    quality: float
    rate: float
    lift: float
    low: float
    high: float
    p_value: float

    @property
    def text(self) -> str:
        return " AND ".join(map(condition_text, self.conditions))


@dataclass(frozen=True, repr=False)
class Subgroups:
    """What `subgroups` found, best first. It can be indexed, and looped over.

    Attributes:
        P, N: All the rows of the positive class, and all others.
        proved: Whether the search ran to its end, so that none is better.
        exact: Whether every cut was on offer, and not only those between bins.
        rules_examined: The conjunctions whose rows were counted.
        model: The subgroups as a rule set. Its `transform` tells which rows are in each.
        n_insignificant: Those among the best that were left out, as chance could have given them.
    """

    subgroups: tuple[Subgroup, ...]
    positive: Label
    P: float
    N: float
    heuristic: Heuristic
    heuristic_name: str
    max_conditions: int
    diverse: bool
    proved: bool
    exact: bool
    rules_examined: int
    model: RuleModel
    n_insignificant: int

    def __len__(self) -> int:
        return len(self.subgroups)

    def __iter__(self) -> Iterator[Subgroup]:
        return iter(self.subgroups)

    def __getitem__(self, at: int) -> Subgroup:
        return self.subgroups[at]

    def to_frame(self) -> pl.DataFrame:
        """A row for each subgroup: its text, its number of conditions, and its figures."""
        import polars as pl

        types = {"subgroup": pl.String, "length": pl.Int64, **dict.fromkeys(_FIGURES, pl.Float64)}
        rows = [(one.text, len(one.conditions), *one[1:]) for one in self]
        return pl.DataFrame(rows, schema=types, orient="row")

    def to_json(self) -> str:
        """What `rulewright subgroups --json` prints. A quality that is infinite is null."""
        found = [
            {
                "subgroup": one.text,
                "conditions": list(map(condition_text, one.conditions)),
                **{
                    name: value if math.isfinite(value) else None
                    for name, value in zip(_FIGURES, one[1:], strict=True)
                },
            }
            for one in self
        ]
        summary = {
            "target": self.model.target,
            "positive": self.positive,
            "P": self.P,
            "N": self.N,
            "rate": self.P / (self.P + self.N),
            "weighted": self.model.provenance.weighted,
            "heuristic": str(self.heuristic),
            "max_conditions": self.max_conditions,
            "diverse": self.diverse,
            "proved": self.proved,
            "exact": self.exact,
            "rules_examined": self.rules_examined,
            "n_insignificant": self.n_insignificant,
            "subgroups": found,
        }
        return json.dumps(summary, indent=2, allow_nan=False, default=str)

    def save(self, path: PathLike) -> None:
        """Write `model`: as rule text if the name ends in .rules or .txt, and else as JSON."""
        self.model.save(path)

    def plot(self, *, ax: Axes | None = None, roc: bool | None = None) -> Axes:
        """Draw the subgroups in PN space, over the heuristic's isometrics."""
        from rulewright.views.pn.subgroups import plot_points

        points = [(one.text, one.p, one.n) for one in self]
        length = len(self[0].conditions) if points else 1
        return plot_points(points, self.heuristic, self.P, self.N, length, ax=ax, roc=roc)

    def __str__(self) -> str:
        total, unit = self.P + self.N, "weight" if self.model.provenance.weighted else "rows"
        outcome = printable(f"{self.model.target} = {self.positive}")
        whole = f"a weight of {_count(total)}" if unit == "weight" else f"{_count(total)} rows"
        header = ("", unit, "rate", "95% interval", "lift", "quality", "p-value", "subgroup")
        rows = [
            (
                place,
                _count(one.p + one.n),
                rate_text(one.rate),
                f"{rate_text(one.low)} to {rate_text(one.high)}",
                f"{one.lift:.2f}",
                f"{one.quality:#.4g}",
                f"{one.p_value:.2g}" if one.p_value >= _SMALLEST_SHOWN else f"<{_SMALLEST_SHOWN}",
                one.text,
            )
            for place, one in enumerate(self, 1)
        ]
        by = printable(self.heuristic_name)
        proof = f"Proved best by {by}" if self.proved else f"Best by {by} when time ran out,"
        left_out = [
            f"Chance could explain {self.n_insignificant:,} of the best, so they are not shown. "
            "--alpha 1 (alpha=1) shows them."
        ] * bool(self.n_insignificant)
        notes = [
            f"{proof} among subgroups of up to {counted(self.max_conditions, 'condition')}; "
            f"{self.rules_examined:,} were examined.",
            *[_BINNED] * (not self.exact),
            *["Each is the best that overlaps little with those above it."] * self.diverse,
            "Rates, intervals and p-values allow for the search.",
            *left_out,
        ]
        lines = [f"{outcome} in {rate_text(self.P / total)} of {whole}.", ""]
        if not rows:
            verdict = "within the limits stands out" if self.proved else "was found in the time"
            return "\n".join([*lines, f"No subgroup {verdict}.", *left_out])
        return "\n".join([*lines, text_table(header, rows, "rrrrrrrl"), "", *notes])

    def __repr__(self) -> str:
        return str(self)


def _count(rows: float) -> str:
    return f"{rows:,.1f}".removesuffix(".0")
