"""A whole fit: select columns, keep given rules, learn or tune, and cross-validate it all."""

import shlex
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from rulewright.budget import Budget
from rulewright.cluster import connected, refuse_on_cluster
from rulewright.errors import RulewrightError, check_choice, has_password, notify
from rulewright.files import PathLike
from rulewright.io.formats import open_source, source_name
from rulewright.io.header import HeaderHints
from rulewright.io.options import ReadOptions, find_columns
from rulewright.io.partitions import survey_files
from rulewright.io.predict_file import read_for_model
from rulewright.io.read import read_training
from rulewright.learners.cross_validation import Validation, cross_validate
from rulewright.learners.fit import (
    Settings,
    check_sampled,
    fit_model,
    fit_surveyed,
    resolve_costs,
    split_settings,
)
from rulewright.learners.notices import check_model, check_target
from rulewright.learners.start_from import fit_after, read_expert
from rulewright.rules.fingerprint import is_training_data
from rulewright.rules.model import RuleModel
from rulewright.rules.monitor import Monitoring
from rulewright.rules.performance import with_held_out
from rulewright.rules.protected import (
    GroupReport,
    check_protection,
    groups_if_any,
    read_protected,
    with_protected,
    without_protected,
)
from rulewright.selection.catalogue import SELECTORS, selector_for
from rulewright.tables.convert import TrainingSet, take
from rulewright.tables.identifiers import identifier_columns
from rulewright.tables.survey import Surveyed
from rulewright.tables.table import Table
from rulewright.tables.weights import read_weights
from rulewright.training.directions import as_monotonic_cst
from rulewright.training.large_sample import weight_histogram

_Show = Callable[[float], None] | None
# Takes the name of a stage. Gives a function that takes the share of the stage that is done.
_ProgressBar = Callable[[str], AbstractContextManager[Callable[[float], None]]]


@dataclass(frozen=True)
class Pipeline:
    """Select columns, then keep an expert's rules, then learn the rest, in a budget if given."""

    learner: str | None = None
    budget: str | None = None
    trials: int | None = None
    select: str | None = None
    keep: Any = None
    expert: RuleModel | None = None
    take_front: Callable[[list[RuleModel]], None] | None = None  # Given a search's other models.

    def check(self, settings: Settings) -> None:
        """Refuse what can be refused before the data is read."""
        shared, _ = split_settings(self._learner, settings)
        if self._tunes:
            Budget(self.budget, self.trials)
            if self._learner == "segments":
                raise RulewrightError(
                    "--budget and --trials set the time of a search for accuracy, and segments "
                    "take a fixed effort. Leave them out. The share to flag is --review."
                )
            fixed = ["learner"] * (self._learner != "default") + sorted(settings.keys() - shared)
            if fixed:
                raise RulewrightError(
                    "--budget and --trials choose the learner and its search themselves, so they "
                    f"cannot heed the setting {fixed[0]!r}. "
                    "Give one or the other. Limits, costs and weights go with both."
                )
        if self.select is not None:
            check_choice("selection method", self.select, SELECTORS)
        elif self.keep is not None:
            raise RulewrightError("--keep says how many columns to select. Give --select too.")

    def with_directions(self, settings: Settings) -> Settings:
        """Until the data is read, there are none. To a search, `positive` only says whose."""
        unused = ("positive", "strategy") if self._tunes and "positive" in settings else ()
        return {k: v for k, v in settings.items() if k not in unused} | {"monotonic_cst": {}}

    def fit(self, training: TrainingSet, settings: Settings, show: _Show) -> RuleModel:
        if self.select is None:
            return self._fit_columns(training, settings, show)
        chosen = self._select_columns(self.select, training, settings)
        model = self._fit_columns(training, {**settings, "columns": chosen}, show)
        selection = {"method": self.select, "columns": chosen}
        return replace(model, origin={**model.origin, "selection": selection})

    def check_for_cluster(self, settings: Settings, others: Mapping[str, Any]) -> None:
        """`others` are further flags that need all the rows in one place."""
        flags = {
            "--budget": self.budget,
            "--trials": self.trials,
            "--select": self.select,
            **others,
        }
        refuse_on_cluster([flag for flag, given in flags.items() if given is not None])
        check_sampled(self._learner, settings)

    def fit_partitions(
        self, surveyed: Surveyed, settings: Settings, show: _Show
    ) -> tuple[RuleModel, TrainingSet]:
        return fit_surveyed(surveyed, self._learner, settings, show)

    @property
    def _tunes(self) -> bool:
        return self.budget is not None or self.trials is not None

    @property
    def _learner(self) -> str:
        if self.learner is not None:
            return self.learner
        scores = self.expert is not None and self.expert.kind == "scorecard"
        return "boosted" if scores and not self._tunes else "default"

    def _fit_columns(self, training: TrainingSet, settings: Settings, show: _Show) -> RuleModel:
        if self._tunes:
            return self._tune(training, settings, show)
        if self.expert is None:
            return self._learn(training, settings, show)
        if self.expert.kind == "scorecard" and "positive" in settings:
            # The flag asks a list for a concept, and only names a scorecard's class.
            settings = {name: value for name, value in settings.items() if name != "strategy"}
        if self.expert.kind == "set" and self._learner in ("default", "plain"):
            settings = {"strategy": "set", **settings}
        return fit_after(self.expert, self._learner, self._learn, training, settings, show)

    def _learn(self, training: TrainingSet, settings: Settings, show: _Show) -> RuleModel:
        return fit_model(*training, self._learner, settings, show)

    def _tune(self, training: TrainingSet, settings: Settings, show: _Show) -> RuleModel:
        from rulewright.tuning.tuner import tune

        limits: dict[str, Any] = {"budget": self.budget, "trials": self.trials}
        tuning = tune(*training, settings, **limits, expert=self.expert, show_progress=show)
        if self.take_front:
            self.take_front([*(point.model for point in tuning.front), tuning.model])
        return tuning.model

    def _select_columns(self, method: str, training: TrainingSet, settings: Settings) -> list[str]:
        from rulewright.estimators.catalogue import estimator_for

        weighted = {} if SELECTORS[method] == "filter" else {"sample_weight": training.weights}
        if training.weights is not None and not weighted:
            notify("A filter does not use the weights: each row with any weight counts once.")
            training = training.take(training.weights > 0)
        places = {column.name: index for index, column in enumerate(training.table.columns)}
        allowed = settings.get("columns") or list(places)
        # These name columns, which a selector may not be given.
        unshaped = {k: v for k, v in settings.items() if k not in ("monotonic_cst", "round_to")}
        selector = selector_for(
            method,
            estimator=estimator_for(self._learner).set_params(**{**unshaped, "columns": None}),
            random_state=settings.get("random_state", 0),
            n_jobs=settings.get("n_jobs"),
            **({} if self.keep is None else {"n_features_to_select": self.keep}),
        )
        table = take(training.table, columns=[places[name] for name in allowed])
        selector.fit(table, training.labels, **weighted)
        return [allowed[index] for index in selector.get_support(indices=True)]


