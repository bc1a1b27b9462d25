"""Proxies: other processes' objects, with their selectors as methods."""

from __future__ import annotations

import contextlib
import contextvars
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from . import _native
from ._errors import NoSuchSelector

_deadline: contextvars.ContextVar[float | None] = contextvars.ContextVar("deadline", default=None)
# That of the call which an async method serves. The list is emptied when the call ends, as the tasks
# that the method started have a copy of this variable.
served_deadline: contextvars.ContextVar[Sequence[float]] = contextvars.ContextVar(
    "served", default=()
)


def time_left() -> float | None:
    deadline = _deadline.get()
    for served in served_deadline.get():
        deadline = served if deadline is None else min(deadline, served)
    return None if deadline is None else deadline - time.monotonic()


@contextlib.contextmanager
def timeout(seconds: float) -> Iterator[None]:
    """One deadline for all the calls that this thread or task makes in the block."""
    deadline, outer = time.monotonic() + seconds, _deadline.get()
    token = _deadline.set(deadline if outer is None else min(deadline, outer))
    try:
        yield
    finally:
        _deadline.reset(token)


def future_and_callback() -> tuple[Any, Callable[[Any, BaseException | None], None]]:
    """A future of the running loop, and what settles it from any thread."""
    loop = sys.modules["asyncio"].get_running_loop()
    future = loop.create_future()

    def settle(result: Any, error: BaseException | None) -> None:
        if future.done():
            return
        if error is None:
            future.set_result(result)
        else:
            future.set_exception(error)

    def done(result: Any, error: BaseException | None) -> None:
        with contextlib.suppress(RuntimeError):  # The loop has been closed.
            loop.call_soon_threadsafe(settle, result, error)

    return future, done


class BoundSelector:
    """A selector of one object. Calling it waits for the answer."""

    def __init__(
        self, reference: _native.Reference, description: _native.Description, word: str
    ) -> None:
        self._reference, self._description, self.__name__ = reference, description, word
        self.__doc__ = _document(description, word)

    def __call__(self, /, *given: Any, **named: Any) -> Any:
        return self._reference.call(self._description, self.__name__, given, named, time_left())

    def oneway(self, /, *given: Any, **named: Any) -> None:
        """Sends it, and waits for nothing."""
        self._reference.call_oneway(self._description, self.__name__, given, named, time_left())

    async def aio(self, /, *given: Any, **named: Any) -> Any:
        """The call, for asyncio. Cancelling the task cancels it."""
        import asyncio  # Slow to import, and most programs do without.

        answer, done = future_and_callback()
        call = self._reference.call_later(
            self._description, self.__name__, given, named, time_left(), done
        )
        try:
            return await answer
        except asyncio.CancelledError:
            call.cancel()
            raise

    def __repr__(self) -> str:
        return f"<{self.__name__} of {self._reference}>"


def _keyword(selector: str) -> str:
    return selector.partition(":")[0]


def _document(description: _native.Description, word: str) -> str:
    methods = [one for one in description.methods if word in (one.selector, _keyword(one.selector))]
    return "\n\n".join(f"{method.synopsis}\n{method.doc}".strip() for method in methods)


class Proxy:
    """`proxy.add(2, 3)` sends the selector whose first keyword is add, and
    `proxy["add:to:"]` names one in full. Properties are attributes. Leaving a `with` block releases
    the reference at once."""

    _reference: _native.Reference
    _description: _native.Description | None = None

    def __init__(self, reference: _native.Reference) -> None:
        vars(self).update(_reference=reference, _key=reference.key)

    def _described(self, afresh: bool = False) -> _native.Description:
        if self._description is None or afresh:
            description = self._reference.describe(time_left())
            vars(self)["_description"] = description
            object.__setattr__(self, "__class__", _class_for(description))
            return description
        return self._description

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        # The owner may have been restarted with more than it had.
        for afresh in [False, True] if self._description else [False]:
            description = self._described(afresh)
            # Not by getattr, which would come back here if the owner has lost a property.
            if member := vars(type(self)).get(name):
                return member.__get__(self, type(self))
        kind = description.classes[0] if description.classes else "the object"
        raise NoSuchSelector(f"{kind} exports no {name}{description.suggest(name)}")

    def __setattr__(self, name: str, value: Any) -> None:
        self._reference.set(self._described(), name, value, time_left())

    def __getitem__(self, selector: str) -> BoundSelector:
        if not isinstance(selector, str):
            raise TypeError("a proxy is indexed by selector")
        return BoundSelector(self._reference, self._described(), selector)

    def __call__(self, /, *given: Any) -> Any:
        return self["call"](*given)

    def __dir__(self) -> list[str]:
        self._described()
        return [name for name in vars(type(self)) if not name.startswith("_")]

    def __enter__(self) -> Proxy:
        return self

    def __exit__(self, *_: object) -> None:
        self._reference.close()

    def __eq__(self, other: object) -> bool:
        return self is other or (
            isinstance(other, Proxy) and self._reference.key == other._reference.key != 0
        )

    def __hash__(self) -> int:
        return int(vars(self)["_key"])

    def __repr__(self) -> str:
        return str(self._reference)


def published(proxy: Proxy, name: str) -> Any:
    """Reads a property. While a long method has the object, that is its last published value."""
    return proxy._reference.get_published(name, time_left())


class _Selector:
    """Stands in a proxy's class for the selectors that start with one keyword."""

    def __init__(self, word: str, doc: str) -> None:
        self.__name__, self.__doc__ = word, doc

    def __get__(self, proxy: Proxy | None, owner: type | None = None) -> Any:
        if proxy is None:
            return self
        method = vars(proxy)[self.__name__] = proxy[self.__name__]
        return method


def _property(key: _native.Key) -> property:
    name = key.name
    doc = f"{key.type}{', read-only' if key.readonly else ''}\n{key.doc}".strip()
    return property(lambda proxy: proxy._reference.get(name, time_left()), doc=doc)


_classes: dict[tuple[Any, ...], type[Proxy]] = {}


def _class_for(description: _native.Description) -> type[Proxy]:
    """A subclass with the object's members, which is what dir() and help() look at."""
    shape = (
        *description.classes,
        description.doc,
        *((method.synopsis, method.doc) for method in description.methods),
        *((key.name, key.type, key.doc) for key in description.properties + description.events),
    )
    if shape not in _classes:
        words = {_keyword(method.selector) for method in description.methods}
        members: dict[str, Any] = {
            word: _Selector(word, _document(description, word)) for word in words
        }
        members |= {key.name: _property(key) for key in description.properties}
        members = {name: member for name, member in members.items() if not name.startswith("_")}
        events = "".join(
            f"\nEvent {key.name}: {key.type}. {key.doc}".rstrip() for key in description.events
        )
        members |= {"__doc__": (description.doc + events).strip(), "__module__": "objwire"}
        if len(_classes) > 1000:
            _classes.clear()
        _classes[shape] = type(next(iter(description.classes), "Proxy"), (Proxy,), members)
    return _classes[shape]
