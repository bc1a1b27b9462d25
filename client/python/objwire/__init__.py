"""Calls, watches and publishes objects through objwire.

import objwire
objwire.connect()["demo"].add(2, 3)
"""

from . import _arrays, _errors, _native, _times, _values
from ._arrays import array_for
from ._errors import (
    BadArguments,
    Cancelled,
    Deadline,
    Denied,
    Error,
    Gone,
    Misuse,
    NameTaken,
    NoSuchName,
    NoSuchSelector,
    Overloaded,
    PeerLost,
    ProtocolError,
    Raised,
    TooDeep,
    TooLarge,
    Unreachable,
)
from ._exposing import Event, expose, method, notify_changed
from ._native import Reference
from ._node import Handle, Node, Update, connect, listen
from ._proxies import BoundSelector, Proxy, published, timeout
from ._serving import caller, cancelled
from ._streams import Stream

__all__ = [
    "BadArguments",
    "BoundSelector",
    "Cancelled",
    "Deadline",
    "Denied",
    "Error",
    "Event",
    "Gone",
    "Handle",
    "Misuse",
    "NameTaken",
    "NoSuchName",
    "NoSuchSelector",
    "Node",
    "Overloaded",
    "PeerLost",
    "ProtocolError",
    "Proxy",
    "Raised",
    "Reference",
    "Stream",
    "TooDeep",
    "TooLarge",
    "Unreachable",
    "Update",
    "array_for",
    "caller",
    "cancelled",
    "connect",
    "expose",
    "listen",
    "method",
    "notify_changed",
    "published",
    "timeout",
]

_native.set_hooks(
    Proxy, _values.lower, _errors.make, _errors.split, _arrays.view, Stream, _times.make
)
