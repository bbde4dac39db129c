"""The model in a pickled classifier or model, of any release.

Nothing that the file names is imported or called. Each name becomes an inert record of how the
object was to be built, and the model is read from those records.
"""

import io
import math
import pickle
import zlib
from collections.abc import Callable
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal
from typing import Any, ClassVar

import numpy as np

from rulewright.rules.json_format import from_json, to_json
from rulewright.rules.labels import plain_labels
from rulewright.rules.origin import Origin
from rulewright.rules.rule import Condition, Rule, Rules, Scale
from rulewright.runtime.errors import RulewrightError
from rulewright.tables.table import Column

_PICKLE = b"\x80"
_COMPRESSED = (b"\x1f\x8b", b"\x78\x01", b"\x78\x5e", b"\x78\x9c", b"\x78\xda")  # As by joblib.
_ANY_HEADER = 32 + zlib.MAX_WBITS


class _Record:
    """What a pickle says of one object."""

    module: ClassVar[str]
    file: ClassVar[io.BytesIO]
    arguments: tuple[Any, ...]
    state: Any = None

    def __new__(cls, *arguments: Any, **_: Any) -> "_Record":
        record = super().__new__(cls)
        record.arguments = arguments
        return record

    def __setstate__(self, state: Any) -> None:  # The protocol of pickle asks for this name.
        self.state = state
        if self.name == "NumpyArrayWrapper":
            _skip_array(self.file, state)

    def __setitem__(self, key: object, value: object) -> None:
        """For a subclass of dict among the settings."""

    def append(self, item: object) -> None:
        """For a subclass of list."""

    @property
    def name(self) -> str:
        return type(self).__name__


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self._file = file

    def find_class(self, module: str, name: str) -> type[_Record]:
        return type(name, (_Record,), {"module": module, "file": self._file})


def _skip_array(file: io.BytesIO, wrapper: dict[str, Any]) -> None:
    """joblib writes an array's content into the stream, outside the pickle."""
    dtype = np.dtype(wrapper["dtype"].arguments[0])
    if dtype.hasobject:
        _Unpickler(file).load()
        return
    padding = file.read(1)[0] if wrapper.get("numpy_array_alignment_bytes") else 0
    file.seek(padding + math.prod(wrapper["shape"]) * dtype.itemsize, io.SEEK_CUR)


def _numpy_scalar(dtype: _Record, content: Any) -> Any:
    return np.frombuffer(_value(content), dtype.arguments[0]).item()


def _interval(left: Any, right: Any, closed: str) -> str:
    """As pandas prints it, which is how a model file holds such a class."""
    opening, closing = "(["[closed in ("left", "both")], ")]"[closed in ("right", "both")]
    return f"{opening}{left}, {right}{closing}"


_VALUES: dict[str, Callable[..., Any]] = {
    **{kind.__name__: kind for kind in (Rule, Condition, Column, Scale)},
    **{kind.__name__: kind for kind in (date, datetime, timedelta, timezone, Decimal)},
    "Interval": _interval,
    "encode": lambda text, _: text.encode("latin-1"),  # Bytes, in protocol 2.
}


def _value(found: Any) -> Any:
    if isinstance(found, dict):
        return {key: _value(item) for key, item in found.items()}
    if isinstance(found, list | tuple):
        return type(found)(map(_value, found))
    if not isinstance(found, _Record):
        return found
    if found.name == "scalar":
        return _numpy_scalar(*found.arguments)
    if found.name not in _VALUES:
        raise _unreadable(f"a value of the type {found.name}")
    return _VALUES[found.name](*_value(found.arguments))


def is_pickle(content: bytes) -> bool:
    # Text that starts with "x^" is no zlib stream.
    return content.startswith((_PICKLE, *_COMPRESSED)) and not content[:64].isascii()


def from_pickle(content: bytes, most_bytes: int) -> Rules:
    try:
        if not content.startswith(_PICKLE):
            content = zlib.decompressobj(_ANY_HEADER).decompress(content, most_bytes)
        return from_json(_as_json(_Unpickler(io.BytesIO(content)).load()))
    except RulewrightError:
        raise
    except Exception as error:  # A damaged pickle can raise nearly anything.
        raise RulewrightError(
            f"The pickle is damaged ({error}). Restore the file, or fit again."
        ) from None


def _as_json(found: Any) -> str:
    if not (isinstance(found, _Record) and found.module.partition(".")[0] == "rulewright"):
        raise _unreadable(f"a {type(found).__name__}")
    if found.name == "unpickle":
        return str(found.arguments[0])
    if found.name == "RuleModel":  # Releases 0.1 and 0.2 pickled its fields.
        fields = _value({name: part for name, part in found.state.items() if name[0] != "_"})
        origin, classes = Origin.read(fields.pop("origin")), plain_labels(fields.pop("classes"))
        return to_json(Rules(**fields, classes=classes, provenance=origin))
    if "model_" not in (found.state or ()):
        raise _unreadable(f"a {found.name} with no fitted model")
    return _as_json(found.state["model_"])


def _unreadable(what: str) -> RulewrightError:
    return RulewrightError(
        f"The pickle holds {what}, and only a fitted rule classifier or its model can be loaded. "
        "Open it with pickle, under the release that wrote it, and save its model_ as JSON."
    )
