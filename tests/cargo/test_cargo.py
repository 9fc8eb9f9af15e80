"""flamefold cargo, and cargo flamegraph, with the real cargo."""

import os
import shutil
from pathlib import Path

import pytest
from harness import Run, Stacks, flamefold, need, plain_build_only, run

SHOW = ("--", "--nocapture")


def reported(result):
    return dict(line.split("=", 1) for line in result.stdout.splitlines() if "=" in line)


def cargo(*arguments, **options):
    return flamefold("cargo", *arguments, **options)


def sections(program):
    return run(need("readelf"), "--section-headers", "--wide", program).stdout


@pytest.mark.parametrize(
    "ours, theirs",
    [
        (["--bin", "engine"], ["run", "--release", "--bin", "engine"]),
        (["--bench"], ["bench", "--bench", "speed"]),
    ],
)
@plain_build_only
def test_the_program_starts_as_cargo_would_start_it(workspace, monkeypatch, ours, theirs):
    monkeypatch.chdir("engine/src")
    # As flamefold has them, so that cargo builds nothing anew.
    monkeypatch.setenv("CARGO_PROFILE_RELEASE_DEBUG", "true")
    monkeypatch.setenv("CARGO_PROFILE_RELEASE_STRIP", "none")
    profiled = reported(cargo(*ours, "-o", os.devnull, "--format=folded", "--", "a b"))
    plain = reported(run("cargo", *theirs, "--", "a b"))
    assert profiled.pop("$FLAMEFOLD_RECORDER")
    assert profiled.pop("$FLAMEFOLD_RUN_ID").startswith('"run_')
    assert profiled == plain
    assert profiled["$FROM_CONFIG"] == '"configured"'
    assert profiled["$CARGO_PKG_VERSION"] == '"1.2.3"'


@plain_build_only
@pytest.mark.parametrize(
    "options, target, key, name",
    [
        (["--example", "tour"], "tour", "example", "tour"),
        (["--test", "whole", *SHOW], "whole", "test", "whole"),
        (
            ["--unit-test", "--unit-test-kind", "lib", *SHOW],
            "library's tests",
            "unit_test",
            "engine",
        ),
        (
            ["--unit-test", "engine", "--unit-test-kind=bin", *SHOW],
            "binary's tests",
            "unit_test",
            "engine",
        ),
        (["-p", "engine"], "engine", "bin", "engine"),
        (["--manifest-path", "engine/Cargo.toml"], "engine", "bin", "engine"),
        (["-b", "pack", "-r"], "pack", "bin", "pack"),
    ],
)
def test_each_kind_of_target(workspace, options, target, key, name):
    assert reported(cargo(*options))["target"] == target
    recorded = Run()
    assert (recorded.meta[key], recorded.meta["release"]) == (name, True)
    assert (recorded.directory / f"flamegraph-{name}.svg").exists()
    assert ".debug_info" in sections(recorded.meta["binary"])


@plain_build_only
@pytest.mark.parametrize(
    "options, directory, release",
    [(["--dev"], "debug", False), (["--profile", "release-lto"], "release-lto", True)],
)
def test_other_profiles_get_debug_information_too(workspace, options, directory, release):
    cargo("--bin", "pack", *options)
    meta = Run().meta
    assert (meta["binary"], meta["release"]) == (f"{workspace}/target/{directory}/pack", release)
    assert ".debug_info" in sections(meta["binary"])


@plain_build_only
def test_features_and_a_target_triple(workspace, monkeypatch):
    triple = run("cargo", "-vV").stdout.split("host: ")[1].split()[0]
    monkeypatch.setenv(f"CARGO_TARGET_{triple.upper().replace('-', '_')}_RUNNER", "false")
    seen = reported(
        cargo("-p", "engine", "-f", "extra", "--no-default-features", "--target", triple)
    )
    assert (seen["usual"], seen["extra"]) == ("false", "true")
    assert f"/target/{triple}/release/" in Run().meta["binary"]


@pytest.mark.parametrize(
    "options, expected",
    [
        ([], ["3 bin targets", "-p engine --bin engine", "-p tools --bin unpack"]),
        (["-p", "tools"], ["2 bin targets", "  --bin pack\n"]),
        (["--bin", "unpakc"], ["no bin target named 'unpakc'", "did you mean 'unpack'?"]),
        (["--unit-test", "engine"], ["--unit-test-kind lib", "--unit-test-kind bin"]),
        (["-p", "tools", "--bench"], ["no bench target", "--bin pack"]),
        (["-p", "4312"], ["no package '4312'", "flamefold record -p", "engine, tools"]),
        (["--manifest-path", "none/Cargo.toml"], ["cargo cannot read the project"]),
        (["--bin", "pack", "--bench", "speed"], ["one target at a time"]),
        (["--dev", "--release"], ["give one of them"]),
        (["--bin", "pack", "--profile", "fats"], ["has a profile named 'fats'"]),
        (["run"], ["unexpected argument 'run'", "after --"]),
        (["-c", "record -g"], ["--cmd", "--freq", "--event"]),
        (["--post-process", "sort"], ["flamefold render -"]),
        (["--skip-after", "main"], ["--root FUNCTION"]),
        (["--min-width", "0.1"], ["--minwidth"]),
        (["--completions", "bash"], ["are installed with flamefold"]),
        (["--bin", "pack", "--run-id", "a", "-o", "x.parquet"], ["x.parquet"]),
        (["--bin", "pack", "-o", "missing/x.what"], ["x.what"]),
        (["--bin", "pack", "--run-id", "a/b"], ["cannot be a run id"]),
    ],
)
def test_refusals_come_before_the_build(workspace, options, expected):
    said = cargo(*options, status=125).stderr
    assert [text for text in expected if text not in said] == [], said
    assert "Finished" not in said
    assert not Path("runs").exists()


