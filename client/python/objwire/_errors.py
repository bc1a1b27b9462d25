"""An exception class for each error code."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any


class Error(Exception):
    """Any failure of objwire's. If may_have_run is false, the method did not start."""

    may_have_run = False
    application_code = 0
    exception = ""  # The name of the type that the method raised.
    fields: Mapping[str, Any] = MappingProxyType({})  # Of a declared C++ exception.
    _remote = False


class Raised(Error):
    """The method raised; see application_code."""

    def __init__(self, message: str, application_code: int = 0) -> None:
        super().__init__(message)
        self.application_code = application_code


class BadArguments(Error, TypeError):
    """An argument or the result does not fit the signature."""


class NoSuchName(Error, LookupError):
    """Nobody has published the name."""


class NoSuchSelector(Error, AttributeError):
    """The object does not export the selector or property."""


class Unreachable(Error, ConnectionError):
    """No connection could be made."""


class PeerLost(Error, ConnectionError):
    """The connection ended during the call."""


class Gone(Error):
    """The object was withdrawn, or its connection ended earlier."""


class Deadline(Error, TimeoutError):
    """The deadline passed."""


class Cancelled(Error):
    """The call was cancelled."""


class Denied(Error, PermissionError):
    """A credential was refused, or the policy does not grant it."""


class Overloaded(Error):
    """A queue is full, or a limit reached; try again later."""


class TooLarge(Error):
    """A message is past the limit of size or nesting."""


class TooDeep(Error):
    """Calls are nested past the limit."""


class NameTaken(Error):
    """Another node owns the name."""


class ProtocolError(Error):
    """The peer broke the wire protocol."""


class Misuse(Error):
    """The program used the API wrongly."""


# In the order of their numbers on the wire, from 1.
BY_CODE: list[type[Error]] = [
    Raised,
    BadArguments,
    NoSuchName,
    NoSuchSelector,
    Unreachable,
    PeerLost,
    Gone,
    Deadline,
    Cancelled,
    Denied,
    Overloaded,
    TooLarge,
    TooDeep,
    NameTaken,
    ProtocolError,
    Misuse,
]


def make(
    code: int,
    message: str,
    may_have_run: bool,
    application_code: int,
    remote: bool,
    exception: str,
    fields: Any,
) -> Error:
    error = BY_CODE[code - 1](message)
    error.may_have_run, error.application_code = may_have_run, application_code
    error._remote, error.exception = remote, exception
    if isinstance(fields, dict):
        error.fields = fields
    return error


def split(error: BaseException) -> tuple[int, str, int, bool, str, Any]:
    """What a served method raised, as the arguments of `make` but for may_have_run."""
    text = str(error).encode(errors="backslashreplace").decode()
    for code, kind in enumerate(BY_CODE, 1):
        if isinstance(error, kind):
            return (
                code,
                text,
                error.application_code,
                error._remote,
                error.exception,
                error.fields or None,
            )
    name = type(error).__name__
    return 1, f"{name}: {text}", 0, False, name, None
