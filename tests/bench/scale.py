"""Lost samples under load, attaching to many threads, and the cost of ten times as much.

usage: scale.py WORK_DIRECTORY
"""

import functools
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from drawing import draw, make_stacks
from measuring import (
    FLAMEFOLD,
    HERE,
    MIB,
    build_pipeline,
    enter_work_directory,
    flamefold_record,
    in_turns,
    median,
    number,
    print_table,
    record,
    spread,
)

from harness import Run, build, run  # isort: skip


def figures_of(recording):
    quality = recording.quality
    return {
        "samples": recording.meta["samples"],
        "lost": quality["lost_samples"],
        "whole": quality["whole_stacks_pct"],
    }


def recorded(options, target):
    cost, _ = record(flamefold_record(*options), target)
    return {"time": cost.cpu, "memory": cost.memory, **figures_of(Run())}


def recorded_as_nobody(options, target):
    with tempfile.TemporaryDirectory() as home:
        shutil.chown(home, "nobody")
        words = [shutil.copy(FLAMEFOLD, home), "record", *options, shutil.copy(target[0], home)]
        run(*words, *target[1:], cwd=home, user="nobody", extra_groups=[])
        return figures_of(Run(runs_dir=Path(home, "runs")))


def attached(crowd, threads):
    with subprocess.Popen([crowd, "60", "1", str(threads - 1)], stdout=subprocess.PIPE) as target:
        target.stdout.readline()
        reading, writing = os.pipe()
        options = ["-p", str(target.pid), "-d", "1", "-q", "--ready-fd", str(writing)]
        began = time.monotonic()
        with subprocess.Popen(flamefold_record(*options), pass_fds=[writing]):
            os.close(writing)
            with os.fdopen(reading) as ready:
                assert ready.read()
            waited = time.monotonic() - began
        target.kill()
    return {"time": waited, "whole": Run().quality["whole_stacks_pct"]}


def under_load(crowd, pipeline):
    loads = {
        "every core busy, 997 Hz": ([], [crowd, 3, os.cpu_count(), 0]),
        "the pipeline, 997 Hz": ([], pipeline),
        "one core busy, 9,973 Hz": (["-F", 9973], [crowd, 3, 1, 0]),
    }
    turns = {name: functools.partial(recorded, *how) for name, how in loads.items()}
    for name, how in loads.items():
        if os.geteuid() == 0 and how[1] is not pipeline:
            turns[f"{name}, as `nobody`"] = functools.partial(recorded_as_nobody, *how)
    results = in_turns(turns)
    rows = [
        [name, spread(rounds, "samples"), spread(rounds, "lost"), spread(rounds, "whole", "%")]
        for name, rounds in results.items()
    ]
    print_table("Under load", ["Load", "Samples", "Lost", "Whole stacks"], rows)


def tenfold(name, once, sizes):
    small, large = in_turns({size: functools.partial(once, size) for size in sizes}).values()
    row = [name]
    for key, unit, scale in (("time", " ms", 1e3), ("memory", " MiB", 1 / MIB), ("whole", "%", 1)):
        values = [median(side, key) * scale for side in (small, large) if key in side[0]]
        ratio = f": **{values[1] / values[0]:.1f}**" if values and key != "whole" else ""
        row.append(" and ".join(map(number, values)) + unit + ratio if values else "")
    return row


def main():
    work = enter_work_directory(__doc__)
    crowd = build(HERE / "crowd.c")
    under_load(crowd, build_pipeline(work))

    def fast(seconds, threads=1, levels=3):
        return recorded(["-F", 9973], [crowd, seconds, 1, threads - 1, levels])

    cases = [
        ("duration: 2 and 20 s at 9,973 Hz", fast, (2, 20)),
        (
            "threads: 100 and 1,000, one busy, for 2 s",
            lambda threads: fast(2, threads),
            (100, 1000),
        ),
        (
            "distinct stacks (eight times): 2^10 and 2^13, for 3 s",
            lambda bits: fast(3, levels=bits),
            (10, 13),
        ),
        (
            "until sampling, attaching to 100 and 1,000 threads",
            functools.partial(attached, crowd),
            (100, 1000),
        ),
        (
            "`render` of 100,000 and 1,000,000 stacks",
            lambda count: draw([FLAMEFOLD, "render", make_stacks(count)]),
            (100_000, 1_000_000),
        ),
    ]
    headings = ["Ten times the", "Time (a recording's CPU)", "Peak memory", "Whole stacks"]
    print_table("Growth", headings, [tenfold(*case) for case in cases])


if __name__ == "__main__":
    main()
