"""A whole fit: from a table and a learner's settings to a model."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from rulewright.errors import RulewrightError
from rulewright.interrupts import run_interruptibly
from rulewright.kernels.records import Floats
from rulewright.learners.catalogue import learner_named, recipe_named
from rulewright.learners.large import SAMPLE_ROWS, LargeFit
from rulewright.learners.tuned_rules import TunedRules
from rulewright.resources import count_threads
from rulewright.rules.costs import class_weights, cost_matrix
from rulewright.rules.fingerprint import with_fingerprint
from rulewright.rules.model import RuleModel
from rulewright.rules.recount import with_training_rates
from rulewright.tables.convert import TrainingSet
from rulewright.tables.survey import Surveyed, in_memory
from rulewright.tables.table import Labels, Table
from rulewright.training.decode import decode
from rulewright.training.large_sample import all_rows
from rulewright.training.prepare import prepare
from rulewright.training.progress import Progress
from rulewright.training.steps import read_round_to
from rulewright.training.task import Task, Theory
from rulewright.validation import whole_number
from rulewright.version import __version__

Settings = Mapping[str, Any]


# Learns from a training set under some settings, and reports the share of its work that is done.
Fit = Callable[[TrainingSet, Settings, Callable[[float], None] | None], RuleModel]


def resolve_costs(training: TrainingSet, settings: Settings, may_lack: bool = True) -> Settings:
    """Resolve a cost ratio, "balanced" and steps, which would mean something else on fewer rows."""
    classes, counts = training.labels.classes.tolist(), training.class_counts()
    resolved = dict(settings)
    if (cost := settings.get("cost")) is not None:
        resolved["cost"] = cost_matrix(cost, classes, counts, may_lack).tolist()
    if (class_weight := settings.get("class_weight")) is not None:
        weights = class_weights(class_weight, classes, counts, may_lack).tolist()
        resolved["class_weight"] = dict(zip(classes, weights, strict=True))
    if (round_to := settings.get("round_to")) is not None:
        resolved["round_to"] = read_round_to(round_to, training.table)
    return resolved


_QUICK_CELLS = 1_000_000
_SHARED: Settings = prepare.__kwdefaults__ or {}
_DIRECTED_RECIPES = ("default", "boosted", "segments")  # Those that keep `monotonic_cst`.
_SAMPLED_RECIPES = ("default", "boosted", "segments")  # Those that search a sample of many rows.
_CAPPED_RECIPES = ("default", "boosted", "segments")  # Those that heed `max_total_conditions`.


def fit_model(
    table: Table,
    labels: Labels,
    weights: Floats | None,
    learner: str,
    settings: Settings,
    show_progress: Callable[[float], None] | None = None,
) -> RuleModel:
    shared, options = split_settings(learner, settings)
    # Tuned rules are over the codes of the whole table.
    may_sample = table.n_rows > SAMPLE_ROWS and options.get("tuned_rules") is None
    if may_sample and table.n_rows > (_sample_size(learner, options) or math.inf):
        rows = in_memory(TrainingSet(table, labels, weights), count_threads(shared.get("n_jobs")))
        return fit_surveyed(rows, learner, settings, show_progress)[0]
    task = prepare(table, labels, weights, **shared)
    task.progress = Progress(show_progress)
    theory = learn_theory(task, learner, options)
    origin = describe_origin(task, learner, {**shared, **options})
    model = decode(task, theory, origin | _effort(task))
    model = with_training_rates(model, TrainingSet(table, labels, weights))
    return with_fingerprint(model, table, labels)


def fit_surveyed(
    surveyed: Surveyed,
    learner: str,
    settings: Settings,
    show_progress: Callable[[float], None] | None = None,
) -> tuple[RuleModel, TrainingSet]:
    """Fit a table in partitions. Return the model, and the rows that were searched."""
    shared, options = split_settings(learner, settings)
    size = check_sampled(learner, settings)
    if surveyed.table.n_rows <= size:
        rows = all_rows(surveyed)
        return fit_model(*rows, learner, settings, show_progress), rows
    large = LargeFit(surveyed, shared, size)
    large.task.progress = Progress(show_progress)
    origin = describe_origin(large.task, learner, {**shared, **options})
    known = recipe_named(learner_named(learner).recipe).__kwdefaults__ or {}
    if "max_rows" in known and options.get("max_rows", size) == size:
        options["max_rows"] = None  # It must not sample the sample.
    model = large.fit(lambda task, given: learn_theory(task, learner, given), options, origin)
    return replace(model, origin={**model.origin, **_effort(large.task)}), large.sample


def _effort(task: Task) -> dict[str, int]:
    examined = task.progress.examined.item()
    return {"rules_examined": examined} if examined else {}


def check_sampled(learner: str, settings: Settings) -> int:
    """Refuse a fit that cannot run on a cluster. Return the size of its sample."""
    if learner_named(learner).recipe not in _SAMPLED_RECIPES:
        raise RulewrightError(
            f"The learner {learner!r} needs all the rows in one place, so it cannot run on a "
            "cluster. Use the default learner, the boosted one or segments, or fit it on a sample."
        )
    if _needs_all_rows(settings):
        raise RulewrightError(
            "stop and exact=True need all the rows in one place, and on a cluster they stay on the "
            "workers. Leave them out, or fit on one machine."
        )
    if (size := _sample_size(learner, settings)) is None:
        raise RulewrightError(
            "max_rows=None searches all the rows, and on a cluster they stay on the workers. Give "
            "the size of the sample, which must fit in this machine's memory."
        )
    return size


def _needs_all_rows(options: Settings) -> bool:
    return options.get("stop") is not None or bool(options.get("exact"))


def _sample_size(learner: str, options: Settings) -> int | None:
    most = options.get("max_rows", SAMPLE_ROWS)
    if (
        most is None
        or _needs_all_rows(options)
        or learner_named(learner).recipe not in _SAMPLED_RECIPES
    ):
        return None
    return max(SAMPLE_ROWS, whole_number("max_rows", most, 100))


def split_settings(learner: str, settings: Settings) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the settings that all learners share, and the options of this one's recipe."""
    recipe, preset = learner_named(learner)
    known = recipe_named(recipe).__kwdefaults__ or {}
    if settings.get("max_total_conditions") is not None and recipe not in _CAPPED_RECIPES:
        raise RulewrightError(
            f"The learner {learner!r} cannot keep to max_total_conditions. Use the default "
            "learner, or give max_rules and max_conditions."
        )
    if settings.get("monotonic_cst") is not None and recipe not in _DIRECTED_RECIPES:
        raise RulewrightError(
            f"The learner {learner!r} cannot keep a direction. Use the default learner, the "
            "boosted one, or segments."
        )
    if recipe == "segments" and any(settings.get(n) is not None for n in ("cost", "class_weight")):
        raise RulewrightError(
            "Segments take no costs or class weights: the review budget or the least precision "
            "says what to flag. Leave them out, and cut the model for costs afterwards if need be."
        )
    shared, options = {}, dict(preset)
    for name, value in settings.items():
        if name in _SHARED:
            shared[name] = value
        elif name in known or (name, recipe) == ("tuned_rules", "default"):
            options[name] = value
        elif name in ("strategy", "positive") and {"positive"} <= settings.keys() - known.keys():
            raise RulewrightError(
                f"The learner {learner!r} cannot learn rules for a positive class alone. Leave "
                "that out, or use the default learner."
            )
        else:
            raise RulewrightError(
                f"The learner {learner!r} has no setting {name!r}. Leave it out, or choose "
                f"another learner. Its own settings are: {', '.join(known) or 'none'}."
            )
    return shared, options


