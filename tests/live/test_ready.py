"""--ready-fd, and a program that starts flamefold on itself."""

import os
import sys

from harness import FLAMEFOLD, Run, build, flamefold, run

ON_ITSELF = """
import ctypes, os, subprocess, sys, time
ctypes.CDLL(None).prctl(0x59616D61, ctypes.c_ulong(-1))  # PR_SET_PTRACER, to any
reading, writing = os.pipe()
words = [*sys.argv[1:], "-p", str(os.getpid()), "--ready-fd", str(writing)]
recorder = subprocess.Popen(words, pass_fds=[writing])
os.close(writing)
assert os.fdopen(reading).read() == "\\n"
end = time.process_time() + 0.15
while time.process_time() < end:
    pass
recorder.terminate()
sys.exit(recorder.wait())
"""


def test_a_child_of_its_target_samples_neither_itself_nor_its_worker(attaching_backend):
    run(sys.executable, "-c", ON_ITSELF, FLAMEFOLD, "record", *attaching_backend, "--clock=wall")
    recorded = Run()
    assert recorded.stacks.total > 130
    assert [thread["count"] for thread in recorded.meta["threads"]] == [1]
    assert all(frames[0].startswith("python") for frames, _ in recorded.stacks.rows)


def test_the_command_does_not_hold_the_descriptor(start):
    reading, writing = os.pipe()
    recorder = start(FLAMEFOLD, "record", "--ready-fd", writing, "cat", pass_fds=[writing])
    os.close(writing)
    with os.fdopen(reading) as ready:
        assert ready.read() == "\n"
    assert recorder.poll() is None
    recorder.stdin.close()
    assert recorder.wait() == 0


def test_nothing_is_written_unless_sampling_begins():
    reading, writing = os.pipe()
    options = ("record", "--ready-fd", writing)
    flamefold(*options, "./missing", status=127, pass_fds=[writing])
    flamefold(*options, "--delay=1m", build("spin.c"), 0, pass_fds=[writing])
    os.close(writing)
    with os.fdopen(reading) as ready:
        assert ready.read() == ""


def test_a_descriptor_that_is_not_open_is_refused():
    result = flamefold("record", "--ready-fd", 3, "true", status=125)
    assert "descriptor 3 is not open for writing" in result.stderr
