"""Arrays: ndarrays over the library's own memory, or memoryviews where NumPy is not installed."""

from __future__ import annotations

import functools
import importlib
import sys
from collections.abc import Sequence
from typing import Any

from . import _native
from ._exposing import expose

_WIDEST = {"b": 1, "i": 8, "u": 8, "f": 8, "c": 16}  # By NumPy's kind.


@functools.cache
def _numpy() -> Any:
    try:
        return importlib.import_module("numpy")
    except ImportError:
        return None


def view(memory: _native.ArrayMemory) -> Any:
    buffer: Any = memory
    return _numpy().asarray(memoryview(buffer)) if _numpy() else memoryview(buffer)


def array_for(
    target: object, key: str | None = None, *, shape: Sequence[int] | int, dtype: Any
) -> Any:
    """An array to fill in place, which then reaches processes of this host with no copy.

    It is for the owner of the proxy `target`; with `key`, for the watchers of that event or
    property of your own object; and with None, for the caller of the running method. Write all its
    elements. Sending it makes it read-only.
    """
    readers = (
        _native.readers_of_result() if target is None else _native.readers_of(expose(target), key)
    )
    name = _numpy().dtype(dtype).name if _numpy() else dtype
    lengths = [shape] if isinstance(shape, int) else shape
    if any(length < 0 for length in lengths):
        raise ValueError(f"the shape {shape} has a negative length")
    return view(_native.array_for(readers, name, lengths))


def memory_of(value: Any) -> _native.ArrayMemory | None:
    """None unless `value` is an array of numbers that can travel as one."""
    if isinstance(value, memoryview):
        base: Any = value.obj
        if not isinstance(base, _native.ArrayMemory) or not value.c_contiguous:
            return None
        return base.copy_of(value) if value.format == memoryview(value.obj).format else None
    numpy = sys.modules.get("numpy")
    if numpy is None or not isinstance(value, numpy.ndarray) or hasattr(value, "mask"):
        return None
    if value.itemsize > _WIDEST.get(value.dtype.kind, 0):
        return None
    plain = numpy.asarray(value, value.dtype.newbyteorder("="), order="C")
    base = getattr(value.base, "obj", None)
    # Its memory is shared as it is only if nothing can write to it from now on.
    if not isinstance(base, _native.ArrayMemory) or (base.writable and not base.in_place):
        base = None
    if base is not None:
        value.flags.writeable = False
    return _native.ArrayMemory(plain, plain.dtype.name, base)
