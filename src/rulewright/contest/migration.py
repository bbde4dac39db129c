"""Opening a ledger whose identity lacks the keys that came after release 0.1.

Release 0.2 left them out too, where they had their usual values.
"""

from typing import Any

import numpy as np
from sklearn import metrics

from rulewright.contest.datasets import Dataset, with_measure
from rulewright.contest.ledger import held_identity
from rulewright.contest.measure_names import read_measure
from rulewright.contest.options import ContestOptions
from rulewright.contest.provenance import digest

_GIVEN_A_CLASS = ("f1", "precision", "recall", "jaccard", "average_precision")


def _is_old(options: ContestOptions) -> bool:
    held = held_identity(options.ledger)
    return bool(held) and "positive class" not in held


def as_recorded(datasets: list[Dataset], options: ContestOptions) -> list[Dataset]:
    """The data sets with the measure that an old ledger's errors are by."""
    if len(options.measure) != 1 or options.positive is not None or not _is_old(options):
        return datasets
    return [_as_recorded(dataset, options.measure[0]) for dataset in datasets]


def _as_recorded(dataset: Dataset, given: Any) -> Dataset:
    """A scorer kept its own positive class, the label 1. With no such label it got the rarer."""
    labels = dataset.measure.classes.tolist()
    measure = read_measure(given, dataset.measure.classes)._replace(kind="other")
    if measure.scorer is None or dataset.measure.regression:
        return dataset
    name = given.replace("-", "_") if isinstance(given, str) else None
    if name in _GIVEN_A_CLASS and len(labels) == 2 and 1 not in labels:
        scorer = metrics.make_scorer(
            getattr(metrics, f"{name}_score"),
            response_method="predict_proba" if name == "average_precision" else "predict",
            pos_label=labels[np.bincount(dataset.structure.classes).argmin()],
        )
        measure = measure._replace(scorer=scorer)
    return with_measure(dataset, measure)


def as_stored(identity: dict[str, Any], options: ContestOptions) -> dict[str, Any]:
    """A contest's identity, without the keys that an old ledger implies."""
    if not _is_old(options):
        return identity
    implied = {
        "positive class": dict.fromkeys(identity["data"], "None"),
        "task": "classification",
        "other measures": {name: [] for name in identity["data"]},
        "weights": dict.fromkeys(identity["data"], digest([None])),
    }
    return {
        key: part for key, part in identity.items() if key not in implied or part != implied[key]
    }
