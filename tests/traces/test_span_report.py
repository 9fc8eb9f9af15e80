"""The table of spans, budgets, filters, exports and comparisons, on traces with known answers."""

import json
from pathlib import Path

import pytest
from harness import flamefold
from tracing import MS, SERVER, edge, graph, pair, refusal, report, save, table, whole


@pytest.fixture(autouse=True)
def server(in_scratch_directory):
    save(SERVER, "server.json")


def words(*arguments):
    return [line.split() for line in flamefold("report", *arguments).stdout.splitlines()]


def save_totals(name="own.json", **more):
    """As the library saves 1,000 calls, of which one was kept as an event."""
    figures = {"count": 1000, "total_ns": 2000 * MS, "self_ns": 2000 * MS, "min_ns": MS}
    figures |= {"max_ns": 9 * MS, "items": 5000, "bytes": 2**21, "parent": 2}
    operations = [{"name": "unused"}, {"name": "around"}, {"name": "load", **figures}]
    head = {"version": 1, "dropped_events": 999, "metadata": {"model": "small"}, **more}
    events = [whole("load", 5, 2, operation=3), whole("a sample's frame", 0, 50)]
    document = {"flamefoldSpans": {**head, "operations": operations}, "traceEvents": events}
    Path(name).write_text(json.dumps(document))
    return name


def test_the_table_flat_and_nested():
    lines = words("server.json")
    assert " ".join(lines[2]).startswith("Operation Count Total (ms) Avg (ms) Min (ms) Max (ms)")
    request = ["request", "3", "60.00", "20.00", "10.00", "30.00", "31.00", "50.0%"]
    assert lines[4][:8] == request and lines[4][9] == "30.00"
    assert float(lines[4][8]) == pytest.approx(20, rel=1 / 64)
    rows = report("server.json", "--by", "span", "--tree")["rows"]
    assert [(row["depth"], row["name"]) for row in rows] == [
        (0, "flush"),
        (0, "request"),
        (1, "query"),
    ]
    assert "\n  query " in flamefold("report", "server.json", "--tree").stdout
    assert report("server.json", "-n", "1")["omitted_rows"] == 2
    assert list(table("server.json", "--sort", "self", "--min-percent", "25")) == [
        "flush",
        "request",
    ]


@pytest.mark.parametrize("layout", [(), ("--tree",)])
def test_each_order_of_the_table(layout):
    calls = {"total": [8, 8, 8], "count": [1, 1, 1, 1], "avg": [10], "max": [12, 1]}
    flat = [(name, time) for name, times in calls.items() for time in times]
    save([whole(name, 20 * i, time) for i, (name, time) in enumerate(flat)], "orders.json")
    for order in calls:
        assert list(table("orders.json", "--sort", order, "-n", "1", *layout)) == [order]
    assert "--by span" in refusal("orders.json", "--by", "function", "--sort", "avg")


def test_small_times_keep_two_digits():
    assert words(save([whole("quick", 0, 0.000123)]))[-1][2:4] == ["0.00012", "0.00012"]


def test_recursion_counts_once_in_the_share():
    save([whole("walk", 0, 30), whole("step", 1, 25), whole("walk", 2, 20), whole("other", 40, 10)])
    walk = report("trace.json")["rows"][0]
    assert (walk["count"], walk["total_ns"], walk["share_pct"]) == (2, 50 * MS, 75)


def test_exact_totals_throughput_metadata_and_losses():
    result = flamefold("report", save_totals(lost_spans=4))
    assert "spans were lost" in result.stderr and "not counted: 4" in result.stdout
    lines = words("own.json")
    assert lines[-4][:4] == ["load", "1000", "2000.00", "2.00"]
    assert lines[-4][-3:] == ["2,500", "1.00", "MiB"] and lines[-1] == ["model", "small"]
    assert [row["name"] for row in report("own.json", "--tree")["rows"]] == ["around", "load"]
    assert graph("own.json") == {"around;load": 2000}


