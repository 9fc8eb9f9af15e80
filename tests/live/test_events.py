"""Events other than time."""

import json
import os
from pathlib import Path

import pytest
from harness import Run, build, flamefold, need, needs_root, run


def listed(*arguments, **options):
    output = flamefold("events", "--json", *arguments, **options).stdout
    return {event["name"]: event for event in json.loads(output)}


def test_page_faults_with_a_period():
    result = flamefold("record", "-e", "page-faults", "-c", 50, build("faults.c"))
    recorded = Run()
    assert recorded.stacks.share("main", "touch_memory") > 90
    assert recorded.stacks.total == pytest.approx(20000 / 50, rel=0.05)
    assert (recorded.meta["event"], recorded.meta["frequency_hz"]) == ("page-faults", None)
    assert " page-faults) in " in result.stderr
    assert " page-faults" in Path(recorded.meta["output_svg"]).read_text()
    raw = run(need("go"), "tool", "pprof", "-raw", recorded.directory / "profile.pb.gz").stdout
    assert "samples/count page-faults/count" in raw


def test_with_a_frequency_the_counts_are_events():
    flamefold("record", "-e", "minor-faults:u", "-F", 2000, build("faults.c"))
    assert Run().stacks.total == pytest.approx(20000, rel=0.3)


@needs_root
def test_context_switches(ordinary_user):
    flamefold("record", "-e", "cs", "-c", 1, build("stages.c"), 0, 0, 1, 100)
    assert Run().stacks.count("write_items", "usleep") >= 95
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 1:
        result = ordinary_user.flamefold("record", "-e", "cs", "-o", "x.svg", "true", status=125)
        assert "happens in the kernel" in result.stderr


def test_a_hardware_event_is_never_replaced():
    if listed()["cycles"]["opens"]:
        flamefold("record", "-e", "cycles", build("spin.c"))
        assert Run().meta["event"] == "cycles"
        assert Run().stacks.share("leaf") > 90
    else:
        assert "PMU" in flamefold("record", "-e", "cycles", "true", status=125).stderr
        assert not Path("runs").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["-e", "page-fautls"], "did you mean page-faults"),
        (["-e", "cache_misses"], "did you mean cache-misses"),
        (["-e", "cycles,instructions"], "record once for each"),
        (["-e", "faults", "-c", "5", "-F", "5"], "give one of them"),
        (["-e", "faults", "--clock", "wall"], "give one of them"),
        (["-e", "faults", "-e", "cs"], "record once for each"),
        (["-c", "5"], "no --event"),
    ],
)
def test_refusals(options, message):
    assert message in flamefold("record", *options, "true", status=125).stderr


def test_encodings_through_a_forced_pmu():
    skylake = {**os.environ, "LIBPFM_FORCE_PMU": "skl"}
    events = listed(env=skylake)

    def code(name):
        return events[name]["type"], int(events[name]["config"], 16) & 0xFFFF

    # The event number, and above it the unit mask, from Intel's manual.
    assert code("MEM_LOAD_RETIRED:L1_MISS") == (4, 0x08D1)
    assert code("BR_MISP_RETIRED:CONDITIONAL") == (4, 0x01C5)
    assert code("instructions") == (0, 1)
    assert code("page-faults") == (1, 2)
    result = flamefold("record", "-e", "MEM_LOAD_RETIRED:L1_MIS", "true", env=skylake, status=125)
    assert "did you mean MEM_LOAD_RETIRED:L1_MISS" in result.stderr


def test_the_list_says_what_opens():
    lines = flamefold("events", "faults").stdout.splitlines()
    assert [line.split()[:2] for line in lines[1:4]] == [
        [f"{kind}-faults", "yes"] for kind in ("page", "minor", "major")
    ]
