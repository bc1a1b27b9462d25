"""Calls, watches and publishes objects through objwire.

import objwire
objwire.connect()["demo"].add(2, 3)
"""

from . import _errors, _native, _values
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
from ._proxies import BoundSelector, Proxy, timeout
from ._serving import caller, cancelled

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
    "TooDeep",
    "TooLarge",
    "Unreachable",
    "Update",
    "caller",
    "cancelled",
    "connect",
    "expose",
    "listen",
    "method",
    "notify_changed",
    "timeout",
]

_native.set_hooks(Proxy, _values.lower, _errors.make, _errors.split)
