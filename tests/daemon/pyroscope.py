"""A loopback stand-in for Pyroscope, which decodes with protoc and enforces its default limits."""

import ast
import gzip
import json
import re
import threading
import time
from collections import Counter, defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from harness import ROOT, need, run


def decode(message, schema, data):
    """As nested dicts of lists. protoc refuses text that is not UTF-8."""
    words = (f"--decode={message}", "-I", schema.parent, schema)
    stack = [defaultdict(list)]
    for line in run(need("protoc"), *words, input=data, text=False).stdout.decode().splitlines():
        key, _, value = line.strip().partition(" ")
        if value == "{":
            stack[-1][key].append(defaultdict(list))
            stack.append(stack[-1][key][-1])
        elif key == "}":
            stack.pop()
        else:
            is_text = value.startswith('"')
            stack[-1][key[:-1]].append(
                ast.literal_eval("b" + value) if is_text else json.loads(value)
            )
    return stack[0]


class Pushed:
    """One request. It raises AssertionError where the server would answer 400."""

    def __init__(self, body):
        (series,) = decode("PushRequest", Path(__file__).with_name("push.proto"), body)["series"]
        pairs = [(pair["name"][0].decode(), pair["value"][0].decode()) for pair in series["labels"]]
        self.labels = dict(pairs)
        assert len(self.labels) == len(pairs) <= 30 and "service_name" in self.labels
        assert all(re.fullmatch(r"[a-zA-Z_][\w.]{,1023}", name) for name in self.labels)
        assert all(len(value.encode()) <= 2048 for value in self.labels.values())

        plain = gzip.decompress(series["samples"][0]["raw_profile"][0])
        assert len(plain) <= 2_000_000, "past the limiter's burst"
        profile = decode("flamefold.Profile", ROOT / "docs/profile.proto", plain)
        strings = profile["string_table"]
        assert strings[0] == b"" and max(map(len, strings)) <= 65535
        self.time = profile["time_nanos"][0]
        assert -600 < time.time() - self.time / 1e9 < 3600, "too old, or too new"
        types = (*profile["sample_type"], *profile["period_type"])
        words = [strings[kind[key][0]].decode() for kind in types for key in ("type", "unit")]
        self.type = ":".join([self.labels["__name__"], *words])

        names = {each["id"][0]: strings[each["name"][0]].decode() for each in profile["function"]}
        frames = {
            location["id"][0]: [names[line["function_id"][0]] for line in location["line"]]
            for location in profile["location"]
        }
        assert len(profile["sample"]) <= 16000
        self.stacks = Counter()
        for sample in profile["sample"]:
            assert len(sample["location_id"]) <= 1000 and not sample["label"]
            stack = [name for location in sample["location_id"] for name in frames[location]]
            self.stacks[tuple(reversed(stack))] += sample["value"][0]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server, body = self.server, self.rfile.read(int(self.headers["Content-Length"]))
        try:
            assert self.path == "/push.v1.PusherService/Push"
            assert self.headers["Content-Type"] == "application/proto"
            assert self.headers["Connect-Protocol-Version"] == "1"
            pushed = Pushed(body)
            pushed.headers = self.headers
            pushed.status = status = server.answers.pop(0) if server.answers else 200
            server.requests.append(pushed)
        except (AssertionError, KeyError, IndexError) as fault:
            server.faults.append(repr(fault))
            status = 400
        answer = b"" if status == 200 else b'{"code": "x", "message": "not\\nnow\\u001b"}'
        self.send_response(status)
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)

    def log_message(self, *arguments):
        pass


class Pyroscope(ThreadingHTTPServer):
    """Down, though it holds its port, until it is started. `answers` come before the 200s."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler, bind_and_activate=False)
        self.server_bind()
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.answers, self.requests, self.faults, self.is_up = [], [], [], False

    def start(self, *answers, tls=None):
        self.answers, self.is_up = list(answers), True
        self.server_activate()
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def taken(self):
        assert not self.faults
        return [request for request in self.requests if request.status == 200]

    def __exit__(self, *exception):
        if self.is_up:
            self.shutdown()
        self.server_close()
