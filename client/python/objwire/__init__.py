"""Calls, watches and publishes objects through objwire.

import objwire
objwire.connect()["demo"].add(2, 3)
"""

from . import _errors, _exposing, _native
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
from ._exposing import Event, changed, expose, method
from ._native import caller, cancelled
from ._node import Handle, Node, Update, connect, listen
from ._objects import Method, Object, timeout

__all__ = [
    "BadArguments",
    "Cancelled",
    "Deadline",
    "Denied",
    "Error",
    "Event",
    "Gone",
    "Handle",
    "Method",
    "Misuse",
    "NameTaken",
    "NoSuchName",
    "NoSuchSelector",
    "Node",
    "Object",
    "Overloaded",
    "PeerLost",
    "ProtocolError",
    "Raised",
    "TooDeep",
    "TooLarge",
    "Unreachable",
    "Update",
    "caller",
    "cancelled",
    "changed",
    "connect",
    "expose",
    "listen",
    "method",
    "timeout",
]

_native.set_hooks(Object, _exposing.lower, _errors.make, _errors.split)
