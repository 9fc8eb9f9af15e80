"""Profiles each workload with flamefold and with perf in turns, and writes the ratios' chart.

usage: beside_perf.py WORK_DIRECTORY

"perf" is what cargo-flamegraph runs, `perf record --call-graph dwarf,64000` and `perf script`,
followed by flamegraph.pl. The folding between them is done here, and is not counted.
"""

import math
from pathlib import Path

from measuring import (
    MIB,
    PERF_DWARF,
    PROFILES,
    build_pipeline,
    enter_work_directory,
    flamefold_record,
    flamegraph_pl,
    fold_perf_script,
    in_turns,
    measure,
    median,
    number,
    perf_record,
    print_table,
    rustc_command,
    spread,
    whole_share,
)

from harness import build  # isort: skip

# Runs the target, and leaves its CPU time and the moment of its exit in files.
TIMED_TARGET = '"$@" &> /dev/null; echo $EPOCHREALTIME > exit_time; times > target_times'
# A heading, its key, its unit and scale, and the goal for the ratio on the pipeline.
COLUMNS = [
    ("Exit to SVG", "wait", " ms", 1e3, 8),
    ("Profiler's CPU", "cpu", " s", 1, 4),
    ("Peak memory", "memory", " MiB", 1 / MIB, 5),
    ("On disk", "disk", " MiB", 1 / MIB, 1000),
]


def record(profiler, target):
    """Returns the profiler's own cost, and when the target exited."""
    cost = measure([*profiler, "--", "bash", "-c", TIMED_TARGET, "bash", *target])
    for word in Path("target_times").read_text().replace(",", ".").split():
        minutes, seconds = word.rstrip("s").split("m")
        cost.cpu -= 60 * int(minutes) + float(seconds)
    return cost, float(Path("exit_time").read_text().replace(",", "."))


def with_flamefold(target):
    cost, exited = record(flamefold_record(), target)
    return {
        "wait": (PROFILES / "flamegraph-x.svg").stat().st_ctime - exited,
        "cpu": cost.cpu,
        "memory": cost.memory,
        "disk": (PROFILES / "profile.pb.gz").stat().st_size,
        "whole": whole_share(PROFILES / "stacks.folded"),
    }


def with_perf(target, script_options):
    recording, exited = record(perf_record(*PERF_DWARF), target)
    script = measure(["perf", "script", *script_options], "perf.txt")
    fold_perf_script("perf.txt", "perf.folded")
    drawing = measure([*flamegraph_pl(), "perf.folded"], "perf.svg")
    size = Path("perf.data").stat().st_size
    Path("perf.data").unlink()
    return {
        "wait": recording.ended - exited + script.time + drawing.time,
        "cpu": recording.cpu + script.cpu,
        "memory": max(recording.memory, script.memory),
        "disk": size,
        "whole": whole_share("perf.folded"),
    }


def compare(name, target, script_options=()):
    """Returns the table's rows, and the ratios."""
    results = in_turns(
        {
            "flamefold": lambda: with_flamefold(target),
            "perf": lambda: with_perf(target, script_options),
        }
    )
    rows = [
        [name if tool == "flamefold" else "", tool]
        + [spread(side, key, unit, scale) for _, key, unit, scale, _ in COLUMNS]
        + [spread(side, "whole", "%")]
        for tool, side in results.items()
    ]
    ratios = [
        median(results["perf"], key) / median(results["flamefold"], key) for _, key, *_ in COLUMNS
    ]
    return [*rows, ["", "**ratio**", *(f"**{number(ratio)}**" for ratio in ratios), ""]], ratios


def draw_chart(ratios_by_workload):
    def place(ratio):
        return round(250 + 130 * math.log10(max(ratio, 1)))

    height = 70 + len(COLUMNS) * (14 + 17 * len(ratios_by_workload))
    shapes = [f'<rect width="860" height="{height}" fill="white"/>']
    title = (
        "How many times less flamefold takes than perf. The red mark is the goal on the pipeline."
    )
    shapes.append(f'<text x="10" y="20" font-weight="bold">{title}</text>')
    for power in range(5):
        x = place(10**power)
        shapes.append(f'<path d="M{x} 32V{height - 28}" stroke="#ddd"/>')
        shapes.append(f'<text x="{x}" y="{height - 12}" text-anchor="middle">{10**power:,}</text>')
    y = 40
    for column, (heading, *_, goal) in enumerate(COLUMNS):
        shapes.append(f'<text x="10" y="{y + 11}" font-weight="bold">{heading}</text>')
        for name, ratios in ratios_by_workload.items():
            end, is_judged = place(ratios[column]), name == "pipeline, medium"
            colour = "#e8772e" if is_judged else "#f3c19b"
            shapes.append(f'<text x="244" y="{y + 11}" text-anchor="end">{name}</text>')
            shapes.append(
                f'<rect x="250" y="{y}" width="{end - 250}" height="14" fill="{colour}"/>'
            )
            if is_judged:
                shapes.append(
                    f'<path d="M{place(goal)} {y - 1}v16" stroke="#a00" stroke-width="2"/>'
                )
            shapes.append(f'<text x="{end + 5}" y="{y + 11}">{number(ratios[column])}</text>')
            y += 17
        y += 14
    size = f'width="860" height="{height}" font-family="sans-serif" font-size="12"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {size}>', *shapes, "</svg>\n"])


def main():
    work = enter_work_directory(__doc__)
    workloads = {
        "pipeline, small": [build_pipeline(work, 12_000)],
        "pipeline, medium": [build_pipeline(work)],
        "pipeline, large": [build_pipeline(work, 360_000)],
        "truth split": [[build("truth.c"), "split", 2]],
        # With inlined frames, perf script would take hours.
        "rustc": [rustc_command(), ["--no-inline"]],
    }
    results = {name: compare(name, *workload) for name, workload in workloads.items()}
    headings = ["Workload", "", *(column[0] for column in COLUMNS), "Whole stacks"]
    print_table("Beside perf", headings, [row for rows, _ in results.values() for row in rows])
    chart = draw_chart({name: ratios for name, (_, ratios) in results.items()})
    (work / "performance.svg").write_text(chart)


if __name__ == "__main__":
    main()