class FileFit(NamedTuple):
    model: RuleModel
    validation: Validation | None
    test: Monitoring | None = None
    groups: GroupReport | None = None  # On the test rows, if there are any.
    front: Sequence[RuleModel] = ()  # Under a budget, a model of each size that is listed.


def fit_file(
    data: PathLike,
    pipeline: Pipeline,
    settings: Settings,
    *,
    reading: ReadOptions,
    target: str | None = None,
    weight: str | None = None,
    weights_as: str | None = None,
    columns: Sequence[str] | None = None,
    start_from: PathLike | None = None,
    cv: int | None = None,
    test: PathLike | None = None,
    protected: Sequence[str] = (),
    favourable: bool = False,
    increasing: Sequence[str] = (),
    decreasing: Sequence[str] = (),
    scheduler: Any = None,
    show_notes: Callable[[str], None] = lambda notes: None,
    progress_bar: _ProgressBar = lambda stage: nullcontext(lambda share: None),
) -> FileFit:
    """Learn a model that remembers how its file was read. Each of `cv` folds repeats every step."""
    is_directed, positive = bool(increasing or decreasing), settings.get("positive")
    if is_directed:
        settings = pipeline.with_directions(settings)
    pipeline.check(settings)
    check_protection(protected, favourable, reading.ignore)
    if test is not None:
        _check_test_file(test, data, reading)
    command = _fit_command(data, target, weight, weights_as, reading)
    if scheduler is not None:
        others = {"--start-from": start_from, "--cv": cv, "--protected": protected or None}
        pipeline.check_for_cluster(settings, others)
        with connected(scheduler) as client:
            name, surveyed, notes = survey_files(
                data, client, target=target, weight=weight, weights_as=weights_as, options=reading
            )
            show_notes("\n".join(notes))
            _check_weights_as(weights_as, surveyed.has_weights)
            settings = _settled(surveyed, settings, columns, increasing, decreasing, positive)
            with progress_bar("Learning") as show:
                model, sample = pipeline.fit_partitions(surveyed, settings, show)
        check_model(model, sample, settings, command)
        model = replace(model, origin={**model.origin, "data": name, "reading": surveyed.reading})
        if test is None:
            return FileFit(model, None)
        on_test, _ = _tested(model, test, weight, reading, show_notes)
        model = with_held_out(model, test=on_test.held_out(source_name(str(test))))
        return FileFit(model, None, on_test)
    read = read_training(data, target=target, weight=weight, options=reading)
    show_notes("\n".join(read.notes))
    _check_weights_as(weights_as, read.weights is not None)
    training = TrainingSet(read.table, read.labels, read_weights(read.weights, weights_as))
    resolve_costs(training, settings, may_lack=False)  # A whole file lacks no class.
    settings = {**settings, **_allowed_columns(read.table, columns, reading)}
    if is_directed:
        directions = as_monotonic_cst(training, increasing, decreasing, positive)
        settings = {**settings, "monotonic_cst": directions}
    if start_from:
        pipeline = replace(pipeline, expert=read_expert(start_from, training))
    if protected:
        training = without_protected(training, protected, pipeline.expert)
    if protected and pipeline.select:  # An emptied column must not take one of the places.
        names = [column.name for column in read.table.columns]
        hidden = {one.column for one in read_protected(protected, names)}
        allowed = [name for name in settings.get("columns") or names if name not in hidden]
        settings = {**settings, "columns": allowed}

    check_target(training.labels)
    validation = None
    if cv is not None:
        with progress_bar("Cross-validating") as show:
            validation = cross_validate(pipeline.fit, training, settings, cv, show)
    found: list[RuleModel] = []
    pipeline = replace(pipeline, take_front=found.extend)
    with progress_bar("Learning") as show:
        model = pipeline.fit(training, settings, show)
    check_model(model, training, settings, command)
    origin = {**model.origin, "data": read.name, "reading": read.reading}
    model = replace(model, origin=origin)
    model = with_protected(model, protected, favourable) if protected else model
    figures = {} if validation is None else {"cv": validation.held_out()}
    tested = None
    if test is not None:
        tested, groups = _tested(model, test, weight, reading, show_notes)
        figures["test"] = tested.held_out(source_name(str(test)))
    else:
        groups = groups_if_any(model, read.table, read.labels, sample_weight=read.weights)
    source = {"data": read.name, "reading": read.reading}
    by_size = {one.n_conditions: replace(one, origin={**one.origin, **source}) for one in found}
    front = [by_size[size] for size in sorted(by_size)]
    return FileFit(
        with_held_out(model, **figures) if figures else model, validation, tested, groups, front
    )