@plain_build_only
def test_default_run_decides(own_pipeline):
    manifest = Path("Cargo.toml")
    manifest.write_text(manifest.read_text().replace("edition", 'default-run = "plain"\nedition'))
    assert cargo("--dev", "--", "--bench").stdout == '["--bench"]\n'


@plain_build_only
def test_a_failed_build_shows_its_errors_and_leaves_no_run(own_pipeline):
    """The test itself is built, beside the binary that fails."""
    for folder in ("src", "tests"):
        shutil.rmtree(folder, ignore_errors=True)
        Path(folder).mkdir()
    Path("src/main.rs").write_text('fn main() { let _: u8 = "text"; }\n')
    Path("tests/it.rs").touch()
    said = cargo("--test", "it", "--dev", "-j", "2", status=125).stderr
    assert "mismatched types" in said
    assert "the build failed" in said
    Path("Cargo.lock").write_text("damaged")
    assert "profile named" not in cargo("--dev", status=125).stderr
    assert not Path("runs").exists()


def test_without_cargo(tmp_path):
    said = cargo(status=125, env={"PATH": str(tmp_path), "HOME": str(tmp_path)}).stderr
    assert "cannot run cargo: command not found" in said


@pytest.mark.parametrize(
    "options, got",
    [
        ([], "--bench --profile-time 30"),
        (["-d", "20500ms", "--", "filter"], "filter --bench --profile-time 21"),
        (["--", "--profile-time=5", "--bench"], "--profile-time=5 --bench"),
        (["--", "--list", "--", "x"], "--list --bench -- x"),
    ],
)
def test_criterion_gets_its_arguments_unless_given(pipeline, options, got):
    assert cargo("--bench", "flamegraph_benchmark", *options).stdout.endswith(f"got: {got}\n")


def test_a_bench_that_skips_itself_is_called_out(pipeline):
    Path("input.xml").unlink()
    said = cargo("--bench", "-q").stderr
    assert "The benchmark ended at once" in said
    assert f"reports go to {pipeline}/target/criterion\n" in said
    assert any("ended at once" in note for note in Run().meta["notes"])


@plain_build_only
def test_a_bench_that_works_is_not(pipeline, monkeypatch):
    monkeypatch.setenv("BENCH_LINGERS", "1")
    monkeypatch.setenv("CRITERION_HOME", "mine")
    said = cargo("--bench", "-d", "300ms").stderr
    assert "at once" not in said
    assert "/criterion" not in said


def test_no_inline_changes_the_picture_but_not_the_record(pipeline):
    cargo("--bench", "--no-inline")
    assert Run().stacks.count("uniprot_etl::quick_xml::read_event") > 0
    assert "read_proteins" not in Run().stacks.text
    assert "read_proteins" in flamefold("render", "latest", "--format", "folded").stdout


@plain_build_only
def test_the_programs_status_is_passed_on_unless_ignored(pipeline):
    failing = ("--bin", "uniprot_etl", "--", "--run-id", "{run_id}", "--fail")
    cargo(*failing, status=3)
    cargo("--ignore-status", *failing, status=0)


@plain_build_only
def test_as_cargo_flamegraph(pipeline):
    graph = Path("flamegraph.svg")
    run("cargo", "flamegraph", "--bench", "flamegraph_benchmark", "-i", "--title", "My <title>")
    assert "read_proteins" in graph.read_text()
    assert "My &lt;title" in graph.read_text()
    graph.unlink()
    options = ("-F", "499", "--deterministic", "--reverse", "--palette", "rust", "--flamechart")
    run("cargo", "flamegraph", "--bench", "flamegraph_benchmark", *options, "-o", "picture")
    assert "<svg" in Path("picture").read_text()
    run("cargo", "flamegraph", "--bench", "-o", "stacks.folded")
    assert Stacks.read("stacks.folded").count("uniprot_etl::read_proteins") > 0
    assert "x.png" in run("cargo", "flamegraph", "--bench", "-o", "x.png", status=125).stderr
    assert not graph.exists()
    assert not Path("runs").exists()
    assert run("cargo", "flamegraph", "-V").stdout == flamefold("--version").stdout
    assert run("cargo", "flamegraph", "-h").stdout.startswith("Usage: cargo flamegraph [")
