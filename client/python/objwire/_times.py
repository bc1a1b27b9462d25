"""Durations and times. Python's own count microseconds, and the wire's nanoseconds."""

import datetime
from typing import Any

from . import _native
from ._errors import BadArguments

_EPOCH = datetime.datetime.fromtimestamp(0, datetime.UTC)
_MICROSECOND = datetime.timedelta(microseconds=1)


class _FineTimedelta(datetime.timedelta):
    """Keeps what is less than a microsecond, so that it can be sent back unchanged."""

    nanoseconds: float = 0


class _FineDatetime(datetime.datetime):
    nanoseconds: float = 0


def make(whole: int, fraction: float, is_time: bool) -> datetime.timedelta | datetime.datetime:
    microseconds, rest = divmod(whole, 1000)
    plain = microseconds * _MICROSECOND
    if not rest and not fraction:
        return _EPOCH + plain if is_time else plain
    fine: _FineDatetime | _FineTimedelta
    if is_time:
        fine = _FineDatetime.fromtimestamp(0, datetime.UTC) + plain
    else:
        fine = _FineTimedelta(microseconds=microseconds)
    fine.nanoseconds = rest + fraction if fraction else rest
    return fine


def _duration(whole: int, rest: float = 0) -> _native.Duration:
    nearest = round(rest)
    if not -(2**63) <= whole + nearest < 2**63:
        raise BadArguments("a duration or time does not fit int64 nanoseconds")
    return _native.Duration(whole + nearest, rest - nearest)


def lower(value: datetime.timedelta | datetime.datetime) -> _native.Duration | _native.Time:
    # pandas has such attributes too.
    rest = getattr(value, "nanoseconds", getattr(value, "nanosecond", 0))
    if isinstance(value, datetime.timedelta):
        return _duration(value // _MICROSECOND * 1000, rest)
    since_epoch = value.astimezone(datetime.UTC) - _EPOCH
    return _native.Time(_duration(since_epoch // _MICROSECOND * 1000, rest))


def lower_numpy(value: Any) -> _native.Duration | _native.Time:
    """A timedelta64 or a datetime64, which NumPy counts in UTC."""
    is_time = value.dtype.kind == "M"
    exact = value.astype("M8[ns]" if is_time else "m8[ns]")
    has_no_length = not is_time and value.dtype.str.endswith(("Y]", "M]", "m8"))
    if has_no_length or exact.astype(value.dtype) != value:
        raise BadArguments(f"{value!r} is no whole number of int64 nanoseconds")
    duration = _duration(int(exact.astype("int64")))
    return _native.Time(duration) if is_time else duration
