"""Finds the span library and the flamefold program, and declares flamefold.h."""

import ctypes
import os
import shutil
from ctypes import c_bool, c_char_p, c_int, c_int64, c_size_t, c_uint32, c_uint64, c_void_p
from pathlib import Path

SONAME = "libflamefold.so.1"
CURRENT = 2**64 - 1
MOST = 2**63 - 1


class RawFigures(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char * 240),
        *((name, c_int64) for name in ("count", "total", "min", "max", "self")),
        *((name, c_int64) for name in ("p50", "p90", "p99", "items", "bytes", "unclosed")),
    )


def _prefixes() -> list[Path]:
    """Where flamefold may be installed: around this package, or around the program in PATH."""
    program = shutil.which("flamefold")
    around_program = Path(program).resolve().parents[1:2] if program else ()
    return [*Path(__file__).resolve().parents[4:5], *around_program]


def find_program() -> str | None:
    installed = (shutil.which(f"{prefix}/bin/flamefold") for prefix in _prefixes())
    return os.environ.get("FLAMEFOLD") or next(filter(None, installed), shutil.which("flamefold"))


def _load() -> ctypes.PyDLL:
    places = [
        prefix / folder
        for prefix in _prefixes()
        for folder in ("lib", "lib64", "lib/x86_64-linux-gnu")
    ]
    if chosen := os.environ.get("FLAMEFOLD_LIB_DIR"):
        places.insert(0, Path(chosen))
    path = next((str(place / SONAME) for place in places if (place / SONAME).exists()), SONAME)
    try:
        # The calls are too short to be worth giving up the interpreter's lock.
        return ctypes.PyDLL(path)
    except OSError as error:
        message = f"cannot load {SONAME}: install flamefold, or set FLAMEFOLD_LIB_DIR ({error})"
        raise ImportError(message) from None


library = _load()
_TEXT = (c_char_p, c_size_t)
for _name, _result, _arguments in (
    ("enable", None, ()),
    ("disable", None, ()),
    ("select", c_bool, (c_char_p,)),
    ("set_metadata", None, (c_char_p, c_char_p)),
    ("save", c_int, (c_char_p,)),
    ("save_as_at_exit", None, ()),
    ("ran_here", None, (c_uint64,)),
    ("enter", None, (c_uint64,)),
    ("exit", None, (c_uint64,)),
    ("span_begin", c_uint64, (c_uint32, *_TEXT)),
    ("span_begin_async", c_uint64, (c_uint32, *_TEXT, c_uint64)),
    ("span_end", c_int64, (c_uint64,)),
    ("span_count", None, (c_uint64, c_int64, c_int64)),
    ("span_field", None, (c_uint64, *_TEXT, *_TEXT)),
    ("span_add", None, (c_uint32, *_TEXT, c_int64, c_int64, c_int64)),
    ("group_open", c_uint32, ()),
    ("group_close", None, (c_uint32,)),
    ("group_reset", None, (c_uint32,)),
    ("group_is_enabled", c_bool, (c_uint32,)),
    ("group_list", c_size_t, (c_uint32, c_char_p, c_void_p, c_size_t)),
    ("group_format", c_size_t, (c_uint32, c_char_p, c_char_p, c_size_t)),
):
    _function = getattr(library, f"flamefold_{_name}")
    _function.restype, _function.argtypes = _result, _arguments


def encode(text: object) -> bytes:
    return str(text).encode(errors="replace")


def whole_number(name: str, value: float) -> int:
    if not 0 <= value <= MOST:
        raise ValueError(f"{name} must be finite and not negative, and is {value!r}")
    return round(value)
