"""Real servers under load on 127.0.0.1, with a planted wait that the summary must lead with."""

import re
import socket
import socketserver
import threading
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import TOOLS, WORKLOADS, Recording, unavailable

CLIENTS = 8
REQUESTS = 64
OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))

pytestmark = pytest.mark.slow


@pytest.fixture
def apps():
    folder = TOOLS / "apps" / "bin"
    return folder if (folder / "uvicorn").exists() else unavailable("tests/setup/conda-apps.txt")


@pytest.fixture
def listener():
    """The server inherits it, so that requests can reach no other."""
    with socket.create_server(("127.0.0.1", 0)) as listening:
        yield listening


@pytest.fixture
def database_port():
    class SlowQuery(socketserver.BaseRequestHandler):
        def handle(self):
            time.sleep(0.4)
            self.request.sendall(b"rows")

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), SlowQuery) as server:
        threading.Thread(target=server.serve_forever).start()
        yield server.server_address[1]
        server.shutdown()


def summary_under_load(workspace, listener, *command, **environment):
    """Attaches to a server that is warm, as its operator would."""

    def get(_=None):
        with OPENER.open(f"http://127.0.0.1:{listener.getsockname()[1]}/", timeout=100) as answer:
            assert b"total" in answer.read()

    environment["PYTHONPATH"] = str(WORKLOADS / "tasks")
    server = workspace.start(*command, env=environment, pass_fds=[listener.fileno()])
    get()
    recorder = workspace.start("rec", "-p", server.pid, "-o", "run.raw")
    with ThreadPoolExecutor(CLIENTS) as clients:
        list(clients.map(get, range(REQUESTS)))
    recorder.terminate()
    recorder.communicate()
    summary = Recording(workspace, workspace / "run.raw").convert("summary").decode()
    print(summary)
    assert len(summary.splitlines()) <= 22
    return summary


def assert_leads_with_planted_wait(summary, function):
    pattern = r"Slowest awaits.*\n +([\d.]+)s  \w+.py:\d+  .*# planted\n.* in (\w+);"
    found = re.search(pattern, summary)
    assert found, summary
    assert found[2] == function
    assert 0.75 < float(found[1]) / (0.4 * REQUESTS) < 1.25


@pytest.mark.parametrize("loop", ["asyncio", "uvloop"])
def test_fastapi_on_uvicorn(workspace, apps, listener, loop):
    uvicorn = (apps / "uvicorn", "--fd", listener.fileno(), "--loop", loop, "--log-level", "error")
    summary = summary_under_load(workspace, listener, *uvicorn, "fastapi_app:app")
    assert_leads_with_planted_wait(summary, "fetch_rates")
    assert "jobs.get" not in summary


def test_flask_on_gunicorn_with_gevent(workspace, apps, listener, database_port):
    gunicorn = (apps / "gunicorn", "-k", "gevent", "-b", f"fd://{listener.fileno()}")
    summary = summary_under_load(
        workspace,
        listener,
        *(*gunicorn, "--no-control-socket", "flask_app:app"),
        DATABASE_PORT=str(database_port),
    )
    assert_leads_with_planted_wait(summary, "query_orders")
