"""Under FLAMEFOLD_SPANS, gives the processes that this one starts files of their own."""

import os
from pathlib import Path

from ._library import library


def _save_at_end(_: object = None) -> None:
    from multiprocessing import util

    util.Finalize(None, library.flamefold_save_as_at_exit, exitpriority=0)


def prepare() -> None:
    path = os.environ.get("FLAMEFOLD_SPANS", "")
    if path in ("", "0"):
        return
    # A forked worker of multiprocessing ends with _exit, which the library does not see.
    from multiprocessing import parent_process, util

    util.register_after_fork(library, _save_at_end)
    if parent_process():
        _save_at_end()
    if path != "1" and "%p" not in path and not path.startswith("/dev/"):
        stem, extension = os.path.splitext(Path(path).absolute())
        os.environ["FLAMEFOLD_SPANS"] = f"{stem}.%p{extension}"
