"""Makes Chrome traces, with times in milliseconds, and reads their tables."""

import json
from pathlib import Path

from harness import Stacks, flamefold

MS = 1_000_000


def edge(phase, name, time, tid=0, **more):
    return {"ph": phase, "name": name, "pid": 1, "tid": tid, "ts": time * 1000, **more}


def whole(name, start, length, tid=0, **more):
    return edge("X", name, start, tid, dur=length * 1000, **more)


def pair(name, start, length, tid=0, phases="BE", **more):
    times = (start, start + length)
    return [edge(phase, name, time, tid, **more) for phase, time in zip(phases, times, strict=True)]


def thread_name(tid, name):
    return {"ph": "M", "name": "thread_name", "pid": 1, "tid": tid, "args": {"name": name}}


def text_of(events):
    return "[\n" + ",\n".join(json.dumps(event) for event in events) + "\n]\n"


def save(events, name="trace.json"):
    Path(name).write_text(text_of(events))
    return name


def report(*arguments, **options):
    return json.loads(flamefold("report", "--json", *arguments, **options).stdout)


def table(*arguments):
    """By name: the count, and the total and self in milliseconds."""
    return {
        row["name"]: (row["count"], row["total_ns"] / MS, row["self_ns"] / MS)
        for row in report("--by", "span", *arguments)["rows"]
    }


def graph(*arguments):
    """Milliseconds by stack."""
    folded = Stacks(flamefold("render", "--format", "folded", *arguments).stdout)
    return {";".join(frames): count / MS for frames, count in folded.rows}


def refusal(*arguments):
    return flamefold("report", *arguments, status=2).stderr


# Three requests on one thread, each with a query, and a flush on another.
SERVER = [
    *(whole("request", start, length) for start, length in [(0, 10), (20, 30), (60, 20)]),
    *(whole("query", start, length) for start, length in [(2, 4), (25, 20), (61, 5)]),
    whole("flush", 40, 60, tid=7),
    thread_name(0, "main"),
    thread_name(7, "writer"),
]
