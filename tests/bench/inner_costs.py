"""The cost of unwinding a frame, and of a span.

usage: inner_costs.py WORK_DIRECTORY
"""

import functools
import json
import re

from measuring import (
    FLAMEFOLD,
    HERE,
    build_pipeline,
    enter_work_directory,
    in_turns,
    median,
    number,
    print_table,
    rustc_command,
    spread,
)

from harness import BUILD_DIR, build, build_with_spans, run  # isort: skip

MOST_DROPPED_SPANS = 25_000  # a twentieth of them, which cannot move the median round far


def replay(target):
    return json.loads(run(BUILD_DIR / "bin/replay_unwinders", *target).stdout.splitlines()[-1])


def unwinding(work):
    targets = {
        "the pipeline": build_pipeline(work),
        "truth libc": [build("truth.c"), "libc", 2],
        "rustc": rustc_command(),
    }
    results = in_turns({name: functools.partial(replay, how) for name, how in targets.items()})
    keys = ("cached_ns_a_frame", "libunwind_ns_a_frame")
    rows = [
        [name, " and ".join(number(median(rounds, key)) for key in ("frames", "libunwind_frames"))]
        + [spread(rounds, key, " ns") for key in keys]
        + [f"**{number(median(rounds, keys[1]) / median(rounds, keys[0]))}**"]
        for name, rounds in results.items()
    ]
    print_table("Unwinding", ["Workload", "Frames", "flamefold", "libunwind", "Ratio"], rows)


def time_spans(*command):
    span, clocks = map(float, run(*command).stdout.split())
    if command[0] == FLAMEFOLD:  # dropping an event is cheaper than passing it on
        said = run(FLAMEFOLD, "report", "latest", "--span=backend_inference", status=None).stderr
        dropped = re.search(r"([\d,]+) had no event", said)
        assert "no span" not in said, said
        assert not dropped or int(dropped[1].replace(",", "")) < MOST_DROPPED_SPANS, said
    return {"span": span, "clocks": clocks, "beyond": span - clocks}


def spans():
    program = build_with_spans(HERE / "span_cost.c")
    commands = {
        "off": [program],
        "on": [program, "on"],
        "on, with 1,000 names in turn": [program, "on", 1000],
        "under `flamefold record`": [FLAMEFOLD, "record", "-F", 99, program],
    }
    results = in_turns(
        {name: functools.partial(time_spans, *how) for name, how in commands.items()}
    )
    rows = [
        [name, spread(rounds, "span", " ns")]
        + [spread(rounds, key, " ns") if name != "off" else "" for key in ("clocks", "beyond")]
        for name, rounds in results.items()
    ]
    print_table("Spans", ["Spans are", "A span", "Two clock reads", "Beyond them"], rows)


if __name__ == "__main__":
    unwinding(enter_work_directory(__doc__))
    spans()
