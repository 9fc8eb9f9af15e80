"""Replays each fuzzer's seeds, which include all that it has ever found."""

import os
from pathlib import Path

import pytest
from harness import BUILD_DIR, SANITIZED, run

HERE = Path(__file__).parent
pytestmark = pytest.mark.skipif(not SANITIZED, reason="not in the build without sanitizers")


@pytest.mark.parametrize("name", sorted(path.stem for path in HERE.glob("*_fuzzer.c")))
def test_the_seeds_pass(name):
    program = BUILD_DIR / "bin" / name
    if not program.exists() and not os.environ.get("CI"):
        pytest.skip("libFuzzer is not installed")
    seeds = sorted((HERE / "seeds" / name.removesuffix("_fuzzer")).iterdir())
    assert run(program, "-timeout=20", *seeds).stderr.count("\nExecuted ") == len(seeds) > 0
