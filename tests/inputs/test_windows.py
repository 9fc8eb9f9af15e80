"""A runs directory as an input, on windows whose every sample is known."""

import calendar
import json
import os
import shutil
import time
from pathlib import Path

import pytest
from harness import BUILD_DIR, flamefold, run
from reading import Read, refusal

TEN_PM = calendar.timegm((2024, 1, 30, 22, 0, 0))
SECOND = 10**9


def make_window(target, start, function, clock="cpu", seconds=60, name="profile.pb.gz"):
    """With a sample of 1 ms each second."""
    stamp = time.strftime("%Y%m%d_%H%M%S", time.gmtime(start))
    folder = Path(f"runs/window_{stamp}_{target}/profiles")
    folder.mkdir(parents=True)
    samples = "".join(f"{i * SECOND}\t1000000\t0\t1\t1\tp\tp\t{function}\n" for i in range(seconds))
    run(BUILD_DIR / "bin/make_profile", folder / name, clock, "p", start * SECOND, input=samples)
    return folder / name


@pytest.fixture(autouse=True)
def windows(in_scratch_directory, monkeypatch):
    monkeypatch.setenv("TZ", "CET-1")
    for minute, function in enumerate("abc"):
        make_window("etl", TEN_PM + 60 * minute, function)
    make_window("web", TEN_PM + 30, "w")


def milliseconds(*options):
    return {stack: weight // 10**6 for stack, weight in Read(*options).stacks.items()}


@pytest.mark.parametrize(
    ("since", "until"),
    [
        (f"@{TEN_PM + 49}.5", f"@{TEN_PM + 125}"),
        ("2024-01-30 23:00:50", "23:02:05"),
        ("2024-01-30T22:00:50Z", "2024-01-30T17:02:04.5-05:00"),
    ],
)
def test_the_ends_of_a_range_cut_windows(since, until):
    chosen = milliseconds("runs", "--target=etl", "--since", since, "--until", until)
    assert chosen == {"a": 10, "b": 60, "c": 5}


def test_targets_are_merged_on_one_axis_of_time():
    assert "merges the targets etl, web" in Read("runs").warnings
    both = Read("--target=etl", "--target=web", "--from=25s", "--to=40s")
    assert (both.stacks, both.warnings) == ({"a": 15 * 10**6, "w": 10 * 10**6}, "")


def test_times_before_now():
    now = int(time.time())
    make_window("etl", now - 3600, "old", seconds=1)
    make_window("etl", now - 60, "new", seconds=1, name="profile.pb.gz.part")
    assert milliseconds("--since=30m") == {"new": 1}
    assert milliseconds("--since=yesterday", "--until=30m ago") == {"old": 1}
    clock_time = time.strftime("%H:%M UTC", time.gmtime(now - 1800))
    assert milliseconds("--since", clock_time) == {"new": 1}


def test_a_damaged_window_is_left_out_with_a_warning():
    make_window("etl", TEN_PM + 180, "d").write_bytes(b"\0" * 9)
    Path("runs/window_20240130_230000_etl/profiles").mkdir(parents=True)
    result = Read("--target=etl")
    assert set(result.stacks) == set("abc")
    assert "window_20240130_220300_etl" in result.warnings and "1 of the windows" in result.warnings


def test_mistakes_are_explained():
    assert "its targets are: etl, web" in refusal("--target=elt")
    assert "began from 2024-01-30 23:00:00 CET" in refusal("--since=1h")
    assert "is not after --since" in refusal("--since=1h", "--until=2h")
    assert "use --from and --to" in refusal("latest", "--since=1h")
    for wrong in ("60", "2024-02-30", "25:00", "@", "yesterday noon", "@99999999999"):
        assert "is not a point in time" in refusal("--since", wrong)
    make_window("etl", TEN_PM + 180, "d", clock="wall")
    assert "its clock did not change" in refusal("--target=etl")


def test_latest_is_a_persons_run_if_there_is_one():
    assert milliseconds("latest") == {"w": 60}
    shutil.copytree("runs/window_20240130_220000_etl", "runs/run_mine")
    os.utime("runs/run_mine/profiles/profile.pb.gz", (1, 1))
    assert milliseconds("latest") == {"a": 60}


@pytest.mark.parametrize(
    ("words", "before"),
    [
        (["runs"], {"b": 30}),
        (["--before-since", f"@{TEN_PM + 50}"], {"a": 10, "b": 20}),
        (["--before-target=web", f"--before-until=@{TEN_PM + 40}"], {"w": 10}),
        (["runs/window_20240130_220000_etl", "runs"], {"a": 60}),
    ],
)
def test_diff_compares_ranges(words, before):
    later = ("--target=etl", f"--since=@{TEN_PM + 120}", f"--until=@{TEN_PM + 150}")
    assert json.loads(flamefold("diff", *words, *later, "--json", "-o", "diff.folded").stdout)
    rows = [line.split(";")[-1].split() for line in Path("diff.folded").read_text().splitlines()]
    assert {name: int(count) for name, count, _ in rows if int(count)} == before
    assert {name: int(count) for name, _, count in rows if int(count)} == {"c": 30}