def learn_theory(task: Task, learner: str, options: Settings) -> Theory:
    recipe = learner_named(learner).recipe
    learn, options = recipe_named(recipe), dict(options)
    if (written := options.pop("tuned_rules", None)) is not None:
        found = TunedRules(task).read(written)
        # Any option of the learner's own asks for another search than the one that found them.
        if found is not None and not describe_origin(task, learner, options)["settings"]:
            return found
    try:
        if task.data.codes.size * len(task.classes) < _QUICK_CELLS:  # Not worth a thread.
            return learn(task, **options)
        return run_interruptibly(partial(learn, task, **options))
    except BaseException:  # A signal handler may raise anything.
        task.progress.stop()
        raise


def describe_origin(task: Task, learner: str, settings: Settings) -> dict[str, Any]:
    """Say how a model was made, by the settings that differ from the defaults."""
    defaults = {**_SHARED, **(recipe_named(learner_named(learner).recipe).__kwdefaults__ or {})}
    changed = {
        name: value if isinstance(value, bool | int | float | str) else _as_text(value)
        for name, value in settings.items()
        # The number of threads makes no difference to a model, so it must make none to its file.
        if value is not (usual := defaults.get(name)) and name != "n_jobs"
        if not (type(value) in (int, float, str) and value == usual)
    }
    n_rows, weighted = task.source.n_rows, task.source.weighted
    origin = {"learner": learner, "settings": changed, "rows": n_rows, "version": __version__}
    return {**origin, "weighted": True} if weighted else origin


def _as_text(value: Any) -> str:
    return str(getattr(value, "__name__", value))
