"""Measures what each profiler takes from the program that it samples.

usage: slowdown.py WORK_DIRECTORY
"""

import functools
import os
import re
from pathlib import Path

from measuring import (
    HERE,
    PERF_DWARF,
    PROFILES,
    ROUNDS,
    build_pipeline,
    enter_work_directory,
    flamefold_record,
    fold_perf_script,
    in_turns,
    measure,
    median,
    perf_record,
    print_table,
    spread,
    whole_share,
)

from harness import build, need, run  # isort: skip

DEPTHS = {"shallow": 0, "deep": 100}


def run_target(profiler, target):
    return float(run(*profiler, *target).stdout)


def with_flamefold(options, target):
    held = run_target(flamefold_record(*options), target)
    return {"held": held, "whole": whole_share(PROFILES / "stacks.folded")}


def with_perf(options, frequency, target):
    held = run_target(perf_record(*options, frequency=frequency), target)
    measure(["perf", "script", "--no-inline"], "perf.txt")
    fold_perf_script("perf.txt", "perf.folded")
    os.unlink("perf.data")
    return {"held": held, "whole": whole_share("perf.folded")}


def with_gperftools(target):
    variables = ["LD_PRELOAD=libprofiler.so.0", "CPUPROFILE=cpu.prof", "CPUPROFILE_FREQUENCY=997"]
    held = run_target(["env", *variables], target)
    folded = run(need("google-pprof"), "--collapsed", target[0], "cpu.prof").stdout
    Path("cpu.folded").write_text(re.sub(r"<[0-9a-f]+>", "", folded))
    return {"held": held, "whole": whole_share("cpu.folded")}


PROFILERS = {
    "none": lambda target: {"held": run_target([], target)},
    "flamefold, 997 Hz": functools.partial(with_flamefold, []),
    "`perf record --call-graph dwarf,64000`, 997 Hz": functools.partial(with_perf, PERF_DWARF, 997),
    "`perf record -g`, 997 Hz": functools.partial(with_perf, ["-g"], 997),
    "gperftools, which gets 250 Hz": with_gperftools,
    "flamefold, 99 Hz": functools.partial(with_flamefold, ["-F", 99]),
    "`perf record --call-graph dwarf,64000`, 99 Hz": functools.partial(with_perf, PERF_DWARF, 99),
    "flamefold `--backend timer`, which gets 250 Hz": functools.partial(
        with_flamefold, ["--backend=timer"]
    ),
    "flamefold `--backend ptrace`, 997 Hz": functools.partial(with_flamefold, ["--backend=ptrace"]),
}


def time_pipeline(work):
    """By its own account, which leaves out the profiler's start and end."""
    pipeline = build_pipeline(work)

    def seconds(*profiler):
        result = run(*profiler, *pipeline)
        return {"time": float(re.search(r"seconds: (\S+)", result.stdout + result.stderr)[1])}

    profilers = {
        "none": [],
        "flamefold, 997 Hz": flamefold_record("-q"),
        "flamefold, 99 Hz": flamefold_record("-q", "-F", 99),
        "`perf record --call-graph dwarf,64000`, 997 Hz": perf_record(*PERF_DWARF),
    }
    results = in_turns({name: functools.partial(seconds, *how) for name, how in profilers.items()})
    alone = median(results["none"], "time")
    rows = [
        [name, spread(rounds, "time", " s"), f"{median(rounds, 'time') / alone - 1:+.1%}"]
        for name, rounds in results.items()
    ]
    print_table("The pipeline's own time", ["Profiler", "Time", "Change"], rows)


def main():
    time_pipeline(enter_work_directory(__doc__))
    program = build(HERE / "stolen_time.c")
    rows = {name: [name] for name in PROFILERS}
    for kib in DEPTHS.values():
        results = in_turns(
            {name: functools.partial(how, [program, kib]) for name, how in PROFILERS.items()},
            3 * ROUNDS,
        )
        idle = median(results["none"], "held")
        rows["none"] += [spread(results.pop("none"), "held", "%"), ""]
        for name, rounds in results.items():
            added = [{"held": result["held"] - idle} for result in rounds]
            rows[name] += [spread(added, "held", "%"), f"{median(rounds, 'whole'):.1f}%"]
    headings = ["Profiler", "8 KiB of stack", "Whole stacks", "108 KiB of stack", "Whole stacks"]
    print_table("The time in which the program is held up, beyond none's", headings, rows.values())


if __name__ == "__main__":
    main()
