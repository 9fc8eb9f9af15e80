import shutil
import uuid
from pathlib import Path

import pytest
from harness import build

pytest.register_assert_rewrite("serving")

from serving import Daemon  # noqa: E402


@pytest.fixture
def daemon(tmp_path):
    """Starts daemons. Those that still run at the test's end must stop cleanly on SIGTERM."""
    started = []

    def start_daemon(*arguments, **options):
        started.append(Daemon(tmp_path / f"daemon-{len(started)}.log", *arguments, **options))
        return started[-1]

    yield start_daemon
    try:
        for each in started:
            if each.process.returncode is None:
                each.stop()
    finally:
        for each in started:
            each.kill()


@pytest.fixture
def unique_program():
    """Copies a target into the working directory, under a name that no other process has."""

    def copy(source="spin.c"):
        return Path(shutil.copy(build(source), f"t{uuid.uuid4().hex[:12]}")).absolute()

    return copy