def test_totals_stay_exact_until_a_filter_cuts_and_then_say_so():
    for harmless in (["--span", "around"], ["--to", "1h"], ["--process", "1"]):
        assert table(save_totals(), *harmless)["load"][0] == 1000
    cut = report("own.json", "--from", "1ms")
    assert cut["rows"][0]["count"] == 1 and "only those that were" in cut["notes"][1]
    slowest = flamefold("report", "own.json", "--span", "load", "--slowest", "1")
    assert "the slowest call of load, of 9.00 ms, has no event" in slowest.stderr


def test_filters_choose_calls():
    assert table("server.json", "--thread", "writer") == {"flush": (1, 60, 60)}
    assert graph("server.json", "--span", "query") == {"request;query": 29}
    assert set(table("server.json", "--span", "^(fl|qu)", "--regex")) == {"flush", "query"}
    slowest = ["server.json", "--span", "request", "--slowest", "2"]
    assert table(*slowest) == {"request": (2, 50, 25), "query": (2, 25, 25)}
    assert graph(*slowest, "--hide", "query") == {"request": 50}
    assert "did you mean 'query'" in refusal("server.json", "--span", "quer")
    assert "add --span" in refusal("server.json", "--slowest", "1")
    assert "matches no thread" in refusal("server.json", "--thread", "nobody")


def test_a_range_counts_the_calls_that_end_in_it_and_draws_just_its_time():
    cut = ["server.json", "--from", "30ms", "--to", "70ms"]
    assert table(*cut) == {"request": (1, 30, 10), "query": (2, 25, 20), "flush": (0, 0, 30)}
    unclosed = {row["name"]: row["open_ns"] / MS for row in report(*cut)["unclosed"]}
    assert unclosed == {"request": 10, "flush": 30}
    assert graph(*cut) == {"request": 10, "request;query": 20, "flush": 30}


def test_an_input_without_spans_says_so():
    Path("stacks").write_text("a;b 1\n")
    for option in (["--by", "span"], ["--span", "a"], ["--budget", "a:avg<1s"], ["--spans"]):
        assert "has no spans" in refusal("stacks", *option)


def test_budgets_are_kept_or_broken():
    verdicts = {"avg<20ms": False, "avg <= 20ms": True, "max<0.031s": True, "min>10ms": False}
    verdicts |= {"total<1m": True, "self<30ms": False, "p99.9<29ms": False, "p50<21ms": True}
    verdicts |= {"count>=3": True, "unclosed<1": True, "share<49%": False, "items/s>0": False}
    options = [word for rule in verdicts for word in ("--budget", f"request:{rule}")]
    found = report("server.json", *options, status=1)["budgets"]
    assert [budget["kept"] for budget in found] == list(verdicts.values())
    assert words("server.json", "--budget", "query:max<21ms")[-1][-3:] == ["20.0", "ms", "kept"]
    broken = flamefold("report", "server.json", "--budget", "query:max<19.99ms", status=1)
    assert broken.stdout.split()[-3:] == ["20", "ms", "BROKEN"]
    rates = ["--budget", "load:items/s>=2.5k", "--budget", "load:bytes/s>=1MiB"]
    flamefold("report", save_totals(), *rates)


def test_a_call_that_hangs_breaks_its_budget():
    save([whole("a::b<T>", 0, 1), edge("B", "a::b<T>", 2), edge("B", "c", 3), edge("i", "", 90)])
    options = ["--budget", "a::b<T>:avg<2ms", "--budget", "a::b<T>:max<2ms", "--budget", "c:avg<1h"]
    found = report("trace.json", *options, status=1)["budgets"]
    assert [(each["value"], each["kept"]) for each in found] == [
        (MS, True),
        (88 * MS, False),
        (None, False),
    ]


