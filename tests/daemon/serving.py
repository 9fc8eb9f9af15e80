"""A running daemon, as its operator sees it."""

import http.client
import json
import re
import signal
import subprocess
from pathlib import Path
from urllib.parse import urlsplit

from harness import FLAMEFOLD, Run, Stacks, flamefold, wait_until


class Daemon:
    """Starts `flamefold daemon`, and returns once the processes that were there are sampled."""

    def __init__(self, log, *arguments, runs_dir="runs", program=FLAMEFOLD, **options):
        self.log_path = Path(log)
        self.runs_dir = Path(runs_dir).absolute()
        words = [str(word) for word in (program, "daemon", "--runs-dir", runs_dir, *arguments)]
        with self.log_path.open("w") as stream:
            self.process = subprocess.Popen(
                words, stdin=subprocess.DEVNULL, stdout=stream, stderr=stream, **options
            )
        self.pid = self.process.pid
        try:
            self.wait_for_log("ready, with")
        except BaseException:
            self.kill()
            raise
        listening = re.search(r"listening on (\S+)", self.log)
        self.url = listening and listening[1]
        self.port = listening and urlsplit(self.url).port

    @property
    def log(self):
        return self.log_path.read_text()

    def wait_for_log(self, text, times=1):
        wait_until(lambda: self.log.count(text) >= times or self.process.poll() is not None)
        assert self.log.count(text) >= times, self.log

    def ctl(self, *arguments, **options):
        return flamefold("ctl", *arguments, "--runs-dir", self.runs_dir, **options)

    def ask(self, *arguments, **options):
        return json.loads(self.ctl(*arguments, "--json", **options).stdout)

    def targets(self):
        return {target["label"]: target for target in self.ask("status")["targets"]}

    def windows(self, label="*"):
        """The finished ones, oldest first."""
        found = self.runs_dir.glob("window_*/profiles/profile_meta.yaml")
        runs = [Run(path.parent.parent.name, self.runs_dir) for path in found]
        runs = [run for run in runs if label in ("*", run.meta["target"])]
        return sorted(runs, key=lambda run: run.meta["start_unix_ns"])

    def merged(self, label, *options):
        words = ["render", self.runs_dir, "--target", label, "--format", "folded", *options]
        return Stacks(flamefold(*words).stdout)

    def get(self, path, status=200, method="GET", headers=None):
        """The response, with its bytes as `body`."""
        return fetch(self.port, path, status, method, headers)

    def stop(self):
        if self.process.poll() is None:
            self.process.send_signal(signal.SIGTERM)
        assert self.process.wait(60) == 0, self.log

    def kill(self):
        self.process.kill()
        self.process.wait()


def fetch(port, path, status=200, method="GET", headers=None):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
    try:
        connection.request(method, path, headers=headers or {})
        response = connection.getresponse()
        response.body = response.read()
    finally:
        connection.close()
    assert status is None or response.status == status, response.body[:500]
    return response


def read_metrics(body):
    """Each series, as it is written with its labels, and its value."""
    rows = [line.rpartition(" ") for line in body.decode().splitlines() if line[0] != "#"]
    metrics = {series: float(value) for series, _, value in rows}
    assert len(metrics) == len(rows)
    return metrics
