"""The conversions that the C++ side lacks."""

import array
import dataclasses
import datetime
import enum
import inspect
import os
from collections.abc import Iterator, Mapping, Set
from typing import Any

from . import _times
from ._arrays import memory_of
from ._errors import BadArguments
from ._exposing import expose, is_function
from ._proxies import Proxy
from ._serving import running_loop
from ._streams import Stream, stream_of, stream_of_async


def lower(value: Any) -> Any:
    """One step towards what the C++ side converts by itself."""
    if isinstance(value, Proxy) or is_function(value):
        return expose(value)
    if memory := memory_of(value):
        return memory
    if isinstance(value, Stream):
        return stream_of(value) if value._has_begun else value._reader
    if isinstance(value, Iterator):
        return stream_of(value)
    if inspect.isasyncgen(value):
        return stream_of_async(value, running_loop())
    if isinstance(value, bytearray | memoryview):
        return bytes(value)
    if isinstance(value, enum.Flag):
        return "|".join(str(flag.name) for flag in type(value) if flag in value)
    if isinstance(value, enum.Enum):
        return value.name
    if isinstance(value, datetime.datetime | datetime.timedelta):
        return _times.lower(value)
    if getattr(getattr(value, "dtype", None), "kind", None) in ("m", "M"):
        return list(value) if value.shape else _times.lower_numpy(value)
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        return value._asdict()
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, tuple | range | array.array | Set):
        return list(value)
    if hasattr(value, "tolist"):  # NumPy's numbers, and its arrays of anything else.
        plain = value.tolist()
        if type(plain) is not type(value):  # A long double has no plainer form.
            return plain
    raise BadArguments(
        f"a {type(value).__name__} cannot travel by value; objwire.expose() sends it by reference"
    )
