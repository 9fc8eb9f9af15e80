#!/usr/bin/python3
"""Measures what `flamefold daemon` and its worker cost, and fails where that is over budget.

usage: tests/bench/daemon_cost.py WORK_DIR [--seconds N] [busy|deep|idle|windows|children...]
As root, it runs busy and idle as nobody too. deep needs what the pipeline does.
"""

import argparse
import contextlib
import os
import pwd
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).parent.parent))
from harness import FLAMEFOLD, Run, build, need, wait_until
from measuring import build_pipeline

MEGABYTES_ALLOWED = 64
GROWTH_ALLOWED = 2  # megabytes
WARM_UP = 5  # seconds, in which it attaches and reads the first names


@dataclass
class Reading:
    time: float
    cpu: float
    megabytes: float
    descriptors: int


def children_of(pid: int) -> list[int]:
    files = Path(f"/proc/{pid}/task").glob("*/children")
    return [int(child) for file in files for child in file.read_text().split()]


def cpu_seconds(pid: int) -> float:
    """With that of the workers that it has waited for, which /proc gives only in ticks."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    clock = (~pid << 3) | 2  # what clock_getcpuclockid gives
    return time.clock_gettime(clock) + sum(map(int, fields[13:15])) / os.sysconf("SC_CLK_TCK")


def megabytes(pid: int) -> float:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 1e6


class Bench:
    """A directory and processes of one user's."""

    def __init__(self, stack: contextlib.ExitStack, user: str | None) -> None:
        self.stack = stack
        self.home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        self.user: dict[str, Any] = {}
        if user:
            account = pwd.getpwnam(user)
            os.chown(self.home, account.pw_uid, account.pw_gid)
            self.user = {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": []}

    def copy(self, program: str | Path, name: str) -> Path:
        return Path(shutil.copy(program, self.home / name))

    def start(self, *command: object, **options: Any) -> subprocess.Popen[str]:
        options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, **options}
        words = [str(word) for word in command]
        process = subprocess.Popen(
            words, cwd=self.home, text=True, start_new_session=True, **self.user, **options
        )
        self.stack.enter_context(process)
        self.stack.callback(os.killpg, process.pid, signal.SIGKILL)
        return process

    def start_daemon(self, *options: object) -> None:
        self.daemon = self.start(self.copy(FLAMEFOLD, "flamefold"), "daemon", *options)
        time.sleep(WARM_UP)
        assert self.daemon.poll() is None, "the daemon did not start"

    def read(self) -> Reading:
        pids = [self.daemon.pid, *children_of(self.daemon.pid)]
        descriptors = len(os.listdir(f"/proc/{pids[0]}/fd"))
        cpu, memory = sum(map(cpu_seconds, pids)), sum(map(megabytes, pids))
        return Reading(time.monotonic(), cpu, memory, descriptors)

    def windows(self) -> list[Run]:
        found = sorted(self.home.glob("runs/*/profiles/profile_meta.yaml"))
        return [Run(path.parts[-3], self.home / "runs") for path in found]

    def count_windows(self) -> int:
        return len(list(self.home.glob("runs/window_*")))


def report(title: str, figures: str, passed: bool) -> bool:
    print(f"| {title} | {figures} | {'ok' if passed else 'OVER'} |", flush=True)
    return passed


def watch(bench: Bench, title: str, seconds: float, percent_allowed: float) -> bool:
    before = bench.read()
    time.sleep(seconds)
    after = bench.read()
    percent = 100 * (after.cpu - before.cpu) / (after.time - before.time)
    return report(
        title + (", as nobody" if bench.user else ""),
        f"{percent:.3f}% of a core, {after.megabytes:.1f} MB",
        percent < percent_allowed and after.megabytes < MEGABYTES_ALLOWED,
    )


def busy(bench: Bench, options: argparse.Namespace) -> bool:
    target = bench.start(bench.copy(build("truth.c"), "truth"), "split", 1e6)
    bench.start_daemon("-p", target.pid, "--window", min(options.seconds, 60))
    passed = watch(bench, "A busy program", options.seconds, 0.5)
    assert bench.windows()[0].stacks.share("burn") > 90
    return passed


def deep(bench: Bench, options: argparse.Namespace) -> bool:
    loop = bench.start("sh", "-c", 'while "$@"; do :; done', "sh", *build_pipeline(options.work))
    bench.start_daemon("-p", loop.pid, "--window", min(options.seconds, 60))
    passed = watch(bench, "The pipeline, again and again", options.seconds, 2)
    window = bench.windows()[0]
    cores = window.meta["cpu_s"] / window.meta["duration_s"]
    whole = window.quality["whole_stacks_pct"]
    return report("Its stacks", f"{whole}% whole, on {cores:.1f} cores", whole > 95) and passed


def idle(bench: Bench, options: argparse.Namespace) -> bool:
    names = [f"idle{os.getpid()}-{number}" for number in range(100)]
    for name in names:
        bench.start(bench.copy(need("sleep"), name), 1e6)
    bench.start_daemon(*(f"--name={name}" for name in names))
    assert bench.read().descriptors > 4 * len(names), "it has not attached to them all"
    return watch(bench, "100 idle targets, by name", options.seconds, 0.1)


def report_growth(title: str, readings: list[Reading]) -> bool:
    half = len(readings) // 2
    early, late = (max(r.megabytes for r in part) for part in (readings[:half], readings[half:]))
    before, after = (
        max(r.descriptors for r in part) for part in (readings[:half], readings[half:])
    )
    return report(
        title,
        f"at most {early:.1f} MB and {before} descriptors in the first half, "
        f"{late:.1f} MB and {after} in the second",
        late < min(early + GROWTH_ALLOWED, MEGABYTES_ALLOWED) and after <= before + 8,
    )


def windows(bench: Bench, _: argparse.Namespace) -> bool:
    target = bench.start(bench.copy(build("truth.c"), "truth"), "libc", 1e6)
    bench.start_daemon("-p", target.pid, "--window", "100ms")
    readings = []
    for count in range(100, 1001, 100):
        wait_until(lambda count=count: time.sleep(0.5) or bench.count_windows() > count)
        readings.append(bench.read())
    return report_growth("1,000 windows", readings)


def children(bench: Bench, _: argparse.Namespace) -> bool:
    """At a rate at which each is sampled, and so named."""
    program = bench.copy(build("fresh_copies.c"), "fresh_copies")
    parent = bench.start(program, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert parent.stdout and parent.stdout.readline() == "ready\n"
    bench.start_daemon("-p", parent.pid, "--freq", 997, "--window", 1)
    readings = []
    for _round in range(40):  # the first half must see the catalog of names renewed
        print(500, file=parent.stdin, flush=True)
        assert parent.stdout.readline() == "done\n"
        readings.append(bench.read())
    assert sum(window.stacks.count("child_work") for window in bench.windows()) > 2000
    return report_growth("20,000 children from fresh copies", readings)


def main() -> int:
    cases = {case.__name__: case for case in (busy, deep, idle, windows, children)}
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("work", type=lambda path: Path(path).absolute())
    parser.add_argument("--seconds", type=int, default=60)
    parser.add_argument("cases", nargs="*")
    options = parser.parse_intermixed_args()
    options.work.mkdir(parents=True, exist_ok=True)
    print("| Watching | Costs | |\n|---|---|---|")
    passed = True
    for name in options.cases or cases:
        also_as_nobody = name in ("busy", "idle") and os.geteuid() == 0
        for user in [None, "nobody"] if also_as_nobody else [None]:
            with contextlib.ExitStack() as stack:
                passed &= cases[name](Bench(stack, user), options)
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
