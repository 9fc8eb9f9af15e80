"""A busy function of node, Java, Go and Python shows by name under its true callers."""

import os
import re
from pathlib import Path

import pytest
from harness import BUILD_DIR, TARGETS, Run, flamefold, need, newer_python, plain_build_only, run

JAVA = ("-XX:-Inline", "-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit", "-Xbatch")


@pytest.fixture(autouse=True)
def tidy_up():
    """The runtimes leave their maps in /tmp."""
    yield
    for pid in Path("pids").read_text().split() if Path("pids").exists() else ():
        for name in (f"perf-{pid}.map", f"jit-{pid}.dump"):
            Path("/tmp", name).unlink(missing_ok=True)


def record(*command):
    result = flamefold("record", "sh", "-c", 'echo $$ >>pids; exec "$@"', "sh", *command)
    return Run(), " ".join(result.stderr.split())


def callers_of_hot(stacks):
    """Counts of the program's own functions down to `hot`, with [truncated] where it is cut."""
    chains = {}
    for frames, count in stacks.rows:
        found = (
            re.search(r"(?<![\w/])(outer|middle|hot|\[truncated\])(?![\w.])", f) for f in frames[1:]
        )
        chain = tuple(match[1] for match in found if match)
        if "hot" in chain:
            chains[chain] = chains.get(chain, 0) + count
    return chains


def assert_true_callers(stacks, least_whole=0.95):
    chains = callers_of_hot(stacks)
    total = sum(chains.values())
    assert total > 50, stacks.text
    assert chains.pop(("outer", "middle", "hot"), 0) >= least_whole * total, stacks.text
    for chain in chains:
        assert chain in {("[truncated]", *("outer", "middle", "hot")[i:]) for i in range(3)}


@pytest.mark.parametrize(
    "flag", [pytest.param("--perf-basic-prof", marks=plain_build_only), "--perf-prof"]
)
def test_node(flag):
    options = (flag, "--interpreted-frames-native-stack", "--no-turbo-inlining")
    recorded, summary = record(need("node"), *options, TARGETS / "hot.js")
    assert_true_callers(recorded.stacks)
    assert "--perf-basic-prof --inter" not in summary.replace(" ".join(options), "")


@plain_build_only
def test_node_without_its_flag():
    assert "--perf-basic-prof" in record(need("node"), TARGETS / "hot.js")[1]


@pytest.fixture(scope="module")
def java(tmp_path_factory):
    classes = tmp_path_factory.mktemp("classes")
    run(need("javac"), "-J-XX:TieredStopAtLevel=1", "-d", classes, TARGETS / "Hot.java")
    return lambda *options: record(need("java"), *options, "-cp", classes, "Hot")


@plain_build_only
def test_java(java):
    recorded, summary = java(*JAVA, "-XX:+PreserveFramePointer")
    # Until it is compiled, a method shows as the interpreter.
    true = sum(
        recorded.stacks.count("Interpreter", outer, "Hot.middle", "Hot.hot")
        for outer in ("Hot.outer", "Interpreter")
    )
    assert true > 0.9 * recorded.stacks.count("Hot.hot") > 50
    assert recorded.quality["whole_stacks_pct"] > 90
    assert "start java" not in summary


@plain_build_only
def test_java_without_frame_pointers_drops_no_caller(java):
    recorded, summary = java(*JAVA)
    rows = [frames for frames, _ in recorded.stacks.rows if any("Hot.hot" in f for f in frames)]
    assert rows
    for frames in rows:
        ours = [frame for frame in frames if "Hot." in frame or frame == "Interpreter"]
        assert frames[1] == "[truncated]" or len(ours) == 4, frames
    if recorded.quality["whole_stacks_pct"] < 90:
        assert "-XX:+PreserveFramePointer" in summary


@plain_build_only
def test_java_without_its_flags(java):
    assert "-XX:+PreserveFramePointer" in java()[1]


@pytest.fixture(scope="module")
def python():
    return newer_python()


@pytest.mark.parametrize(
    "arguments", [pytest.param((), marks=plain_build_only), ("fork",)], ids=["alone", "forking"]
)
def test_python(python, arguments):
    recorded, summary = record(python, "-X", "perf", TARGETS / "hot.py", *arguments)
    assert_true_callers(recorded.stacks)
    assert recorded.stacks.total * 0.6 < sum(callers_of_hot(recorded.stacks).values())
    assert "PYTHONPERFSUPPORT" not in summary


def test_python_without_its_flag(python):
    assert "-X perf" in record(python, TARGETS / "hot.py")[1]


@pytest.mark.parametrize(
    ("sources", "flags"),
    [
        (["hot.go"], ["-ldflags=-s -w"]),
        pytest.param(["hot.go", "hot_cgo.go"], ["-ldflags=-w"], marks=plain_build_only),
        pytest.param(
            ["hot.go", "hot_cgo.go"], ["-ldflags=-s -w -linkmode=external"], marks=plain_build_only
        ),
    ],
    ids=["stripped", "cgo", "stripped-cgo"],
)
def test_go(sources, flags):
    environment = {**os.environ, "GOCACHE": str(BUILD_DIR.parent / "targets/go-cache")}
    files = [TARGETS / source for source in sources]
    run(need("go"), "build", "-o", "hot", *flags, *files, env=environment)
    recorded, _ = record("./hot")
    stacks = recorded.stacks
    assert_true_callers(stacks, least_whole=1)
    assert stacks.count("runtime.goexit", "runtime.main", "main.main", "main.outer") > 10
    assert stacks.count("main.worker", "main.outer") > 10
    assert stacks.count("hot", "runtime.systemstack") > 0
    assert recorded.quality["whole_stacks_pct"] > 95
    if flags == ["-ldflags=-w"]:
        chain = ("c_caller", "c_leaf")
        rows = [frames for frames, _ in stacks.rows if "c_leaf" in frames]
        assert stacks.count(*chain) > 10
        assert {frames[1] for frames in rows} == {"runtime.asmcgocall"}
