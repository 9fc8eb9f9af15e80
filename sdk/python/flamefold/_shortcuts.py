"""The global switch, and the Profiler that the module's own functions use."""

import os

from ._library import encode, library
from ._profiler import Profiler
from ._span import Span

_default = Profiler()

add_metadata = _default.add_metadata
add_timing = _default.add_timing
profile = _default.profile
report = _default.report
reset = _default.reset


def get_profiler() -> Profiler:
    return _default


def timed(name: str, /, *, items: int = 0, bytes: int = 0, **fields: object) -> Span:
    """For `with`, or as a decorator: one call of `name` in the module's own Profiler."""
    return _default.measure(name, items=items, bytes=bytes, **fields)


def enable() -> None:
    """Turns on every Profiler that is `enabled`, as they are at first, and native code's spans."""
    library.flamefold_enable()


def disable() -> None:
    """Turns off all spans of this process, even under a recorder."""
    library.flamefold_disable()


def is_enabled() -> bool:
    return bool(library.flamefold_group_is_enabled(_default._group))


def select(*prefixes: str) -> None:
    """Times only the names with these prefixes; "-db.ping" leaves out; none selects all."""
    if not library.flamefold_select(encode(",".join(prefixes))):
        raise ValueError("the prefixes are over 4,095 bytes in all: use fewer")


def save(path: str | os.PathLike[str]) -> None:
    """Writes now what FLAMEFOLD_SPANS writes at exit, which `flamefold report` reads."""
    if code := library.flamefold_save(os.fsencode(path)):
        raise OSError(code, os.strerror(code), os.fspath(path))
