#!/usr/bin/python3
"""Measures the memory and time of summarising a large, torn trace in tracing-chrome's layout.

It exits 1 if a figure in the table is wrong, or if the peak of memory passes 100 MB.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

MOST_MEGABYTES = 100
THREADS = 4
EVENT = (
    '{{"ph":"{}","pid":1,"ts":{}.125,"name":"{}","cat":"etl::pipeline","tid":{},'
    '".file":"src/pipeline.rs",".line":120,"args":{{"record":"{}"}}}},\n'
)
# One batch: each event's phase, microsecond and name.
BATCH = [("B", 0, "batch"), ("B", 5, "parse"), ("E", 50, "parse"), ("E", 90, "batch")]


def write_trace(path: Path, size: int) -> int:
    """Returns the number of batches."""
    batches = written = 0
    with path.open("w") as file:
        file.write("[\n")
        while written < size:
            start, thread = 100 * (batches // THREADS), batches % THREADS
            for phase, time, name in BATCH:
                written += file.write(EVENT.format(phase, start + time, name, thread, batches))
            batches += 1
        file.write('{"ph":"B","pid":1,"ts":')
    return batches


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("flamefold")
    parser.add_argument("--megabytes", type=int, default=500)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        trace, usage = Path(directory, "trace.json"), Path(directory, "usage")
        batches = write_trace(trace, arguments.megabytes * 10**6)
        # A child of Python would count Python's memory as its own.
        timed = ["/usr/bin/time", "-f", "%M %e %U %S", "-o", str(usage)]
        command = [arguments.flamefold, "report", "--by", "span", "--json", str(trace)]
        report = json.loads(subprocess.check_output([*timed, *command]))
        kibibytes, elapsed, user, system = map(float, usage.read_text().split())
    found = {row["name"]: (row["count"], row["total_ns"]) for row in report["rows"]}
    is_exact = found == {"batch": (batches, batches * 90_000), "parse": (batches, batches * 45_000)}
    megabytes = kibibytes * 1024 / 10**6
    print(f"{arguments.megabytes} MB, {len(BATCH) * batches:,} events")
    print(f"peak memory {megabytes:.1f} MB; {elapsed:.1f} s, {user + system:.1f} s of CPU")
    print("the figures are exact" if is_exact else f"the figures are wrong: {found}")
    return 0 if is_exact and megabytes < MOST_MEGABYTES else 1


if __name__ == "__main__":
    sys.exit(main())
