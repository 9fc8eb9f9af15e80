"""Named spans for the flamefold profiler, and the sampling of one block: see docs/spans.md."""

from . import _children
from ._profiler import Figures, Profiler, Report
from ._record import RecordingError, record
from ._shortcuts import (
    add_metadata,
    add_timing,
    disable,
    enable,
    get_profiler,
    is_enabled,
    profile,
    report,
    reset,
    save,
    select,
    timed,
)
from ._span import Span
from ._timer import Timer

_children.prepare()

__all__ = [
    "Figures",
    "Profiler",
    "RecordingError",
    "Report",
    "Span",
    "Timer",
    "add_metadata",
    "add_timing",
    "disable",
    "enable",
    "get_profiler",
    "is_enabled",
    "profile",
    "record",
    "report",
    "reset",
    "save",
    "select",
    "timed",
]
