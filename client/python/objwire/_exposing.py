"""Python objects that other processes can call."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar

from . import _native
from ._errors import Misuse
from ._proxies import Proxy
from ._serving import run_on_loop, running_loop
from ._streams import stream_of_async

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
    """Declares an event in a class body. `self.name(value)` emits it.

    With `allow_lossless`, a subscriber may ask to miss nothing, and so slow the emitter down.
    """

    def __init__(self, doc: str = "", *, allow_lossless: bool = False) -> None:
        self.doc, self.allow_lossless, self.name = doc, allow_lossless, ""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, instance: object, owner: type | None = None) -> Callable[..., None]:
        def emit(value: Any = None) -> None:
            if reference := _native.find_exposed(instance):
                reference.emit(self.name, value)

        return emit


def notify_changed(instance: object, name: str) -> None:
    """Tells the watchers of a property that this process has changed it."""
    if reference := _native.find_exposed(instance):
        reference.notify_changed(name)


def is_function(value: object) -> bool:
    return inspect.isroutine(value) or isinstance(value, functools.partial)


@functools.cache
def _has_async(cls: type) -> bool:
    return any(
        inspect.iscoroutinefunction(one) or inspect.isasyncgenfunction(one)
        for one in (
            inspect.getattr_static(cls, name) for name in dir(cls) if not name.startswith("_")
        )
    )


def _loop_for(instance: object) -> Any:
    if loop := running_loop() or _native.loop_of(instance):
        return loop
    raise Misuse(f"{instance!r} is async, so it must be exposed from a running event loop")


def _blocking(method: Callable[..., Any]) -> Callable[..., Any]:
    is_coroutine = inspect.iscoroutinefunction(method)
    if not is_coroutine and not inspect.isasyncgenfunction(method):
        return method

    def run(self: object, *given: Any) -> Any:
        loop = _native.loop_of(self)
        result = run_on_loop(loop, method, self, *given) if is_coroutine else method(self, *given)
        return stream_of_async(result, loop) if inspect.isasyncgen(result) else result

    return run


def _describe_method(name: str, function: Callable[..., Any]) -> tuple[Any, ...]:
    parameters = list(inspect.signature(function).parameters.values())[1:]
    positional = [
        one for one in parameters if one.kind in (one.POSITIONAL_ONLY, one.POSITIONAL_OR_KEYWORD)
    ]
    selector, idempotent = getattr(function, "_objwire", (None, False))
    if (selector or name) in ("init", "dealloc"):
        raise Misuse(
            f"the runtime sends {selector or name} itself, so no other process may; "
            f'give {function.__qualname__} another selector with @objwire.method("...")'
        )
    names = [one.name for one in positional]
    return (
        selector or name,
        _blocking(function),
        names,
        idempotent,
        inspect.getdoc(function) or "",
    )


@functools.cache
def _class_for(cls: type) -> _native.Class:
    members = {
        name: inspect.getattr_static(cls, name) for name in dir(cls) if not name.startswith("_")
    }
    return _native.Class(
        {
            "name": cls.__name__,
            "doc": inspect.cleandoc(cls.__doc__ or ""),
            "concurrent": bool(getattr(cls, "_objwire_concurrent", False)),
            "methods": [
                _describe_method(name, one)
                for name, one in members.items()
                if inspect.isfunction(one)
            ],
            "properties": [
                (name, one.fget, one.fset, inspect.getdoc(one) or "")
                for name, one in members.items()
                if isinstance(one, property)
            ],
            "events": [
                (name, one.doc, one.allow_lossless)
                for name, one in members.items()
                if isinstance(one, Event)
            ],
        }
    )


def expose(instance: object) -> _native.Reference:
    """Lets an object travel by reference, as an argument or a result. Its class's public methods,
    properties and events are exported; its plain attributes are not."""
    if isinstance(instance, _native.Reference):
        return instance
    if isinstance(instance, Proxy):
        return instance._reference
    if is_function(instance):
        function: Any = instance
        if inspect.iscoroutinefunction(function):
            function = functools.partial(run_on_loop, _loop_for(function), function)
        return _native.expose_callback(function)
    cls: Any = type(instance)
    return _native.expose(
        instance, _class_for(cls), _loop_for(instance) if _has_async(cls) else None
    )
