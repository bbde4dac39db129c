"""How one contestant did on one data set, worked out from its trials."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, combinations
from statistics import fmean

from rulewright.budget.ledger import FoldRecord, Trial
from rulewright.contest.data import Dataset

Point = tuple[float, float]  # Seconds, and the test error from then on.


@dataclass(frozen=True)
class FoldResult:
    """With no finished run, `pick` is None and the errors are those of the majority class."""

    error: float
    seconds: float
    runs: int
    pick: str | None
    ending: str  # What ran out: "budget", "settings" or "runs"; or "failures".
    one_run_error: float
    one_run_seconds: float
    optimistic_error: float
    kept: list[str] | None


@dataclass(frozen=True)
class Selection:
    seconds: float
    n_kept: float
    stability: float | None  # The mean Jaccard overlap of two folds' subsets.
    kept: dict[str, float]  # The share of the folds in which each attribute was kept.


@dataclass(frozen=True)
class Standing:
    """Means over the folds. docs/equal-time.md describes the fields."""

    name: str
    error: float
    seconds: float
    runs: float
    one_run_error: float
    one_run_seconds: float
    optimistic_error: float
    unused_seconds: float
    cpu_seconds: float
    wall_seconds: float
    size: float | None
    size_unit: str | None
    unfinished: dict[str, int]
    message: str
    selection: Selection | None
    curve: list[Point]
    folds: list[FoldResult]


def standing_of(name: str, dataset: Dataset, records: Sequence[FoldRecord], clock: str) -> Standing:
    turns = [[trial for trial in record.trials if trial.contestant == name] for record in records]
    trials = [trial for turn in turns for trial in turn]
    attributes = [column.name for column in dataset.table.columns]
    steps = [_steps(*turn, clock) for turn in zip(turns, dataset.majority_errors, strict=True)]
    folds = [
        _fold_result(turn, its_steps, record.endings[name], attributes, clock)
        for turn, its_steps, record in zip(turns, steps, records, strict=True)
    ]
    budgets = [record.budget_seconds for record in records]
    size, size_unit = _typical_size(turns)
    return Standing(
        name=name,
        error=fmean(fold.error for fold in folds),
        seconds=fmean(fold.seconds for fold in folds),
        runs=fmean(fold.runs for fold in folds),
        one_run_error=fmean(fold.one_run_error for fold in folds),
        one_run_seconds=fmean(fold.one_run_seconds for fold in folds),
        optimistic_error=fmean(fold.optimistic_error for fold in folds),
        unused_seconds=fmean(max(0, b - f.seconds) for b, f in zip(budgets, folds, strict=True)),
        cpu_seconds=sum(trial.cpu_seconds for trial in trials) / len(folds),
        wall_seconds=sum(trial.wall_seconds for trial in trials) / len(folds),
        size=size,
        size_unit=size_unit,
        unfinished=dict(Counter(trial.status for trial in trials if trial.status != "finished")),
        message=next((trial.message for trial in trials if trial.message), ""),
        selection=_selection(trials, attributes),
        curve=_mean_curve(steps, budgets),
        folds=folds,
    )


def _steps(turn: list[Trial], majority_error: float, clock: str) -> list[Point]:
    """The test error of the pick so far, which is the majority class until a run finishes."""
    ends = accumulate(trial.seconds(clock) for trial in turn)
    picks = [
        (end, trial.error)
        for end, trial in zip(ends, turn, strict=True)
        if trial.picked and trial.error is not None
    ]
    return [(0.0, majority_error), *picks]


def _fold_result(
    turn: list[Trial], steps: list[Point], ending: str, attributes: list[str], clock: str
) -> FoldResult:
    seconds, error = sum(trial.seconds(clock) for trial in turn), steps[-1][1]
    errors = [trial.error for trial in turn if trial.error is not None]
    one_run_seconds, one_run_error = steps[1] if errors else (seconds, error)
    kept = next((trial.kept for trial in turn if trial.kept is not None), None)
    return FoldResult(
        error=error,
        seconds=seconds,
        runs=len(errors),
        pick=next((trial.settings for trial in reversed(turn) if trial.picked), None),
        ending=ending,
        one_run_error=one_run_error,
        one_run_seconds=one_run_seconds,
        optimistic_error=min(errors, default=error),
        kept=None if kept is None else [attributes[index] for index in kept],
    )


def _mean_curve(steps: list[list[Point]], budgets: list[float]) -> list[Point]:
    """Each fold's time is stretched to the mean budget, so that the curve ends at the result."""
    budget = fmean(budgets)
    changes = sorted(
        (min(1.0, seconds / (budgets[fold] or 1.0)) * budget, fold, place)
        for fold, own in enumerate(steps)
        for place, (seconds, _) in enumerate(own)
    )
    errors, curve = [own[0][1] for own in steps], {}
    for seconds, fold, place in changes:
        errors[fold] = steps[fold][place][1]
        curve[seconds] = fmean(errors)
    return list(curve.items())


def _typical_size(turns: list[list[Trial]]) -> tuple[float | None, str | None]:
    """A toolbox's picks are of several kinds. The commonest kind stands for them."""
    picks = [pick for turn in turns for pick in [trial for trial in turn if trial.picked][-1:]]
    units = Counter(pick.size_unit for pick in picks if pick.size_unit)
    if not units:
        return None, None
    unit = units.most_common(1)[0][0]
    return fmean(pick.size or 0.0 for pick in picks if pick.size_unit == unit), unit


def _selection(trials: list[Trial], attributes: list[str]) -> Selection | None:
    subsets = [set(trial.kept) for trial in trials if trial.kept is not None]
    if not subsets:
        return None
    overlaps = [len(a & b) / len(a | b) if a | b else 1.0 for a, b in combinations(subsets, 2)]
    counts = Counter(sorted(index for subset in subsets for index in subset))
    return Selection(
        seconds=sum(trial.selection_seconds or 0.0 for trial in trials) / len(subsets),
        n_kept=fmean(map(len, subsets)),
        stability=fmean(overlaps) if overlaps else None,
        kept={attributes[index]: count / len(subsets) for index, count in counts.most_common()},
    )
