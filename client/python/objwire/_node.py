"""A connection to a broker, and the names and watches that it keeps."""

from __future__ import annotations

import atexit
import os
import sys
from collections.abc import Callable
from typing import Any, Literal, NamedTuple, Self

from . import _native
from ._errors import Error, Misuse
from ._exposing import expose
from ._proxies import Proxy, time_left

Delivery = Literal["queue", "latest", "lossless"]
_DELIVERIES = ("queue", "latest", "lossless")  # In the order of their numbers.


class Update(NamedTuple):
    key: str
    value: Any
    has_value: bool  # False only if the update is nothing but a gap.
    gap: bool  # Updates before this one may have been lost.


class Handle:
    """A published name or a watch. It lasts until it, or its node, is closed."""

    def __init__(self, node: Node, registration: _native.Registration) -> None:
        self._node, self._registration = node, registration
        node._handles.add(self)

    def close(self) -> None:
        self._node._handles.discard(self)
        self._registration.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Node:
    """From connect() or listen(). It stays open until it is closed, or the interpreter ends."""

    def __init__(self, connection: _native.Connection) -> None:
        self._connection = connection
        self._handles: set[Handle] = set()
        self._process = os.getpid()
        _open_nodes.add(self)
        _flush_when_worker_ends()

    @property
    def addresses(self) -> list[str]:
        """Where it listens."""
        return self._connection.addresses()

    def names(self) -> list[str]:
        return self._connection.names(time_left())

    def __getitem__(self, name: str) -> Any:
        """The object that has the name, or NoSuchName. The proxy follows the name across restarts."""
        return _described(self._connection.lookup(name, False, time_left()))

    def __contains__(self, name: str) -> bool:
        return name in self.names()

    def wait_for(self, name: str) -> Any:
        """The same, but waits for the broker and the name until the deadline."""
        return _described(self._connection.lookup(name, True, time_left()))

    def publish(self, name: str, instance: object, *, replica: bool = False) -> Handle:
        return Handle(self, self._connection.publish(name, expose(instance), replica, time_left()))

    def watch(
        self,
        source: object,
        key: str,
        callback: Callable[[Update], object],
        *,
        delivery: Delivery = "queue",
    ) -> Handle:
        """An event's values, or a property's value and then its changes, on one of the node's threads."""
        return self._watch(expose(source), key, callback, delivery)

    def watch_topic(
        self, pattern: str, callback: Callable[[Update], object], *, delivery: Delivery = "queue"
    ) -> Handle:
        """In a pattern, * is one dotted part, and a final ** the rest."""
        return self._watch(None, pattern, callback, delivery)

    def _watch(
        self,
        source: _native.Reference | None,
        key: str,
        callback: Callable[[Update], object],
        delivery: Delivery,
    ) -> Handle:
        if delivery not in _DELIVERIES:
            raise Misuse(f"delivery is one of {', '.join(_DELIVERIES)}, not {delivery!r}")

        def deliver(key: str, value: Any, has_value: bool, gap: bool) -> None:
            callback(Update(key, value, has_value, gap))

        return Handle(
            self,
            self._connection.watch(source, key, deliver, _DELIVERIES.index(delivery), time_left()),
        )

    def emit(self, topic: str, value: Any = None) -> None:
        self._connection.emit(topic, value, time_left())

    def flush(self) -> None:
        """Waits until the one-way calls so far have arrived. Raises if one of them has failed."""
        self._connection.flush(time_left())

    def close(self) -> None:
        _open_nodes.discard(self)
        self._connection.close()
        for handle in list(self._handles):
            handle.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _described(found: Any) -> Any:
    if isinstance(found, Proxy):
        found._described()
    return found


def connect(
    broker: str = "",
    *,
    token: str = "",
    ca: str | os.PathLike[str] = "",
    certificate: str | os.PathLike[str] = "",
    insecure: bool = False,
    direct: bool = True,
    call_timeout: float = 30,
    max_message_bytes: int = 64 << 20,
) -> Node:
    """Joins a broker: by default $OBJWIRE_BROKER, or else your own. `call_timeout` is for each call."""
    return Node(
        _native.Connection(
            None,
            broker,
            token,
            os.fspath(ca),
            os.fspath(certificate),
            insecure,
            direct,
            call_timeout,
            max_message_bytes,
        )
    )


def listen(
    addresses: str,
    *,
    token: str = "",
    ca: str | os.PathLike[str] = "",
    certificate: str | os.PathLike[str] = "",
    insecure: bool = False,
    call_timeout: float = 30,
    max_message_bytes: int = 64 << 20,
) -> Node:
    """Serves its own names, with no broker."""
    return Node(
        _native.Connection(
            addresses,
            "",
            token,
            os.fspath(ca),
            os.fspath(certificate),
            insecure,
            True,
            call_timeout,
            max_message_bytes,
        )
    )


# So that `connect()["demo"]` works after the node itself has gone out of scope.
_open_nodes: set[Node] = set()


_flushing_process: int | None = None


def _flush_when_worker_ends() -> None:
    """A worker of multiprocessing leaves through os._exit, so atexit does not close its nodes."""
    global _flushing_process
    if "multiprocessing.util" in sys.modules and _flushing_process != os.getpid():
        _flushing_process = os.getpid()
        sys.modules["multiprocessing.util"].Finalize(None, _flush_in_worker, exitpriority=-100)


def _flush_in_worker() -> None:
    # Not closed, since the worker's other threads may still be using them.
    if sys.modules["multiprocessing.process"].parent_process() is None:
        return
    for node in list(_open_nodes):
        if node._process == os.getpid():
            try:
                node.flush()
            except Error as error:
                print(f"objwire: {error}", file=sys.stderr)


@atexit.register
def _close_all() -> None:
    for node in list(_open_nodes):
        node._connection.close()
    _native.close_interpreter()
