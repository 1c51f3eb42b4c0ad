"""A cause that is planted in a real program must be on the summary, with no option given."""

import re
import socket
import textwrap
import urllib.request

import pytest

from harness import WORKLOADS
from harness.places import TOOLS, unavailable
from harness.workspace import wait_until


@pytest.fixture(scope="module")
def apps():
    """The bin folder of an installation with real applications."""
    folder = TOOLS / "apps" / "bin"
    return folder if (folder / "gunicorn").exists() else unavailable("tests/setup/conda-apps.txt")


def write(workspace, name, text):
    (workspace / name).write_text(textwrap.dedent(text).lstrip())


def summary_of(workspace):
    result = workspace.run("conv")
    lines = (result.stderr + result.stdout).splitlines()
    assert len(lines) <= 23 and max(map(len, result.stdout.splitlines())) <= 80
    return result.stdout


def section(summary, heading):
    return summary.split(f"\n{heading}")[1].split("\n\n")[0]


def test_a_pandas_script(workspace, apps):
    write(workspace, "job.py", """
        import pandas as pd
        rows = pd.DataFrame({"a": range(150_000), "b": 2.5})
        rows["c"] = rows.apply(lambda row: row["a"] * row["b"], axis=1)
    """)  # fmt: skip
    # With cached bytecode, pandas leads numpy by 60 ms, which one gap in the samples can undo.
    uncached = ("-B", "-X", "pycache_prefix=empty")
    workspace.record(apps / "python", *uncached, "job.py", rate=200)
    summary = summary_of(workspace)
    hottest = section(summary, "Hottest lines")
    assert re.search(
        r'job.py:3  rows\["c"\] = rows.apply.*\n.* in DataFrame.apply \(pandas\)', hottest
    )
    assert "the slowest is pandas" in summary


def test_a_slow_fixture(workspace, apps):
    write(workspace, "test_shop.py", """
        import time
        import pytest

        @pytest.fixture
        def database():
            time.sleep(0.1)

        @pytest.mark.parametrize("n", range(8))
        def test_cart(database, n):
            assert n >= 0
    """)  # fmt: skip
    workspace.record(apps / "python", "-m", "pytest", "test_shop.py", rate=100)
    waits = section(summary_of(workspace), "Longest waits")
    assert re.search(r"test_shop.py:6  time.sleep\(0.1\)\n.* in database; asleep", waits)


@pytest.mark.pythons("system")
def test_a_slow_import(workspace, python):
    write(
        workspace,
        "primes.py",
        "TABLE = [n for n in range(5000) if sum(n % d for d in range(1, n))]\n",
    )
    write(workspace, "tool.py", "import json\nimport primes\n")
    workspace.record(python, "tool.py", rate=200)
    summary = summary_of(workspace)
    assert "; the slowest is primes" in summary
    assert "primes.py:1  TABLE = [" in section(summary, "Hottest lines").splitlines()[1]


def test_a_gunicorn_worker(workspace, apps):
    write(workspace, "shop.py", """
        import hashlib
        import flask

        app = flask.Flask(__name__)

        @app.route("/")
        def login():
            return hashlib.pbkdf2_hmac("sha256", b"secret", b"salt", 200_000).hex()
    """)  # fmt: skip
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = (apps / "gunicorn", "-b", f"fd://{listener.fileno()}", "shop:app")
        rec = workspace.start("rec", "--", *server, pass_fds=[listener.fileno()])
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        for _ in range(20):
            direct.open(f"http://127.0.0.1:{listener.getsockname()[1]}/").close()
    rec.terminate()
    wait_until(lambda: rec.poll() is not None, "the server to end")
    summary = summary_of(workspace)
    assert re.search(r"shop.py:8  return hashlib.pbkdf2.*\n.* in login", summary)
    assert "idle)" in summary


def test_two_stalls_among_short_requests(record, python):
    recording = record(python, WORKLOADS / "hiccups.py", rate=100)
    listed = recording.convert("stalls").decode()
    assert re.search(r"write_journal \(hiccups.py:\d+\), asleep", listed), listed
    assert re.search(r" rebuild_cache \(hiccups.py:\d+\), ", listed), listed


@pytest.mark.pythons("3.12", since="3.8")
def test_collections_and_a_contended_gil_are_mentioned(workspace, python):
    if python.name == "system":
        pytest.skip("a stripped interpreter does not name its collector")
    write(workspace, "heap.py", """
        import gc
        kept = [[n] for n in range(300_000)]
        for _ in range(20):
            gc.collect()
    """)  # fmt: skip
    workspace.record(python, "heap.py", rate=200)
    summary = summary_of(workspace)
    assert "Garbage collection takes" in summary and "GIL" not in summary
    write(workspace, "rivals.py", """
        import threading, time
        def spin():
            while time.thread_time() < 0.2:
                sum(range(999))
        for _ in range(3):
            threading.Thread(target=spin).start()
    """)  # fmt: skip
    workspace.record(python, "rivals.py", rate=200)
    summary = summary_of(workspace)
    assert ("waiting for the GIL" in summary) != python.name.endswith("t")
    assert "Garbage" not in summary
