"""Python objects that other processes can call, and the conversions that the C++ side lacks."""

from __future__ import annotations

import array
import dataclasses
import datetime
import enum
import functools
import inspect
import sys
from collections.abc import Callable, Mapping, Set
from typing import Any, TypeVar

from . import _native
from ._errors import BadArguments, Misuse
from ._objects import Object

Function = TypeVar("Function", bound=Callable[..., Any])


def method(
    selector: str | None = None, *, idempotent: bool = False
) -> Callable[[Function], Function]:
    """Gives a method a selector other than its name, or declares that it is safe to repeat."""

    def mark(function: Function) -> Function:
        vars(function)["_objwire"] = (selector, idempotent)
        return function

    return mark


class Event:
    """Declares an event in a class body. `self.name(value)` raises it."""

    def __init__(self, doc: str = "") -> None:
        self.doc, self.name = doc, ""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, instance: object, owner: type | None = None) -> Callable[..., None]:
        def emit(value: Any = None) -> None:
            if reference := _native.find_exposed(instance):
                reference.emit(self.name, value)

        return emit


def changed(instance: object, name: str) -> None:
    """Tells the watchers of a property that this process has changed it."""
    if reference := _native.find_exposed(instance):
        reference.changed(name)


def _blocking(function: Callable[..., Any], loop: Any) -> Callable[..., Any]:
    """A coroutine function runs on the loop that exposed it, while the calling thread waits."""
    if not inspect.iscoroutinefunction(function):
        return function
    if loop is None:
        raise Misuse(
            f"{function.__qualname__} is async, so it must be exposed from a running event loop"
        )
    return lambda *given: (
        sys.modules["asyncio"].run_coroutine_threadsafe(function(*given), loop).result()
    )


def _running_loop() -> Any:
    try:
        return sys.modules["asyncio"].get_running_loop()
    except (KeyError, RuntimeError):
        return None


def _describe_method(name: str, function: Callable[..., Any], loop: Any) -> tuple[Any, ...]:
    parameters = list(inspect.signature(function).parameters.values())[1:]
    positional = [
        one for one in parameters if one.kind in (one.POSITIONAL_ONLY, one.POSITIONAL_OR_KEYWORD)
    ]
    selector, idempotent = getattr(function, "_objwire", (None, False))
    names = [one.name for one in positional]
    return (
        selector or name,
        _blocking(function, loop),
        names,
        idempotent,
        inspect.getdoc(function) or "",
    )


@functools.cache
def _class_for(cls: type, loop: Any) -> _native.Class:
    members = {
        name: inspect.getattr_static(cls, name) for name in dir(cls) if not name.startswith("_")
    }
    return _native.Class(
        {
            "name": cls.__name__,
            "doc": inspect.cleandoc(cls.__doc__ or ""),
            "concurrent": bool(getattr(cls, "_objwire_concurrent", False)),
            "methods": [
                _describe_method(name, one, loop)
                for name, one in members.items()
                if inspect.isfunction(one)
            ],
            "properties": [
                (name, one.fget, one.fset, inspect.getdoc(one) or "")
                for name, one in members.items()
                if isinstance(one, property)
            ],
            "events": [(name, one.doc) for name, one in members.items() if isinstance(one, Event)],
        }
    )


def expose(instance: object) -> _native.Reference:
    """Lets an object travel by reference, as an argument or a result. Its class's public methods,
    properties and events are exported; its plain attributes are not."""
    if isinstance(instance, _native.Reference):
        return instance
    if isinstance(instance, Object):
        return instance._reference
    if inspect.isroutine(instance) or isinstance(instance, functools.partial):
        return _native.expose_callback(_blocking(instance, _running_loop()))
    cls: Any = type(instance)
    has_async = any(
        inspect.iscoroutinefunction(one) for base in cls.__mro__ for one in vars(base).values()
    )
    return _native.expose(instance, _class_for(cls, _running_loop() if has_async else None))


def lower(value: Any) -> Any:
    """One step towards what the C++ side converts by itself."""
    if (
        isinstance(value, Object)
        or inspect.isroutine(value)
        or isinstance(value, functools.partial)
    ):
        return expose(value)
    if isinstance(value, bytearray | memoryview):
        return bytes(value)
    if isinstance(value, enum.Enum):
        return value.name
    if isinstance(value, datetime.datetime):
        value = value.astimezone(datetime.UTC) - datetime.datetime.fromtimestamp(0, datetime.UTC)
    if isinstance(value, datetime.timedelta):
        return value // datetime.timedelta(microseconds=1) * 1000
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        return value._asdict()
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, tuple | range | array.array | Set):
        return list(value)
    if hasattr(value, "tolist"):  # NumPy's arrays and numbers.
        return value.tolist()
    raise BadArguments(
        f"a {type(value).__name__} cannot travel by value; objwire.expose() sends it by reference"
    )
