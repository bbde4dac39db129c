"""How values enter and leave a kernel, read from its annotations."""

import inspect
from collections.abc import Callable
from functools import cache
from types import SimpleNamespace
from typing import Annotated, Any, NamedTuple, get_args, get_origin, get_type_hints

import numba
import numpy as np
from numba import types
from numba.extending import intrinsic
from numpy.typing import DTypeLike, NDArray


class Array(NamedTuple):
    """What numba must know of a C-contiguous array: `Annotated[NDArray[...], Array(...)]`.

    A read-only parameter also accepts a writable array, and the kernel cannot write to it.
    """

    dtype: DTypeLike
    ndim: int = 1
    readonly: bool = False


_SCALARS = {int: types.int64, float: types.float64, bool: types.boolean, type(None): types.none}


def annotations(owner: Any) -> dict[str, Any]:
    return get_type_hints(owner, include_extras=True)


def is_record(annotation: Any) -> bool:
    return inspect.isclass(annotation) and hasattr(annotation, "_fields")


def numba_type(annotation: Any) -> Any:
    """The type of an array or a number."""
    if get_origin(annotation) is Annotated and isinstance(array := get_args(annotation)[-1], Array):
        dtype = numba.from_dtype(np.dtype(array.dtype))
        return types.Array(dtype, array.ndim, "C", readonly=array.readonly)
    if annotation in _SCALARS:
        return _SCALARS[annotation]
    if inspect.isclass(annotation) and issubclass(annotation, np.number):
        return numba.from_dtype(np.dtype(annotation))
    raise TypeError(f"A kernel cannot take or return {annotation}. See kernels/signatures.py.")


class Flattened(NamedTuple):
    """A function, called as `put_together(entry(*take_apart(...)))`, with `entry` compiled.

    numba converts plain arguments (an int for a float, a writable array for a read-only one) and
    checks them quickly. It does neither for a record's fields, so records enter in pieces.

    To return an array or a record, numba runs Python code. Any signal handler may run there too,
    and if one raises, the process crashes. So results leave in pieces that need no such code.
    """

    signature: Any
    take_apart: Callable[..., tuple[Any, ...]]
    entry: Callable[..., Any]
    put_together: Callable[[Any], Any]


def flatten(function: Callable[..., Any]) -> Flattened:
    """Describe `function` by plain values. Its `entry` calls it, so it must be jittable."""
    hints = annotations(function)
    parameters = list(inspect.signature(function).parameters)
    names: dict[str, Any] = {"__name__": function.__module__, "function": function}
    fields: dict[str, Any] = {}

    def name(value: object) -> str:
        names[key := f"value{len(names)}"] = value
        return key

    def enter(path: str, annotation: Any) -> str:
        if is_record(annotation):
            parts = (enter(f"{path}.{n}", a) for n, a in annotations(annotation).items())
            return f"{name(annotation)}({', '.join(parts)})"
        fields[path] = numba_type(annotation)
        return f"field{len(fields)}"

    def leave(path: str, annotation: Any) -> tuple[Any, str, str]:
        """Return the pieces' type, the code that makes them, and the code that joins them."""
        if get_origin(annotation) is list:
            kind, sent, joined = leave("item", *get_args(annotation))
            loop = f"for item in {path}"
            return types.List(kind), f"[{sent} {loop}]", f"[{joined} {loop}]"
        if (record := is_record(annotation)) or get_origin(annotation) is tuple:
            items = annotations(annotation).values() if record else get_args(annotation)
            parts = [leave(f"{path}[{at}]", item) for at, item in enumerate(items)]
            sent, joined = ("".join(f"{part[side]}, " for part in parts) for side in (1, 2))
            kind = types.BaseTuple.from_types([part[0] for part in parts])
            return kind, f"({sent})", f"{name(annotation) if record else ''}({joined})"
        if not isinstance(kind := numba_type(annotation), types.Array):
            return kind, path, path
        dtype = np.dtype(get_args(annotation)[-1].dtype)
        if dtype.fields or not kind.mutable:  # A constant is read-only, and has no owner.
            raise TypeError("A kernel can return only writable arrays of numbers.")
        sent, joined = name(_describer(kind)), name(_array_at)
        return _pieces(kind), f"{sent}({path})", f"{joined}({path}, {name(dtype)})"

    arguments = ", ".join([enter(parameter, hints[parameter]) for parameter in parameters])
    flat = ", ".join(f"field{i + 1}" for i in range(len(fields)))
    returned, sent, joined = leave("result", hints["return"])
    exec(
        f"def take_apart({', '.join(parameters)}): return ({''.join(f'{f}, ' for f in fields)})\n"
        f"def put_together(result): return {joined}\n",
        names,
    )
    # numba parses the source at a function's place, so `entry` takes that of the kernel itself.
    source = f"def entry({flat}): result = function({arguments}); return {sent}"
    lines_before = "\n" * (function.__code__.co_firstlineno - 1)
    exec(compile(lines_before + source, inspect.getfile(function), "exec"), names)
    take_apart, entry = names["take_apart"], names["entry"]
    take_apart.__defaults__, take_apart.__qualname__ = function.__defaults__, function.__name__
    entry.__qualname__ = f"{function.__name__}_entry"
    if list(fields) == parameters and sent == "result":
        entry = function
    return Flattened(returned(*fields.values()), take_apart, entry, names["put_together"])


@cache
def _describer(kind: Any) -> Any:
    """Return an instruction that gives an array's owner, address and shape."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        context.nrt.incref(builder, kind, arguments[0])
        array = context.make_array(kind)(context, builder, arguments[0])
        address = builder.ptrtoint(array.data, context.get_value_type(types.uintp))
        pieces = [array.meminfo, address, array.shape]
        return context.make_tuple(builder, signature.return_type, pieces)

    return intrinsic(lambda _context, _array: (_pieces(kind)(kind), emit))


def _pieces(array: Any) -> Any:
    owner = types.MemInfoPointer(types.voidptr)
    return types.Tuple([owner, types.uintp, types.UniTuple(types.intp, array.ndim)])


def _array_at(pieces: tuple[Any, int, tuple[int, ...]], dtype: np.dtype[Any]) -> NDArray[Any]:
    owner, address, shape = pieces
    try:
        return np.ndarray(shape, dtype, owner, address - owner.data)
    except TypeError:  # An argument's owner is an empty buffer. This way is slower.
        layout = {"version": 3, "data": (address, False), "shape": shape, "typestr": dtype.str}
        return np.asarray(SimpleNamespace(owner=owner, __array_interface__=layout))
