"""A model's classes: as plain values, as an array, and matched with the labels of some data."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from rulewright.rules.rule import Label


def plain_labels(labels: Iterable[Any]) -> tuple[Label, ...]:
    """Labels as Python's own values, whichever of NumPy's types they came in."""
    return tuple(map(_plain, labels))


def _plain(label: Any) -> Any:
    if isinstance(label, np.datetime64) and not label.dtype.name.endswith("[D]"):
        label = label.astype("datetime64[us]")  # Finer units would turn into whole numbers.
    return label.item() if isinstance(label, np.generic) else label
