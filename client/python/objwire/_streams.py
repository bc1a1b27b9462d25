"""Streams: iterators that another process writes, and generators that it reads."""

from __future__ import annotations

import contextlib
import functools
import threading
from collections.abc import AsyncIterator, Iterator
from typing import Any, Generic, Self, TypeVar, cast

from . import _native
from ._errors import Misuse
from ._proxies import future_and_callback
from ._serving import run_on_loop

_ITEMS_BETWEEN_PAUSES = 64

Item = TypeVar("Item", covariant=True)


class Stream(Generic[Item]):
    """Read it with `for` or `async for`. Closing or dropping it tells its writer to stop."""

    def __init__(self, reader: _native.StreamReader) -> None:
        self._reader = reader
        self._reading = threading.Lock()
        self._pending: Any = None  # A read that outlives the task which began it.
        self._closed = self._has_begun = False
        self._reads = 0

    def _begin_reading(self) -> None:
        if not self._reading.acquire(blocking=False):
            raise Misuse("this stream is being read by another thread or task")
        self._has_begun = True

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Item:
        self._begin_reading()
        try:
            if self._pending is not None:
                raise Misuse("this stream is being read with `async for`")
            has_item, item = (False, None) if self._closed else self._reader.next()
        finally:
            self._reading.release()
        if not has_item:
            raise StopIteration
        return cast("Item", item)

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Item:
        self._begin_reading()
        try:
            has_item, item = (False, None) if self._closed else await self._next()
        finally:
            self._reading.release()
        if not has_item:
            raise StopAsyncIteration
        return cast("Item", item)

    async def _next(self) -> Any:
        import asyncio  # Slow to import, and most programs do without.

        self._reads += 1
        if self._reads % _ITEMS_BETWEEN_PAUSES == 0:
            await asyncio.sleep(0)
        if self._pending is None:
            later, done = future_and_callback()
            if outcome := self._reader.next_later(done):
                return outcome
            self._pending = later
        await asyncio.wait([self._pending])
        later, self._pending = self._pending, None
        return later.result()

    def close(self) -> None:
        self._closed = True
        if self._pending is not None:  # Nobody may be left to hear that it was cancelled.
            self._pending.add_done_callback(lambda read: read.exception())
        self._reader.cancel()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _write_all(items: Iterator[Any], writer: _native.StreamWriter) -> None:
    try:
        for item in items:
            writer.write(item)
    finally:
        getattr(items, "close", lambda: None)()


async def _write_all_async(items: Any, writer: _native.StreamWriter) -> None:
    import asyncio  # Slow to import, and most programs do without.

    async with contextlib.aclosing(items):
        room, done = future_and_callback()
        count = 0
        async for item in items:
            if not writer.write_later(item, done):
                await room
                room, done = future_and_callback()
            elif (count := count + 1) % _ITEMS_BETWEEN_PAUSES == 0:
                await asyncio.sleep(0)


def stream_of(items: Iterator[Any]) -> _native.StreamReader:
    """The iterator runs on a thread of its own, once reading starts."""
    return _native.StreamReader(functools.partial(_write_all, items))


def stream_of_async(items: AsyncIterator[Any], loop: Any) -> _native.StreamReader:
    """The generator runs on `loop`; or with None, on a loop of its own."""

    def produce(writer: _native.StreamWriter) -> None:
        import asyncio  # Slow to import, and most programs do without.

        if loop is None:
            asyncio.run(_write_all_async(items, writer))
        else:
            run_on_loop(loop, _write_all_async, items, writer)

    return _native.StreamReader(produce)
