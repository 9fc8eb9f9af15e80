import os
from pathlib import Path

import pytest
from harness import BUILD_DIR, run

DEBIANS_CRATES = """
[source.crates-io]
replace-with = "debian"
[source.debian]
directory = "/usr/share/cargo/registry"
"""


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    """Where flamefold is installed."""
    directory = tmp_path_factory.mktemp("prefix")
    run("cmake", "--install", BUILD_DIR, "--prefix", directory)
    return directory


@pytest.fixture
def installed(prefix, monkeypatch):
    """Only what a user of that install would set."""
    for name in list(os.environ):
        if name.startswith(("FLAMEFOLD", "CARGO")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("PYTHONPATH", str(prefix / "lib/python3/dist-packages"))
    monkeypatch.setenv("PKG_CONFIG_PATH", str(next(prefix.glob("lib*/**/pkgconfig"))))
    monkeypatch.setenv("CARGO_TARGET_DIR", str(BUILD_DIR.parent / "targets" / "spans-crates"))
    Path(".cargo").mkdir()
    Path(".cargo/config.toml").write_text(DEBIANS_CRATES)
    return prefix
