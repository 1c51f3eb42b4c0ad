"""A stand-in for Pyroscope's /ingest on loopback, which keeps the server's documented rules."""

import base64
import http.server
import json
import re
import threading
import time
import urllib.parse

from pprof_reader import Pprof

HANG_UP = "hang up"


class Refusal(Exception):
    pass


def _require(condition, status, message):
    if not condition:
        raise Refusal(status, message)


def _check(profile):
    _require(profile.size <= 2_000_000, 429, "the profile exceeds the burst size")
    _require(len(profile.samples) <= 16_000, 422, "too many samples")
    _require(profile.period_type, 422, "no period type")
    age_s = time.time() - profile.time_ns / 1e9
    _require(-600 < age_s < 3600, 422, "profile with labels is outside of ingestion window")
    for sample in profile.samples:
        _require(len(sample.names) <= 1000, 422, "the leaf of a stack would be cut")
        _require(len(sample.labels) <= 24, 422, "too many labels")
        for key, value in sample.labels.items():
            _require(re.fullmatch(r"(?!__)[A-Za-z_]\w{0,1023}", key, re.A), 422, "bad label name")
            _require(len(value.encode()) <= 2048, 422, "label value too long")


class _Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def _ingest(self, body):
        server, url = self.server, urllib.parse.urlsplit(self.path)
        query = dict(urllib.parse.parse_qsl(url.query))
        trouble = server.troubles.pop(0) if server.troubles else server.outage
        _require(trouble is None, trouble, "trouble")
        _require(url.path == server.path, 404, "not found")
        login = server.login and f"Basic {base64.b64encode(server.login.encode()).decode()}"
        _require(self.headers["Authorization"] == login, 401, "wrong credentials")
        _require(self.headers["X-Scope-OrgID"] == server.tenant, 401, "no org id")
        _require(re.fullmatch(r"[\w./-]+", query.get("name", ""), re.A), 400, "bad name")
        _require(query.get("format") == "pprof", 422, "cannot parse folded text")
        _require("Content-Encoding" not in self.headers, 422, "cannot parse")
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
        answer = json.dumps({"code": "unknown", "message": message}).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)

    def log_message(self, *_):
        pass


class Pyroscope(http.server.ThreadingHTTPServer):
    """`troubles` are the statuses of the next answers, None for a normal one; then `outage` is."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.path = "/ingest"
        self.login = self.tenant = self.outage = None
        self.troubles, self.answers, self.profiles = [], [], []
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def total(self, kind):
        return sum(profile.total(kind) for profile in self.profiles)
