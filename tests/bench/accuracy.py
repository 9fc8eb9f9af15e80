"""Holds profiles against what is known to be true, and prints a table. Exits 1 if a goal is missed.

usage: accuracy.py WORK_DIRECTORY
"""

import shutil
import sys
from pathlib import Path

sys.path[:0] = [str(Path(__file__).resolve().parents[1] / name) for name in ("", "live")]

from harness import Run, build, flamefold  # noqa: E402
from measuring import build_pipeline, enter_work_directory, rustc_command  # noqa: E402
from truth import true_shares, whole_share  # noqa: E402

# A workload of truth.c, options, the largest error in points, and the least share of whole stacks.
WORKLOADS = [
    *((case, (), 2, 99) for case in ("split", "inline", "libc", "threads", "children")),
    ("deep", (), 2, 85),
    ("waits", ("--clock", "wall"), 3, 99),
    ("split", ("--backend", "timer"), 5, 99),
    ("threads", ("--backend", "timer"), 5, 0),
    ("split", ("--backend", "ptrace"), 4, 99),
    ("deep", ("--backend", "ptrace"), 4, 99),
]


def record(*arguments):
    shutil.rmtree("runs", ignore_errors=True)
    return flamefold("record", *arguments).stdout, Run()


def row(name, error, whole, is_met):
    print(f"| {name} | {error} | {whole:.1f}% |" + ("" if is_met else " MISSED"))
    return is_met


def judge_workload(case, options, most_error, least_whole):
    output, recorded = record(*options, build("truth.c"), case, 3)
    whole = whole_share(recorded.stacks)
    # A cut stack has no phase, so where many are allowed, the phases share the whole ones.
    scale = 100 / whole if 0 < least_whole < 99 else 1
    shares = true_shares(output).items()
    error = max(abs(recorded.stacks.share(frame) * scale - share) for frame, share in shares)
    name = " ".join([f"`{case}`", *(f"`{' '.join(options)}`" for _ in options[:1])])
    return row(name, f"{error:.1f}", whole, error <= most_error and whole >= least_whole)


def judge_programs(pipeline):
    _, recorded = record(*pipeline)
    whole = recorded.quality["whole_stacks_pct"]
    stages = sum(
        recorded.stacks.share(f"uniprot_etl::{name}") for name in ("read_proteins", "write_columns")
    )
    met = row(
        f"the pipeline, {stages:.1f}% in its two stages", "", whole, whole >= 99 and stages >= 95
    )
    whole = record(*rustc_command())[1].quality["whole_stacks_pct"]
    return row("`rustc -O -C lto`", "", whole, whole >= 97) and met


def main():
    pipeline = build_pipeline(enter_work_directory(__doc__))
    print("| Workload | Largest error, in points | Whole stacks |\n|---|--:|--:|")
    met = [judge_workload(*workload) for workload in WORKLOADS] + [judge_programs(pipeline)]
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
