"""Spans that a real program made, joined to its samples."""

import json
import os
from pathlib import Path

import pytest
from harness import BUILD_DIR, OPTIMISED, ROOT, Stacks, build, flamefold, plain_build_only, run
from tracing import graph, report, table

pytestmark = plain_build_only


@pytest.fixture(scope="module")
def program():
    library = BUILD_DIR / "lib"
    flags = [f"-I{ROOT}/sdk/include", f"-L{library}", f"-Wl,-rpath,{library}", "-lflamefold"]
    return build("two_spans.c", *OPTIMISED, *flags)


@pytest.fixture(scope="module")
def recording(program, tmp_path_factory):
    path = tmp_path_factory.mktemp("spans") / "run.pb.gz"
    flamefold("record", "-o", path, "--", program)
    return path


def stacks(*arguments):
    return Stacks(flamefold("render", "--format", "folded", *arguments).stdout)


def test_two_spans_split_one_functions_samples(recording):
    heavy, light, inner = (
        stacks(recording, "--span", name).count("shared") for name in ("heavy", "light", "inner")
    )
    assert 100 * heavy / (heavy + light) == pytest.approx(75, abs=2)
    assert inner == stacks(recording).count("shared") == pytest.approx(heavy + light, abs=3)


def test_the_slowest_call_shows_what_only_it_did(recording):
    slowest = stacks(recording, "--span", "heavy", "--slowest", "1")
    assert slowest.count("rare") == stacks(recording).count("rare")
    assert slowest.share("rare") == pytest.approx(80, abs=8)


def test_a_plain_report_has_the_spans_too(recording):
    found = report(recording)
    assert (
        found["by"] == "function" and found["spans"]["rows"] == report(recording, "--spans")["rows"]
    )
    assert found["spans"]["metadata"] == {"model": "small"}
    assert "Operation" in flamefold("report", recording).stdout
    assert {"heavy;inner", "light;inner", "job;elsewhere"} <= set(graph(recording, "--spans"))


def test_the_chrome_export_reads_back_and_keeps_samples_on_their_own_track(recording):
    flamefold("render", recording, "-o", "out.json")
    for options in (["--tree"], ["--span", "heavy", "--slowest", "2"]):
        first, second = (report(each, "--by", "span", *options) for each in (recording, "out.json"))
        assert first["rows"] == second["rows"]
    events = json.loads(Path("out.json").read_text())["traceEvents"]
    frames, spans = ({each["tid"] for each in events if each["ph"] == phase} for phase in "BX")
    assert frames and spans and not frames & spans
    assert {"user": "<ann>"} in [each.get("args") for each in events]


def test_what_the_library_saves(program):
    run(program, "0.0001", env={**os.environ, "FLAMEFOLD_SPANS": "saved.json"})
    found = table("saved.json")
    counts = {name: row[0] for name, row in found.items()}
    assert counts == {"heavy": 20, "light": 20, "inner": 40, "job": 1, "elsewhere": 1}
    # This counts them afresh, from their events.
    recounted = table("saved.json", "--span", "heavy", "--span", "light", "--slowest", "20")
    assert recounted == {name: found[name] for name in ("heavy", "light", "inner")}


def test_compare_gives_each_span_an_interval(program):
    gate = ["--spans", "--fail-over", "10", "--json"]
    commands = [f"{program} 0", f"{program} 0.001"]
    result = flamefold("compare", "--repeat", "5", *gate, *commands, status=None)
    assert result.returncode in (1, 3) and json.loads(result.stdout)["type"] == "spans"
    (heavy,) = (each for each in json.loads(result.stdout)["spans"] if each["name"] == "heavy")
    assert heavy["before"]["count"] == heavy["after"]["count"] == 20
    average = heavy["avg_ns"]
    assert average["after"] >= 3e6 and average["low"] < average["change"] < average["high"]
