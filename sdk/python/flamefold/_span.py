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

_ENTERING = ("__enter__", "__aenter__", "enter_context", "enter_async_context")

# The innermost async span of this task. Tasks interleave, so the thread's stack cannot tell.
_task_span: ContextVar["Span | None"] = ContextVar("flamefold_span", default=None)
# That of each generator's frame. A generator shares its caller's context, and must not change it.
_generator_spans: dict[FrameType, "Span"] = {}


def _frame_of_user() -> FrameType:
    """The one whose `with` statement is entering a span, through any wrappers, and through a
    generator that contextlib drives."""
    frame = sys._getframe(1)
    while frame.f_back and (
        frame.f_code.co_name in _ENTERING
        or (frame.f_code.co_flags & _SUSPENDS and frame.f_back.f_code.co_name in _ENTERING)
    ):
        frame = frame.f_back
    return frame


def _innermost_async_span() -> "Span | None":
    span = _task_span.get()
    frame = sys._getframe(1) if _generator_spans else None
    while frame and frame not in _generator_spans:
        frame = frame.f_back
    other = _generator_spans.get(frame) if frame else None
    return other if other and (not span or other._started > span._started) else span


class Span:
    """What `measure()` gives to `with`."""

    def __init__(
        self, group: Callable[[], int], name: str, items: int, size: int, fields: dict[str, object]
    ) -> None:
        """`group` gives 0 while its Profiler is not enabled."""
        if not isinstance(name, str):
            raise TypeError("a span's name is a string; to use a function's own, write @profile")
        self._group, self._name = group, encode(name)
        # Now, since turning a value into text may raise.
        self._fields = fields and {key: str(value) for key, value in fields.items()}
        self._items = items and whole_number("items", items)
        self._bytes = size and whole_number("bytes", size)
        self._handle = self._entered = self._started = 0
        self._duration: int | None = 0
        self._leave: Callable[[], None] | None = None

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
        self._duration, self._entered = None, 0
        self._started = time.monotonic_ns()
        name, group = self._name, self._group()
        if not group:
            return
        span = _innermost_async_span()
        outer = span._handle if span else 0
        if is_async:
            begin = library.flamefold_span_begin_async
            self._handle = begin(group, name, len(name), outer or CURRENT)
        else:
            if outer:
                library.flamefold_enter(outer)
                self._entered = outer
            self._handle = library.flamefold_span_begin(group, name, len(name))
        if self._handle and (self._items or self._bytes):
            library.flamefold_span_count(self._handle, self._items, self._bytes)
        for key, value in self._fields.items():
            self.set(key, value)

    def _end(self) -> None:
        duration = library.flamefold_span_end(self._handle) if self._handle else -1
        self._duration = duration if duration >= 0 else time.monotonic_ns() - self._started
        self._handle = 0
        if self._entered:
            library.flamefold_exit(self._entered)

    def _become_innermost_of_task(self) -> Callable[[], None]:
        outer, asyncio = _task_span.get(), sys.modules.get("asyncio")
        _task_span.set(self)
        # The loop calls this before it resumes us. If it has not, every sample since is ours.
        suspensions: list[None] = []
        loop = asyncio and asyncio._get_running_loop()
        notice = loop and loop.call_soon(suspensions.append, None)

        def leave() -> None:
            if _task_span.get() is self:
                _task_span.set(outer)
            if notice and not suspensions:
                notice.cancel()
                library.flamefold_ran_here(self._handle)

        return leave

    def _become_innermost_of_generator(self, frame: FrameType) -> Callable[[], None]:
        outer = _generator_spans.get(frame)
        _generator_spans[frame] = self

        def leave() -> None:
            if outer:
                _generator_spans[frame] = outer
            else:
                _generator_spans.pop(frame, None)

        return leave

    def __enter__(self) -> "Span":
        frame = _frame_of_user()
        kind = frame.f_code.co_flags & _SUSPENDS
        self._begin(bool(kind))
        if self._handle and kind == inspect.CO_COROUTINE:
            self._leave = self._become_innermost_of_task()
        elif self._handle and kind:
            self._leave = self._become_innermost_of_generator(frame)
        return self

    def __exit__(self, *exception: object) -> None:
        if self._leave:
            self._leave()
            self._leave = None
        self._end()

    async def __aenter__(self) -> "Span":
        return self.__enter__()

    async def __aexit__(self, *exception: object) -> None:
        self.__exit__()

    def __call__(self, function: Function) -> Function:
        """As a decorator, it times each call of the function."""
        name, counts = self._name.decode(), (self._items, self._bytes)
        return wrap(function, lambda: Span(self._group, name, *counts, self._fields))


def _in_slices(span: Span, steps: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
    """Drives a generator or a coroutine as `yield from` would, each step a slice of the span."""
    span._begin(is_async=True)
    resume: Callable[[Any], Any] = steps.send
    value: Any = None
    innermost = span if span._handle else _task_span.get()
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
