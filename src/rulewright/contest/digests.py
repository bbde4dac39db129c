"""Names and descriptions that are the same in every process, so that a ledger can compare them."""

import hashlib
import inspect
import platform
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from importlib.metadata import version
from typing import Any

import numpy as np

from rulewright.runtime.errors import without_password
from rulewright.version import __version__

_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")
_LIBRARIES = ("numba", "numpy", "scikit-learn", "scipy")
_COVERED = ("builtins", "numba", "numpy", "rulewright", "scipy", "sklearn")


def distinct_names(names: Sequence[str]) -> list[str]:
    distinct: list[str] = []
    for name in names:
        candidates = (name if n == 1 else f"{name} #{n}" for n in range(1, len(names) + 2))
        distinct.append(next(free for free in candidates if free not in distinct))
    return distinct


def settings_text(parameters: Mapping[str, Any]) -> str:
    settings = (f"{name}={_value_text(value)}" for name, value in parameters.items())
    return ", ".join(map(without_password, settings))


def _value_text(value: Any) -> str:
    value = value.item() if isinstance(value, np.generic) else value
    return " ".join(_ADDRESS.sub("", repr(value)).split())


def digest(parts: Iterable[Any]) -> str:
    hasher = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray) and part.dtype.kind in "biuf":
            hasher.update(part.astype("<f8").tobytes())  # The same for any width of number.
        else:
            hasher.update(repr(describe(part)).encode())
        hasher.update(b"|")
    return hasher.hexdigest()[:16]


def describe(value: Any) -> Any:
    """Plain data that changes when `value` does: its settings, or the code of a user's class."""
    if isinstance(value, type) or inspect.isroutine(value):
        return _describe_code(value)
    if isinstance(value, partial):
        return describe([value.func, value.args, value.keywords])
    if isinstance(value, Mapping):
        return {str(key): describe(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [describe(item) for item in value]
    if isinstance(value, set | frozenset):
        return sorted(map(_value_text, value))
    if isinstance(value, np.ndarray):
        return digest([value]) if value.dtype.kind in "biuf" else describe(value.tolist())
    if hasattr(value, "get_params"):
        return [describe(type(value)), describe(_changed_parameters(value))]
    if hasattr(value, "rvs") and hasattr(value, "dist"):
        return [value.dist.name, describe(value.args), describe(value.kwds)]
    return _value_text(value)


def _changed_parameters(estimator: Any) -> dict[str, Any]:
    """Defaults are left out, because a library's next version may have more of them."""
    signature = inspect.signature(type(estimator).__init__).parameters
    return {
        name: value
        for name, value in estimator.get_params(deep=False).items()
        if name not in signature or describe(value) != describe(signature[name].default)
    }


def _describe_code(code: Any) -> str:
    package = (getattr(code, "__module__", None) or "builtins").partition(".")[0]
    name = f"{package}.{code.__qualname__}"
    if package not in _COVERED:
        # The source of a class in a notebook or on standard input cannot be had.
        with suppress(OSError, TypeError):
            return f"{name} {digest([inspect.getsource(code)])}"
    return name


def library_versions(estimators: Iterable[Any] = (), tuners: Iterable[Any] = ()) -> dict[str, str]:
    """Time measures an implementation, so a result names the versions that it timed."""
    versions = {"python": platform.python_version(), "rulewright": __version__}
    versions |= {name: version(name) for name in _LIBRARIES}
    for estimator in estimators:
        for part in (estimator, *estimator.get_params().values()):
            package = type(part).__module__.partition(".")[0]
            own = getattr(sys.modules.get(package), "__version__", None)
            if package not in _COVERED and hasattr(part, "fit") and own:
                versions[package] = str(own)
    for package in (getattr(tuner, "package", "") for tuner in tuners):
        if own := getattr(sys.modules.get(package), "__version__", None):
            versions[package] = str(own)
    return versions
