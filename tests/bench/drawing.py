"""Draws folded stacks with flamefold and with flamegraph.pl in turns.

usage: drawing.py WORK_DIRECTORY
"""

import random
from pathlib import Path

from measuring import (
    FLAMEFOLD,
    MIB,
    enter_work_directory,
    flamegraph_pl,
    in_turns,
    measure,
    median,
    number,
    print_table,
    spread,
)


def make_stacks(count):
    """Distinct ones of about 500 bytes, sorted as folders write them. Each walks a call graph of
    5,000 functions, of whose callees a few take most calls."""
    path = Path(f"stacks-{count}.folded")
    if path.exists():
        return path
    chance = random.Random(1)
    names = [f"crate{i % 40}::mod{i % 300}::step_{i}" for i in range(5000)]
    callees = [chance.choices(range(5000), k=12) for _ in names]
    stacks = set()
    while len(stacks) < count:
        walk = [0]
        for _ in range(chance.randint(8, 30)):
            walk.append(callees[walk[-1]][min(int(chance.expovariate(1.2)), 11)])
        stacks.add(";".join(names[function] for function in walk))
    lines = (f"{stack} {int(chance.paretovariate(1.2))}\n" for stack in sorted(stacks))
    path.write_text("".join(lines))
    return path


def draw(command):
    cost = measure(["/usr/bin/time", "-f", "%M", "-o", "peak", *command], "drawn.svg")
    return {"time": cost.time, "memory": 1024 * int(Path("peak").read_text())}


def compare(count):
    path = make_stacks(count)
    ours, theirs = in_turns(
        {
            "flamefold": lambda: draw([FLAMEFOLD, "render", path]),
            "flamegraph.pl": lambda: draw([*flamegraph_pl(), path]),
        }
    ).values()
    row = [f"{count:,} ({number(path.stat().st_size / 1e6)} MB)"]
    for key, unit, scale in (("time", " ms", 1e3), ("memory", " MiB", 1 / MIB)):
        row += [spread(side, key, unit, scale) for side in (ours, theirs)]
        row.append(f"**{number(median(theirs, key) / median(ours, key))}**")
    return row


if __name__ == "__main__":
    enter_work_directory(__doc__)
    headings = [
        f"{what}: {who}" for what in ("Time", "Memory") for who in ("ours", "theirs", "ratio")
    ]
    print_table("Drawing", ["Stacks", *headings], [compare(10_000), compare(100_000)])