def _check_weights_as(weights_as: str | None, has_weights: bool) -> None:
    if weights_as is not None and not has_weights:
        raise RulewrightError("--weights-as says what the weights mean. Give --weight too.")


def _settled(
    surveyed: Surveyed,
    settings: Settings,
    columns: Sequence[str] | None,
    increasing: Sequence[str],
    decreasing: Sequence[str],
    positive: Any,
) -> Settings:
    """Check the settings against a table on a cluster, and add those that name its columns."""
    check_target(surveyed.labels)
    costs = {name: settings.get(name) for name in ("cost", "class_weight")}
    resolve_costs(surveyed.outline(), costs, may_lack=False)
    settled = dict(settings)
    if columns:
        names = [column.name for column in surveyed.table.columns]
        settled["columns"] = find_columns(columns, names, "--columns")
    if increasing or decreasing:
        outline = surveyed.outline(weight_histogram(surveyed).weights.sum(axis=1))
        settled["monotonic_cst"] = as_monotonic_cst(outline, increasing, decreasing, positive)
    return settled


def _tested(
    model: RuleModel,
    test: PathLike,
    weight: str | None,
    reading: ReadOptions,
    show_notes: Callable[[str], None],
) -> tuple[Monitoring, GroupReport | None]:
    X, y, weights, notes = read_for_model(model, test, weight=weight, options=reading, protected=())
    if notes:
        show_notes("\n".join(notes))
    if is_training_data(model, X, y):
        notify(f"The rows of {source_name(str(test))} are the training rows, so they test nothing.")
    tested = model.evaluate(X, y, sample_weight=weights)
    return tested, groups_if_any(model, X, y, sample_weight=weights)


def _fit_command(
    data: PathLike,
    target: str | None,
    weight: str | None,
    weights_as: str | None,
    reading: ReadOptions,
) -> str:
    """The command that learns from the same rows and columns."""
    flags = [("--target", target), ("--weight", weight), ("--weights-as", weights_as)]
    flags += [("--ignore", name) for name in reading.ignore]
    given = [word for flag, value in flags if value is not None for word in (flag, value)]
    return shlex.join(
        ["rulewright", "fit", "DATA" if has_password(str(data)) else str(data), *given]
    )


def _check_test_file(test: PathLike, data: PathLike, reading: ReadOptions) -> None:
    """Before the fit, so that a wrong name does not waste it."""
    if str(test) == str(data):
        raise RulewrightError("--test names the training data. Give other rows, or use --cv.")
    if str(test) != "-" and not Path(test).is_fifo():  # A pipe can be read only once.
        with open_source(test, reading, HeaderHints()):
            pass


def _allowed_columns(
    table: Table, given: Sequence[str] | None, reading: ReadOptions
) -> dict[str, Any]:
    """The setting `columns`, where one is needed."""
    names = [column.name for column in table.columns]
    if given:
        return {"columns": find_columns(given, names, "--columns")}
    typed = [*reading.categorical, *reading.numeric, *reading.ordered]
    if not typed:
        return {}
    # A column that was given a type is wanted, even if it looks like an identifier.
    wanted = {name.strip() for text in typed for name in (text, *text.split(","))}
    identifiers = {names[index] for index in identifier_columns(table)}
    allowed = [name for name in names if name in wanted or name not in identifiers]
    return {"columns": allowed} if identifiers & wanted else {}
