"""One call of an operation, and the wrappers that make a call of each use of a function."""

import functools
import inspect
import sys
import time
from collections.abc import Awaitable, Callable, Generator
from contextvars import ContextVar
from types import FrameType, coroutine
from typing import Any, TypeVar, cast

from ._library import CURRENT, encode, library, whole_number

Function = TypeVar("Function", bound=Callable[..., Any])

_SUSPENDS = inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR | inspect.CO_GENERATOR

# The innermost async span of this task. Tasks interleave, so the thread's stack cannot tell.
_task_span: ContextVar[int] = ContextVar("flamefold_span", default=0)


def _is_contextlib(frame: FrameType) -> bool:
    return frame.f_globals.get("__name__") == "contextlib"


def _kind_of_user() -> int:
    """The flags of the code whose `with` statement is entering a span. A generator that contextlib
    drives is part of the statement that uses it."""
    frame = sys._getframe(2)
    while frame.f_back and (
        _is_contextlib(frame) or (frame.f_code.co_flags & _SUSPENDS and _drives(frame.f_back))
    ):
        frame = frame.f_back
    return frame.f_code.co_flags


def _drives(frame: FrameType) -> bool:
    return _is_contextlib(frame) and frame.f_code.co_name in ("__enter__", "__aenter__")


class Span:
    """What `measure()` gives to `with`."""

    __slots__ = (
        *("_group", "_name", "_fields", "_items", "_bytes"),
        *("_handle", "_outer", "_is_async", "_started", "_duration"),
    )

    def __init__(
        self, group: int | None, name: str, items: int, size: int, fields: dict[str, object]
    ) -> None:
        self._group, self._name = group, encode(name)
        # Now, since turning a value into text may raise.
        self._fields = fields and {key: str(value) for key, value in fields.items()}
        self._items = items and whole_number("items", items)
        self._bytes = size and whole_number("bytes", size)
        self._handle = self._outer = self._started = 0
        self._duration: int | None = 0
        self._is_async = False

    def add(self, *, items: int = 0, bytes: int = 0) -> None:
        """Adds to what it got through, from which come items and bytes a second."""
        counts = whole_number("items", items), whole_number("bytes", bytes)
        library.flamefold_span_count(self._handle, *counts)

    def set(self, key: str, value: object) -> None:
        """Describes this one call."""
        if self._handle:
            name, text = encode(key), encode(value)
            library.flamefold_span_field(self._handle, name, len(name), text, len(text))

    @property
    def elapsed(self) -> float:
        """Seconds: so far, while it is open. It is known even while spans are off."""
        running = self._duration is None
        return (time.monotonic_ns() - self._started if running else self._duration or 0) / 1e9

    @property
    def elapsed_ms(self) -> float:
        return self.elapsed * 1e3

    def _begin(self, is_async: bool) -> None:
        if self._duration is None:
            raise RuntimeError("this span is open already: call measure() for each use")
        self._duration, self._is_async = None, is_async
        self._started = time.monotonic_ns()
        if self._group is None:
            return
        name, outer = self._name, _task_span.get()
        self._outer = outer
        if is_async:
            self._handle = library.flamefold_span_begin_async(
                self._group, name, len(name), outer or CURRENT
            )
        else:
            if outer:
                library.flamefold_enter(outer)
            self._handle = library.flamefold_span_begin(self._group, name, len(name))
        if self._handle and (self._items or self._bytes):
            library.flamefold_span_count(self._handle, self._items, self._bytes)
        for key, value in self._fields.items():
            self.set(key, value)

    def _end(self) -> None:
        duration = library.flamefold_span_end(self._handle) if self._handle else -1
        self._duration = duration if duration >= 0 else time.monotonic_ns() - self._started
        self._handle = 0
        if self._outer and not self._is_async:
            library.flamefold_exit(self._outer)

    def __enter__(self) -> "Span":
        kind = 0 if self._group is None else _kind_of_user()
        self._begin(bool(kind & _SUSPENDS))
        # A generator shares its caller's context, which it must not change.
        if self._handle and kind & inspect.CO_COROUTINE:
            _task_span.set(self._handle)
        return self

    def __exit__(self, *exception: object) -> None:
        if self._is_async and self._handle and _task_span.get() == self._handle:
            _task_span.set(self._outer)
        self._end()

    def __call__(self, function: Function) -> Function:
        """As a decorator, it times each call of the function."""
        name, counts = self._name.decode(), (self._items, self._bytes)
        return wrap(function, lambda: Span(self._group, name, *counts, self._fields))


def _in_slices(span: Span, steps: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
    """Drives a generator or a coroutine as `yield from` would, each step a slice of the span."""
    span._begin(is_async=True)
    resume: Callable[[Any], Any] = steps.send
    value: Any = None
    innermost = span._handle or span._outer
    try:
        while True:
            outer = _task_span.get()
            _task_span.set(innermost)
            library.flamefold_enter(span._handle)
            try:
                yielded = resume(value)
            except StopIteration as stop:
                return stop.value
            finally:
                library.flamefold_exit(span._handle)
                innermost = _task_span.get()
                _task_span.set(outer)
            try:
                value, resume = (yield yielded), steps.send
            except BaseException as error:  # GeneratorExit too, which is how it is closed
                value, resume = error, steps.throw
    finally:
        span._end()


@coroutine
def _awaited_in_slices(span: Span, work: Awaitable[Any]) -> Generator[Any, Any, Any]:
    return (yield from _in_slices(span, work.__await__()))


def wrap(function: Function, new_span: Callable[[], Span]) -> Function:
    """A function of the same kind, of which each call is one span, however often it is resumed."""

    def plain(*arguments: Any, **keywords: Any) -> Any:
        span = new_span()
        span._begin(is_async=False)
        try:
            return function(*arguments, **keywords)
        finally:
            span._end()

    def generator(*arguments: Any, **keywords: Any) -> Any:
        return (yield from _in_slices(new_span(), function(*arguments, **keywords)))

    async def awaitable(*arguments: Any, **keywords: Any) -> Any:
        return await _awaited_in_slices(new_span(), function(*arguments, **keywords))

    if inspect.isasyncgenfunction(function):
        raise TypeError("cannot time an async generator as a whole: use measure() inside it")
    wrapper = generator if inspect.isgeneratorfunction(function) else plain
    wrapper = awaitable if inspect.iscoroutinefunction(function) else wrapper
    return cast(Function, functools.wraps(function)(wrapper))
