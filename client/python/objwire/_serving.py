"""The remote call that a method is serving, on one of the node's threads or on an event loop."""

import contextlib
import contextvars
import dataclasses
import sys
import time
from collections.abc import Callable
from typing import Any

from . import _native
from ._errors import Cancelled, Gone
from ._proxies import served_deadline

_SECONDS_BETWEEN_LOOKS = 0.05


@dataclasses.dataclass
class _AsyncCall:
    caller: str
    cancelled: bool = False
    task: Any = None

    def cancel_task(self) -> None:
        if self.task:
            self.task.cancel()


# A coroutine is not on the thread that the C++ side knows its call by.
_async_call: contextvars.ContextVar[_AsyncCall | None] = contextvars.ContextVar(
    "call", default=None
)


def caller() -> str:
    """Who sent the call, such as "user:NAME". Empty for this process itself."""
    call = _async_call.get()
    return call.caller if call else _native.caller()


def cancelled() -> bool:
    """Whether the caller has given up."""
    call = _async_call.get()
    return call.cancelled if call else _native.cancelled()


def running_loop() -> Any:
    try:
        return sys.modules["asyncio"].get_running_loop()
    except (KeyError, RuntimeError):
        return None


def run_on_loop(loop: Any, function: Callable[..., Any], *given: Any) -> Any:
    """Runs a coroutine function with this thread's caller and deadline, and waits for it."""
    import asyncio  # Slow to import, and most programs do without.
    import concurrent.futures

    call, seconds = _AsyncCall(_native.caller()), _native.time_left()
    deadline = [] if seconds is None else [time.monotonic() + seconds]

    async def serve() -> Any:
        call.task = asyncio.current_task()
        if call.cancelled:
            raise asyncio.CancelledError
        _async_call.set(call)
        served_deadline.set(deadline)
        try:
            return await function(*given)
        finally:
            deadline.clear()

    if loop.is_closed():
        raise Gone("the object's event loop is closed")
    answer = asyncio.run_coroutine_threadsafe(serve(), loop)
    while not answer.done():
        concurrent.futures.wait([answer], _SECONDS_BETWEEN_LOOKS)
        if loop.is_closed() and not answer.done():
            raise Gone("the object's event loop was closed")
        # The object keeps its turn until the task has ended.
        if _native.cancelled() and not call.cancelled:
            call.cancelled = True
            with contextlib.suppress(RuntimeError):  # The loop has just closed.
                loop.call_soon_threadsafe(call.cancel_task)
    if answer.cancelled():
        raise Cancelled("the method's task was cancelled")
    return answer.result()
