import pytest
from harness import FLAMEFOLD


@pytest.fixture(params=["perf", "timer", "ptrace"])
def backend(request):
    """The options that choose each back end in turn."""
    return ("--backend", request.param)


@pytest.fixture(params=["perf", "ptrace"])
def attaching_backend(request):
    return ("--backend", request.param)


@pytest.fixture
def attach(start):
    """Starts `flamefold record`, and returns once it says that it is sampling."""

    def attach_to(*arguments, program=FLAMEFOLD, **options):
        profiler = start(program, "record", *arguments, **options)
        line = profiler.stderr.readline()
        assert line.startswith("flamefold: sampling"), line + profiler.stderr.read()
        return profiler

    return attach_to