@pytest.mark.parametrize(
    "text",
    [
        "request:\n  avg: 20ms\n  count: '> 3'\nquery: max < 1s\n",
        "budgets:\n  request: [avg<=20ms, count>3]\n  query: {max: <1s}\n",
        "- request:avg<=20ms\n- request: count>3\n- query:max<1s\n",
    ],
)
def test_a_file_of_budgets(text):
    Path("limits.yaml").write_text(text)
    for option in ("--budget", "--budgets"):
        found = report("server.json", option, "limits.yaml", status=1)["budgets"]
        rules = [("avg <= 20ms", True), ("count > 3", False), ("max < 1s", True)]
        assert [(budget["rule"], budget["kept"]) for budget in found] == rules


def test_bad_budgets():
    for budget, message in {
        "reqest:avg<1s": "did you mean 'request'",
        "avg<1s": "names no span",
        "request:avg": "no < or >",
        "request:speed<1s": "no figure",
        "request:p101<1s": "no figure",
        "request:avg<50": "no unit",
        "request:count<5ms": "no limit",
        "absent.yaml": "absent.yaml",
    }.items():
        assert message in refusal("server.json", "--budget", budget)
    for text, message in {"": "no budget", "a:\n": "b.yml:1", "a:\n  avg: soon": "b.yml:2"}.items():
        Path("b.yml").write_text(text)
        assert message in refusal("server.json", "--budgets", "b.yml")


def test_speedscope_gets_balanced_lanes():
    jobs = [*pair("job", 0, 10, phases="be", id=1), *pair("job", 5, 10, phases="be", id=2)]
    flamefold("render", save(SERVER + jobs), "-o", "out.speedscope.json")
    document = json.loads(Path("out.speedscope.json").read_text())
    totals = {}
    for profile in document["profiles"]:
        times, stack = [event["at"] for event in profile["events"]], []
        assert times == sorted(times) and times[-1] == profile["endValue"]
        for event in profile["events"]:
            if event["type"] == "O":
                stack.append(event)
                continue
            opened = stack.pop()
            assert opened["frame"] == event["frame"]
            name = document["shared"]["frames"][event["frame"]]["name"]
            totals[name] = totals.get(name, 0) + (event["at"] - opened["at"]) / MS
    assert totals == {"request": 60, "query": 29, "flush": 60, "job": 20}
    assert len(document["profiles"]) == 4


def test_diff_lists_the_spans():
    save([whole("request", 0, 30), whole("request", 40, 30), whole("a|b", 80, 1)], "after.json")
    diff = ["diff", "server.json", "after.json"]
    spans = {each["name"]: each for each in json.loads(flamefold(*diff, "--json").stdout)["spans"]}
    request = spans["request"]
    assert (request["before"]["count"], request["after"]["count"]) == (3, 2)
    assert (request["avg_ns"]["change"], request["avg_ns"]["change_pct"]) == (10 * MS, 50)
    assert spans["flush"]["avg_ns"] is None
    lines = [" ".join(line.split()) for line in flamefold(*diff, "-o", "d.svg").stdout.splitlines()]
    assert "3 → 2 20.0 ms 30.0 ms +50.0% 0% 0 request" in lines
    assert "1 → 0 60.0 ms gone -60.0 ms flush" in lines
    assert "| `a\\|b` | 0 → 1 |  | 1.00 ms | new |" in flamefold(*diff, "--markdown").stdout


def test_one_hung_call_breaks_a_budget_for_the_longest():
    begun = [{"ph": "B", "name": "a", "ts": start, "tid": start} for start in (0, 99000)]
    finished = {"ph": "X", "name": "a", "ts": 99000, "dur": 1000, "tid": 3}
    Path("hung.json").write_text(json.dumps([*begun, finished]))
    flamefold("render", "hung.json", "-o", "hung.pb.gz")
    for path in ("hung.json", "hung.pb.gz"):
        assert "100 ms" in flamefold("report", path, "--budget=a:max<60ms", status=1).stdout
