"""What `compare` returns. docs/equal-time.md describes the fields."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import InitVar, asdict, dataclass, replace
from functools import partial
from statistics import fmean
from typing import Any, TypeVar

import numpy as np

from rulewright.budget.ledger import FoldRecord
from rulewright.contest.data import Dataset
from rulewright.contest.lineup import Duel
from rulewright.contest.playing import Contest
from rulewright.contest.refitting import Refitted, refit
from rulewright.contest.running import Records
from rulewright.contest.standings import FoldResult, Standing, standing_of
from rulewright.contest.tradeoffs import Crossing, WeightedScore, crossings, weighted_score
from rulewright.contest.verdicts import UNDECIDED, Judge, Overall, Verdict
from rulewright.errors import RulewrightError, check_choice, notify

Refitters = Mapping[str, Callable[[str], Refitted]]  # By data set, from a contestant's name.
_AnyVerdict = TypeVar("_AnyVerdict", bound=Verdict)


@dataclass(frozen=True)
class DuelFigures:
    """Section 4.2 of Freitas's paper, in its symbols. The times are those of selection alone."""

    wrapper: str
    filter_toolbox: str
    E_W: float
    T_W: float | None
    E_F: float
    T_F: float | None
    E_FT: float


@dataclass(frozen=True)
class DatasetResult(Verdict):
    name: str
    rows: int
    attributes: int
    measure: str
    budget_seconds: float
    majority_error: float
    contestants: list[Standing]
    crossings: list[Crossing]
    weighted_score: WeightedScore
    duel: DuelFigures | None

    def __getitem__(self, contestant: str) -> Standing:
        by_name = {standing.name: standing for standing in self.contestants}
        check_choice("contestant", contestant, by_name)
        return by_name[contestant]


@dataclass(frozen=True, repr=False)
class Comparison:
    datasets: list[DatasetResult]
    overall: Overall | None  # With two or more data sets.
    clock: str
    equivalence: float
    versions: dict[str, str]
    refitters: InitVar[Refitters]

    def __post_init__(self, refitters: Refitters) -> None:
        self._refitters: Refitters
        object.__setattr__(self, "_refitters", refitters)

    def __repr__(self) -> str:
        lines = [f"{dataset.name}: {dataset.sentence}" for dataset in self.datasets]
        return "\n".join(lines + ([f"Overall: {self.overall.sentence}"] if self.overall else []))

    def to_dict(self) -> dict[str, Any]:
        """Everything, as plain data for JSON."""
        return asdict(self)

    def refit(self, contestant: str | None = None, *, dataset: str | None = None) -> Refitted:
        """Fit the winner, or the contestant named, on all the rows of a data set."""
        results = {result.name: result for result in self.datasets}
        if dataset is None and len(results) > 1:
            raise RulewrightError(f"Say which data set to refit on: one of {', '.join(results)}.")
        dataset = self.datasets[0].name if dataset is None else dataset
        check_choice("data set", dataset, results)
        result = results[dataset]
        if contestant is None and (contestant := result.winner) is None:
            contestant = min(result.contestants, key=lambda standing: standing.error).name
            notify(f"There is no winner, so {contestant}, which erred least, is refitted.")
        return self._refitters[dataset](result[contestant].name)


def sum_up(
    contest: Contest, datasets: list[Dataset], records: Records, equivalence: float
) -> Comparison:
    names = [contestant.name for contestant in contest.lineup.contestants]
    judge = Judge(datasets[0].measure.name, equivalence, contest.lineup.duel or names)
    results, refitters = [], {}
    for dataset in datasets:
        folds = [records[dataset.name, fold] for fold in range(len(dataset.splits))]
        results.append(_dataset_result(contest, dataset, folds, judge))
        refitters[dataset.name] = partial(refit, contest, dataset, folds)
    overall = None
    if len(results) > 1:
        errors = {name: np.array([result[name].error for result in results]) for name in names}
        played = {name: [f for one in results for f in one[name].folds] for name in judge.sides}
        overall = _owning_up(judge.over_datasets(errors), played)
    clock = contest.terms.clock
    return Comparison(results, overall, clock, equivalence, contest.versions, refitters)


def _dataset_result(
    contest: Contest, dataset: Dataset, folds: list[FoldRecord], judge: Judge
) -> DatasetResult:
    lineup, clock = contest.lineup, contest.terms.clock
    standings = {
        one.name: standing_of(one.name, dataset, folds, clock) for one in lineup.contestants
    }
    errors = {name: np.array([fold.error for fold in standings[name].folds]) for name in standings}
    sides = [standings[name] for name in judge.sides]
    played = {side.name: side.folds for side in sides}
    return DatasetResult(
        **vars(_owning_up(judge.over_folds(errors, dataset.splits), played)),
        name=dataset.name,
        rows=dataset.table.n_rows,
        attributes=len(dataset.table.columns),
        measure=dataset.measure.name,
        budget_seconds=fmean(fold.budget_seconds for fold in folds),
        majority_error=fmean(dataset.majority_errors),
        contestants=list(standings.values()),
        crossings=crossings(sides),
        weighted_score=weighted_score(sides),
        duel=_duel_figures(lineup.duel, standings) if lineup.duel else None,
    )


def _owning_up(verdict: _AnyVerdict, played: Mapping[str, Sequence[FoldResult]]) -> _AnyVerdict:
    """A verdict that rests on the majority class must say so."""
    if not any(fold.runs for folds in played.values() for fold in folds):
        sentence = "Undecided: no contestant finished a run. Mend them, or give a larger budget."
        return replace(verdict, verdict=UNDECIDED, winner=None, sentence=sentence, pairs=[])
    caveats = [
        f" {name} finished no run in {idle} of {len(folds)} folds, "
        "and was scored there as the majority class."
        for name, folds in played.items()
        if (idle := sum(fold.pick is None for fold in folds))
    ]
    return replace(verdict, sentence=verdict.sentence + "".join(caveats))


def _duel_figures(duel: Duel, standings: dict[str, Standing]) -> DuelFigures:
    wrapper, filtered = (standings[name] for name in duel)
    return DuelFigures(
        *duel,
        E_W=wrapper.error,
        T_W=wrapper.selection.seconds if wrapper.selection else None,
        E_F=filtered.one_run_error,  # The toolbox's first run is the wrapper's learner.
        T_F=filtered.selection.seconds if filtered.selection else None,
        E_FT=filtered.error,
    )
