"""A stand-in for Pyroscope's /ingest on loopback.

Statuses and messages follow the server's source of August 2026: pkg/ingester/pyroscope,
pkg/distributor and pkg/validation. Where the server would cut or rename, this refuses, so that a
test notices.
"""

import base64
import collections
import http.server
import json
import re
import threading
import time
import urllib.parse

from pprof_reader import Pprof

HANG_UP = "hang up"
_PUSHING = "pushing IngestInput-pprof failed push series with index 0 and id  failed: "
# The server's own failures have the status of a bad profile.
OUTAGES = [
    (422, _PUSHING + "unavailable: rpc error: code = Unavailable desc = service is unavailable"),
    (422, _PUSHING + "deadline_exceeded: context deadline exceeded"),
    (422, _PUSHING + "unknown: at least 1 live replicas required, could only find 0"),
]
BAD_PROFILES = [
    (422, "parsing IngestInput-pprof failed invalid_argument: unexpected EOF"),
    (422, _PUSHING + "invalid_argument: function id is 0"),
]
_CODES = {400: "invalid_argument", 401: "unauthenticated", 429: "resource_exhausted"}


class Refusal(Exception):
    pass


def _require(condition, status, message):
    if not condition:
        raise Refusal(status, message)


def _validate(condition, message):
    _require(condition, 422, f"{_PUSHING}invalid_argument: {message}")


def _check(profile):
    _require(profile.size <= 2_000_000, 429, _PUSHING + "resource_exhausted: push rate limit")
    age_s = time.time() - profile.time_ns / 1e9
    _validate(-600 < age_s < 3600, "profile with labels '{}' is outside of ingestion window")
    _validate(len(profile.samples) <= 16_000, "the profile exceeds the samples count limit")
    _validate(profile.period_type, "no period type")
    for sample in profile.samples:
        _validate(len(sample.names) <= 1000, "the leaf of a stack would be cut")
        _validate(len(sample.labels) <= 24, "too many label names")
        for key, value in sample.labels.items():
            _validate(re.fullmatch(r"(?!__)[A-Za-z_]\w{0,1023}", key, re.A), "invalid label name")
            _validate(len(value.encode()) <= 2048, "label value too long")


class _Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def _ingest(self, body):
        server, url = self.server, urllib.parse.urlsplit(self.path)
        query = dict(urllib.parse.parse_qsl(url.query))
        trouble = server.troubles.pop(0) if server.troubles else server.outage
        if trouble is not None:
            raise Refusal(*trouble) if isinstance(trouble, tuple) else Refusal(trouble, "trouble")
        _require(url.path == server.path, 404, "not found")
        login = server.login and f"Basic {base64.b64encode(server.login.encode()).decode()}"
        _require(self.headers["Authorization"] == login, 401, "wrong credentials")
        _require(self.headers["X-Scope-OrgID"] == server.tenant, 401, "no org id")
        _require(re.fullmatch(r"[\w./-]+", query.get("name", ""), re.A), 400, "bad name")
        _require(query.get("format") == "pprof", 422, "parsing IngestInput: not folded text")
        _require("Content-Encoding" not in self.headers, 422, "parsing IngestInput failed")
        profile = Pprof(body)
        _check(profile)
        profile.service = query["name"]
        server.profiles.append(profile)

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        status, message = 200, ""
        try:
            self._ingest(body)
        except Refusal as refusal:
            status, message = refusal.args
        self.server.answers.append(status)
        if status == HANG_UP:
            self.close_connection = True
            return
        problem = {"code": _CODES.get(status, "unknown"), "message": message}
        answer = json.dumps(problem).encode() if status != 200 else b""
        self.send_response(status)
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)

    def log_message(self, *_):
        pass


class Pyroscope(http.server.ThreadingHTTPServer):
    """`troubles` are the next answers, and `outage` those after them.

    Each is a status, a status and a message, or None for the normal answer.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.path = "/ingest"
        self.login = self.tenant = self.outage = None
        self.troubles, self.answers, self.profiles = [], [], []
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def total(self, kind):
        return sum(profile.total(kind) for profile in self.profiles)

    def by_leaf(self, kind):
        """As the server's graphs have it: a function is its name, whatever its file."""
        totals = collections.Counter()
        for profile in self.profiles:
            for sample in profile.samples:
                totals[sample.names[-1]] += sample.values[kind]
        return totals
