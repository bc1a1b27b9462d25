from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

_Seconds: TypeAlias = float | None
_Named: TypeAlias = dict[str, Any]

class Method:
    selector: str
    doc: str
    synopsis: str

class Key:
    name: str
    doc: str
    readonly: bool
    type: str

class Description:
    classes: list[str]
    doc: str
    methods: list[Method]
    properties: list[Key]
    events: list[Key]
    def suggest(self, word: str, /) -> str: ...

class Canceller:
    def cancel(self) -> None: ...

class Reference:
    key: int
    def call(
        self,
        of: Description,
        word: str,
        given: tuple[Any, ...],
        named: _Named,
        timeout: _Seconds,
        /,
    ) -> Any: ...
    def call_oneway(
        self,
        of: Description,
        word: str,
        given: tuple[Any, ...],
        named: _Named,
        timeout: _Seconds,
        /,
    ) -> None: ...
    def call_later(
        self,
        of: Description,
        word: str,
        given: tuple[Any, ...],
        named: _Named,
        timeout: _Seconds,
        done: Callable[[Any, BaseException | None], None],
        /,
    ) -> Canceller: ...
    def describe(self, timeout: _Seconds, /) -> Description: ...
    def get(self, key: str, timeout: _Seconds, /) -> Any: ...
    def get_published(self, key: str, timeout: _Seconds, /) -> Any: ...
    def set(self, of: Description, key: str, value: Any, timeout: _Seconds, /) -> None: ...
    def emit(self, event: str, value: Any, /) -> None: ...
    def notify_changed(self, key: str, /) -> None: ...
    def close(self) -> None: ...

class Registration:
    def close(self) -> None: ...

class Connection:
    def __init__(
        self,
        listen: str | None,
        broker: str,
        token: str,
        ca: str,
        certificate: str,
        insecure: bool,
        direct: bool,
        timeout: float,
        max_message_bytes: int,
        /,
    ) -> None: ...
    def close(self) -> None: ...
    def addresses(self) -> list[str]: ...
    def names(self, timeout: _Seconds, /) -> list[str]: ...
    def lookup(self, name: str, wait: bool, timeout: _Seconds, /) -> Any: ...
    def publish(
        self, name: str, what: Reference, replica: bool, timeout: _Seconds, /
    ) -> Registration: ...
    def watch(
        self,
        source: Reference | None,
        key: str,
        callback: Callable[[str, Any, bool, bool], None],
        delivery: int,
        timeout: _Seconds,
        /,
    ) -> Registration: ...
    def emit(self, topic: str, value: Any, timeout: _Seconds, /) -> None: ...
    def flush(self, timeout: _Seconds, /) -> None: ...

class Readers: ...

class ArrayMemory:
    writable: bool
    in_place: bool
    def __init__(self, source: Any, dtype: str, base: ArrayMemory | None, /) -> None: ...
    def copy_of(self, source: memoryview, /) -> ArrayMemory: ...

class StreamWriter:
    def write(self, item: Any, /) -> None: ...
    def write_later(
        self, item: Any, done: Callable[[Any, BaseException | None], None], /
    ) -> bool: ...

class StreamReader:
    def __init__(self, producer: Callable[[StreamWriter], None], /) -> None: ...
    def next(self) -> tuple[bool, Any]: ...
    def next_later(
        self, done: Callable[[Any, BaseException | None], None], /
    ) -> tuple[bool, Any] | None: ...
    def cancel(self) -> None: ...

class Duration:
    def __init__(self, nanoseconds: int, fraction: float, /) -> None: ...

class Time:
    def __init__(self, since_epoch: Duration, /) -> None: ...

class Class:
    def __init__(self, description: dict[str, Any], /) -> None: ...

def set_hooks(
    wrap: Callable[[Reference], Any],
    lower: Callable[[Any], Any],
    make_error: Callable[[int, str, bool, int, bool, str, Any], BaseException],
    split_error: Callable[[BaseException], tuple[int, str, int, bool, str, Any]],
    view: Callable[[ArrayMemory], Any],
    wrap_stream: Callable[[StreamReader], Any],
    make_time: Callable[[int, float, bool], Any],
    /,
) -> None: ...
def array_for(readers: Readers, dtype: str, shape: Sequence[int], /) -> ArrayMemory: ...
def readers_of(what: Reference, key: str | None, /) -> Readers: ...
def readers_of_result() -> Readers: ...
def expose(what: object, cls: Class, loop: Any, /) -> Reference: ...
def loop_of(what: object, /) -> Any: ...
def expose_callback(function: Callable[..., Any], /) -> Reference: ...
def find_exposed(what: object, /) -> Reference | None: ...
def caller() -> str: ...
def cancelled() -> bool: ...
def time_left() -> _Seconds: ...
def close_interpreter() -> None: ...
