"""A set of figures that is read and reset apart from the others."""

import ctypes
import weakref
from collections.abc import Callable
from typing import Any, Literal, TypedDict, overload

from ._library import RawFigures, encode, library, whole_number
from ._span import Function, Span, wrap


class Figures(TypedDict):
    """All the calls of one name. Percentiles are within 1/64; a rate is None without its count."""

    count: int
    total_ms: float
    avg_ms: float
    min_ms: float
    max_ms: float
    self_ms: float
    p50_ms: float
    p90_ms: float
    p99_ms: float
    items: int
    bytes: int
    items_per_second: float | None
    bytes_per_second: float | None
    unclosed: int


class Report(TypedDict):
    operations: dict[str, Figures]
    metadata: dict[str, object]


def _convert(raw: RawFigures) -> Figures:
    return Figures(
        count=raw.count,
        total_ms=raw.total / 1e6,
        avg_ms=raw.total / 1e6 / raw.count if raw.count else 0.0,
        min_ms=raw.min / 1e6,
        max_ms=raw.max / 1e6,
        self_ms=raw.self / 1e6,
        p50_ms=raw.p50 / 1e6,
        p90_ms=raw.p90 / 1e6,
        p99_ms=raw.p99 / 1e6,
        items=raw.items,
        bytes=raw.bytes,
        items_per_second=raw.items * 1e9 / raw.total if raw.items and raw.total else None,
        bytes_per_second=raw.bytes * 1e9 / raw.total if raw.bytes and raw.total else None,
        unclosed=raw.unclosed,
    )


def _printable(value: object) -> str:
    return "".join(letter if letter.isprintable() else "?" for letter in str(value))


class Profiler:
    """Times operations, from any thread or task. A recording gets the spans of every Profiler."""

    def __init__(self, *, enabled: bool = True) -> None:
        self.enabled = enabled
        self._metadata: dict[str, object] = {}
        self._group: int = library.flamefold_group_open()
        if not self._group:
            raise RuntimeError("over 1,023 Profilers are alive: share one, and reset() it")
        weakref.finalize(self, library.flamefold_group_close, self._group)

    def _group_if_enabled(self) -> int:
        return self._group if self.enabled else 0

    def measure(self, name: str, /, *, items: int = 0, bytes: int = 0, **fields: object) -> Span:
        """For `with`: times the block as one call of `name`."""
        return Span(self._group_if_enabled, name, items, bytes, fields)

    @overload
    def profile(self, name: Function, /) -> Function: ...

    @overload
    def profile(self, name: str | None = None) -> Callable[[Function], Function]: ...

    def profile(self, name: Any = None) -> Any:
        """Decorates a function, a generator or a coroutine. The name is its own unless given."""

        def decorate(function: Callable[..., Any]) -> Any:
            if isinstance(function, staticmethod | classmethod):
                return type(function)(decorate(function.__func__))
            if isinstance(function, type):
                raise TypeError("@profile takes a function: put it on the methods of the class")
            own_name = getattr(function, "__qualname__", type(function).__qualname__)
            label = name if isinstance(name, str) else own_name.rpartition("<locals>.")[2]
            return wrap(function, lambda: self.measure(label))

        return decorate if name is None or isinstance(name, str) else decorate(name)

    def add_timing(self, name: str, seconds: float, *, items: int = 0, bytes: int = 0) -> None:
        """Counts a call that was measured elsewhere."""
        whole_number("seconds", seconds)
        amounts = (
            whole_number("seconds", seconds * 1e9),
            whole_number("items", items),
            whole_number("bytes", bytes),
        )
        if self.enabled:
            text = encode(name)
            library.flamefold_span_add(self._group, text, len(text), *amounts)

    def add_metadata(self, key: str, value: object) -> None:
        """Describes the run. A later value replaces an earlier one."""
        self._metadata[key] = value
        library.flamefold_set_metadata(encode(key), encode(value))

    def reset(self) -> None:
        """Clears its figures and metadata. A recording keeps its own."""
        self._metadata.clear()
        library.flamefold_group_reset(self._group)

    def figures(self, prefix: str = "") -> dict[str, Figures]:
        """By name, the largest total first."""
        capacity = 0
        while True:
            rows = (RawFigures * capacity)()
            count = library.flamefold_group_list(self._group, encode(prefix), rows, capacity)
            if count <= capacity:
                return {row.name.decode(errors="replace"): _convert(row) for row in rows[:count]}
            capacity = 2 * count

    def _table(self, prefix: str) -> str:
        size = 4096
        while True:
            text = ctypes.create_string_buffer(size)
            length = library.flamefold_group_format(self._group, encode(prefix), text, size)
            if length < size:
                return text.value.decode(errors="replace").rstrip("\n")
            size = 2 * length

    @overload
    def report(self, format: Literal["text"] = "text", *, prefix: str = "") -> str: ...

    @overload
    def report(self, format: Literal["dict"], *, prefix: str = "") -> Report: ...

    def report(self, format: str = "text", *, prefix: str = "") -> str | Report:
        """The table and the metadata, as "text" or a "dict"."""
        if format == "dict":
            return Report(operations=self.figures(prefix), metadata=dict(self._metadata))
        if format != "text":
            raise ValueError(f'a report is "text" or "dict", and not {format!r}')
        lines = [_printable(f"{key}: {value}") for key, value in self._metadata.items()]
        return "\n".join([self._table(prefix), *([""] if lines else []), *lines])
