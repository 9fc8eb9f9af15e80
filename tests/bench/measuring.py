"""What the benchmarks share: turns, medians, tables, and the cost of a process tree."""

import collections
import dataclasses
import os
import resource
import select
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
from harness import FLAMEFOLD, Stacks, need  # noqa: E402

HERE = Path(__file__).resolve().parent
MIB = 1 << 20
ROUNDS = int(os.environ.get("ROUNDS") or 5)
THREAD_STARTS = {"main", "_start", "start_thread", "clone3", "__clone3", "__clone"}
# Runs the target, and leaves its CPU time and the moment of its exit in files.
TIMED_TARGET = '"$@" &> /dev/null; echo $EPOCHREALTIME > exit_time; times > target_times'
PERF_DWARF = ("--call-graph", "dwarf,64000")


@dataclasses.dataclass
class Cost:
    """Of a command and its helpers, but not of a shell that it runs, nor of what that does."""

    began: float
    ended: float
    cpu: float
    memory: int

    @property
    def time(self):
        return self.ended - self.began


def _children_cpu():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _note_peaks(pid, peaks):
    try:
        status = Path(f"/proc/{pid}/status").read_text()
        if status.startswith("Name:\tbash") or "VmHWM:" not in status:
            return
        peaks[pid] = int(status.split("VmHWM:")[1].split()[0]) * 1024
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            for child in children.read_text().split():
                _note_peaks(int(child), peaks)
    except OSError:
        pass


def measure(command, output=os.devnull):
    """The peaks of its processes' memory are added up. They are read every 10 ms."""
    peaks, cpu_before, began = {}, _children_cpu(), time.time()
    with open(output, "w") as out:
        process = subprocess.Popen([*map(str, command)], stdout=out, stderr=subprocess.DEVNULL)
        with open(os.pidfd_open(process.pid), "rb") as exit_notice:
            while not select.select([exit_notice], [], [], 0.01)[0]:
                _note_peaks(process.pid, peaks)
    ended = time.time()
    assert process.wait() == 0, command
    return Cost(began, ended, _children_cpu() - cpu_before, sum(peaks.values()))


def record(profiler, target):
    """Returns the profiler's own cost, and when the target exited."""
    cost = measure([*profiler, "--", "bash", "-c", TIMED_TARGET, "bash", *target])
    for word in Path("target_times").read_text().replace(",", ".").split():
        minutes, seconds = word.rstrip("s").split("m")
        cost.cpu -= 60 * int(minutes) + float(seconds)
    return cost, float(Path("exit_time").read_text().replace(",", "."))


def in_turns(contestants, rounds=ROUNDS):
    """Calls each in every round, in alternating order. Returns their results by name."""
    results = {name: [] for name in contestants}
    order = list(contestants)
    for _ in range(rounds):
        for name in order:
            shutil.rmtree("runs", ignore_errors=True)
            results[name].append(contestants[name]())
        order.reverse()
    return results


def number(value):
    size = abs(value)
    return f"{value:,.0f}" if size >= 100 else f"{value:.3g}" if size >= 1 else f"{value:.2g}"


def median(results, key):
    return statistics.median(result[key] for result in results)


def spread(results, key, unit="", scale=1):
    """The median, and the range."""
    values = [result[key] * scale for result in results]
    middle, least, most = map(number, (statistics.median(values), min(values), max(values)))
    return f"{middle}{unit}" + (f" ({least} to {most})" if least != most else "")


def print_table(title, headings, rows):
    print(f"\n{title}\n")
    for row in (headings, ["---"] * len(headings), *rows):
        print("| " + " | ".join(row) + " |", flush=True)


def whole_share(folded):
    stacks = Stacks.read(folded)
    whole = sum(count for frames, count in stacks.rows if THREAD_STARTS.intersection(frames))
    return 100 * whole / stacks.total


def flamefold_record(*options):
    """Its run is in PROFILES."""
    return [FLAMEFOLD, "record", "--run-id=bench", "--label=x", *options]


PROFILES = Path("runs/run_bench/profiles")


def perf_record(*options, frequency=997):
    """Without BPF events, whose thread perf would wait up to a second for as it ends."""
    return [
        need("perf"),
        "record",
        "-F",
        frequency,
        "--no-buildid-cache",
        "--no-bpf-event",
        "-o",
        "perf.data",
        *options,
    ]


def fold_perf_script(script, folded):
    counts = collections.Counter()
    for sample in Path(script).read_text(errors="replace").split("\n\n"):
        frames = [line.split(None, 1)[1] for line in sample.splitlines() if line.startswith("\t")]
        names = [frame.rpartition(" (")[0].split("+0x")[0].replace(";", ",") for frame in frames]
        counts[";".join(reversed(names)) or "[unknown]"] += 1
    Path(folded).write_text("".join(f"{stack} {count}\n" for stack, count in counts.items()))


def flamegraph_pl():
    return ["perl", shutil.which("flamegraph.pl") or "/usr/share/perl5/Devel/NYTProf/flamegraph.pl"]


def build_pipeline(work, proteins=120_000):
    """The command that runs it, on an input with a fixed seed."""
    crate = work / "etl"
    shutil.copytree(HERE / "etl", crate, dirs_exist_ok=True)
    subprocess.run(["cargo", "build", "--quiet", "--release"], cwd=crate, check=True)
    programs, data = crate / "target" / "release", work / f"input-{proteins}.xml.gz"
    if not data.exists():
        subprocess.run([programs / "gen_input", data, str(proteins), "1"], check=True)
    return [programs / "uniprot_etl", "--input", data, "--output", "output.bin"]


def rustc_command():
    source = "fn main() { let mut v: Vec<_> = std::env::args().collect(); v.sort(); dbg!(v); }"
    Path("small.rs").write_text(source)
    return ["rustc", "-O", "-C", "lto", "small.rs"]


def enter_work_directory(usage):
    if len(sys.argv) != 2:
        sys.exit(usage)
    work = Path(sys.argv[1]).resolve()
    work.mkdir(parents=True, exist_ok=True)
    os.chdir(work)
    return work
