"""Lost samples under load, attaching to many threads, and the cost of ten times as much.

usage: scale.py WORK_DIRECTORY
"""

import functools
import os
import subprocess
import time

from beside_perf import record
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
    spread,
)

from harness import Run, build  # isort: skip

ROUNDS = 3


def recorded(options, target):
    cost, _ = record(flamefold_record(*options), target)
    run = Run()
    quality = {"lost": run.quality["lost_samples"], "whole": run.quality["whole_stacks_pct"]}
    return {"time": cost.cpu, "memory": cost.memory, "samples": run.meta["samples"], **quality}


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
    results = in_turns(
        {name: functools.partial(recorded, *how) for name, how in loads.items()}, ROUNDS
    )
    rows = [
        [name, spread(rounds, "samples"), spread(rounds, "lost"), spread(rounds, "whole", "%")]
        for name, rounds in results.items()
    ]
    print_table("Under load", ["Load", "Samples", "Lost", "Whole stacks"], rows)


def tenfold(name, once, sizes):
    small, large = in_turns(
        {size: functools.partial(once, size) for size in sizes}, ROUNDS
    ).values()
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
        ("threads: 100 and 1,000, for 2 s", lambda threads: fast(2, threads), (100, 1000)),
        ("distinct stacks: 2^10 and 2^13, for 3 s", lambda bits: fast(3, levels=bits), (10, 13)),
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
