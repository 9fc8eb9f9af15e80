#!/usr/bin/python3
"""Kills the daemon at random moments while it watches a busy program, and checks what is left.

After each kill another daemon recovers the directory. It exits 1 if a window does not open, if
anything half written remains, or if more than a few seconds are missing before a kill.
"""

import argparse
import contextlib
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

import yaml

ROOT = Path(__file__).resolve().parents[2]
# Short windows put kills in the middle of a write, and long ones leave only a journal.
WINDOWS = ("100ms", "1s", "60s")
MOST_MISSING_S = 5.0


@dataclass(frozen=True)
class Kill:
    window: str
    lived_s: float
    missing_s: float  # the target's CPU time in that life that is in no window
    windows: int
    recovered: int
    swept: int


def cpu_seconds(pid: int) -> float:
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e9


@contextlib.contextmanager
def daemon(
    flamefold: str, runs: Path, *options: str
) -> Iterator[tuple[subprocess.Popen[str], str]]:
    """Gives the process and its log so far once it is ready, and kills it afterwards."""
    words = [flamefold, "daemon", "--runs-dir", str(runs), *options]
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert process.stderr
            log = ""
            while "ready, with" not in log:
                line = process.stderr.readline()
                assert line, log
                log += line
            yield process, log
        finally:
            process.kill()


def check_window(flamefold: str, window: Path) -> float:
    """Returns its CPU time, if all its files are whole and agree."""
    profiles = window / "profiles"
    names = ["flamegraph-busy.svg", "profile.pb.gz", "profile_meta.yaml", "stacks.folded"]
    assert sorted(path.name for path in profiles.iterdir()) == names, window
    ElementTree.parse(profiles / names[0])
    meta = yaml.safe_load((profiles / "profile_meta.yaml").read_text())
    words = [flamefold, "render", str(profiles / "profile.pb.gz"), "--format", "folded"]
    folded = subprocess.run(words, capture_output=True, text=True, check=True).stdout
    assert folded == (profiles / "stacks.folded").read_text(), window
    assert sum(int(line.rpartition(" ")[2]) for line in folded.splitlines()) == meta["samples"]
    return float(meta["cpu_s"])


def kill_once(flamefold: str, runs: Path, pid: int, window: str, lived_s: float) -> Kill:
    earlier = set(runs.glob("window_*"))
    options = ["-p", str(pid), "--label", "busy", "--window", window]
    with daemon(flamefold, runs, *options) as (process, _):
        began = cpu_seconds(pid)
        time.sleep(lived_s)
        assert process.poll() is None
        process.kill()
        used = cpu_seconds(pid) - began
    with daemon(flamefold, runs) as (_, log):
        now = set(runs.glob("window_*"))
    assert now >= earlier
    stored = sum(check_window(flamefold, each) for each in now - earlier)
    recovered, swept = log.count(" recovered "), log.count(" swept ")
    return Kill(window, lived_s, max(used - stored, 0), len(now - earlier), recovered, swept)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("flamefold")
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--longest", type=float, default=8, help="a daemon's life, in seconds")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    chance = random.Random(options.seed)
    with tempfile.TemporaryDirectory() as scratch:
        program, runs = Path(scratch, "spin"), Path(scratch, "runs")
        subprocess.run(["cc", "-O2", ROOT / "tests/targets/spin.c", "-o", program], check=True)
        with subprocess.Popen([program, "3600"], stdout=subprocess.DEVNULL) as target:
            try:
                kills = [
                    kill_once(
                        options.flamefold,
                        runs,
                        target.pid,
                        WINDOWS[turn % len(WINDOWS)],
                        chance.uniform(0, options.longest),
                    )
                    for turn in range(options.kills)
                ]
                assert target.poll() is None
            finally:
                target.kill()
    print("| Window | Kills | Windows, all whole | Recovered | Swept | Missing: median | most |")
    print("|---|---|---|---|---|---|---|")
    for window in WINDOWS[: len(kills)]:
        own = [kill for kill in kills if kill.window == window]
        missing = [kill.missing_s for kill in own]
        print(
            f"| {window} | {len(own)} | {sum(kill.windows for kill in own)} "
            f"| {sum(kill.recovered for kill in own)} | {sum(kill.swept for kill in own)} "
            f"| {statistics.median(missing):.2f} s | {max(missing):.2f} s |"
        )
    return int(any(kill.missing_s > MOST_MISSING_S for kill in kills))


if __name__ == "__main__":
    sys.exit(main())
