"""rec --report."""

import os
import shutil
import signal

import pytest

from harness import Workspace, until_exists, wait_until
from harness.places import IS_ROOT, NOBODY, SUDO

APP = """import sys, time
def planted():
    while time.process_time() < 0.6: sorted(map(str, range(999)))
planted()
print("its output")
sys.exit(3)
"""

# Stands beside a copy of rec, and says how it was run.
FAKE_CONV = """#!/bin/sh
echo "conv: $(id -ru):$(id -u):$(id -g) $(grep CapPrm /proc/$$/status | cut -f2) $HOME $*"
exit ${STATUS:-0}
"""


def is_report(path):
    return path.read_text().lower().startswith("<!doctype html>")


@pytest.fixture
def lone_rec(workspace):
    (workspace / "bin").mkdir()
    return shutil.copy(workspace.bin / "rec", workspace / "bin")


@pytest.fixture
def fake_conv(workspace, lone_rec):
    (workspace / "bin/conv").write_text(FAKE_CONV)
    (workspace / "bin/conv").chmod(0o755)

    def calls(*arguments, **options):
        messages = workspace.run(lone_rec, "--report", *arguments, **options).stderr
        return [line[6:] for line in messages.splitlines() if line.startswith("conv: ")]

    return calls


def test_one_command_gives_the_summary_and_the_page(workspace, python):
    (workspace / "app.py").write_text(APP)
    rec = workspace.run("rec", "--report", "-o", "-my run.raw", python, "app.py", status=3)
    assert rec.stdout == "its output\n"
    assert "app.py:3" in rec.stderr and "type next" not in rec.stderr
    assert rec.stderr.endswith("rec: wrote -my run.html; open it in a browser\n")
    assert is_report(workspace / "-my run.html")


def test_ctrl_c_ends_the_recording_and_not_the_report(workspace):
    program = workspace.start("sleep", 100)
    rec = workspace.start("rec", "--report", "-p", program.pid)
    raw = workspace / "run.raw"
    wait_until(lambda: raw.exists() and b"SMPL" in raw.read_bytes(), "samples")
    os.killpg(rec.pid, signal.SIGINT)
    assert rec.wait() == 0 and is_report(workspace / "run.html")


def test_a_series_is_reported_without_earlier_runs(workspace, fake_conv):
    workspace.run("rec", "--rotate", "1m", "true")
    *_, html = fake_conv("--rotate", "100ms", *until_exists("run.000002.raw"))
    made = sorted(path.name for path in workspace.path.glob("run.*.raw"))[1:]
    assert html.endswith(f"--output run.html -- {' '.join(made)}") and len(made) > 1


@pytest.mark.parametrize("flags", [("-o", "-"), ("-o", "/dev/null")])
def test_it_needs_a_file(workspace, flags):
    rec = workspace.run("rec", "--report", *flags, "touch", "ran", status=125)
    assert "--report needs a file" in rec.stderr and not (workspace / "ran").exists()


def test_without_conv_the_recording_and_the_status_remain(workspace, lone_rec):
    rec = workspace.run(lone_rec, "--report", "sh", "-c", "sleep 0.3; exit 3", status=3)
    assert "no report was made: there is no" in rec.stderr and "conv --to html" in rec.stderr
    workspace.run("conv")


def test_a_failure_of_conv_is_a_warning(workspace, lone_rec, fake_conv):
    rec = workspace.run(lone_rec, "--report", "sleep", 0.3, env={"STATUS": "1"})
    assert rec.stderr.endswith("warning: no report was made: conv ended with status 1\n")


@pytest.mark.skipif(not IS_ROOT, reason="takes root")
def test_under_sudo_conv_runs_as_the_user(workspace, fake_conv):
    os.chown(workspace.path, NOBODY, NOBODY)
    calls = fake_conv("sleep", 0.3, env=SUDO)
    identity = [f"{NOBODY}:{NOBODY}:{NOBODY}", "0" * 16, os.path.expanduser("~nobody")]
    assert [call.split()[:3] for call in calls] == [identity] * 2


@pytest.mark.skipif(not IS_ROOT, reason="takes root")
@pytest.mark.parametrize(("owner", "mode"), [(NOBODY, 0o700), (0, 0o755), (0, 0o700)])
def test_under_sudo_the_report_is_the_users(stage, owner, mode):
    workspace = Workspace(stage)
    os.chown(workspace.path, owner, owner)
    workspace.path.chmod(mode)
    rec = Workspace(stage, "nobody").bin / "rec"
    assert "no report" not in workspace.run(rec, "--report", "sleep", 0.3, env=SUDO).stderr
    assert is_report(workspace / "run.html")
    assert {path.stat().st_uid for path in workspace.path.iterdir()} == {NOBODY}


@pytest.mark.skipif(not IS_ROOT, reason="takes root")
def test_sudo_conv_makes_a_report_as_the_user_even_from_roots_recording(stage):
    workspace = Workspace(stage)
    workspace.run("rec", "sleep", 0.3)
    tools = workspace / "bin"
    shutil.copytree(workspace.bin, tools)
    (tools / "symb").rename(tools / "real-symb")
    (tools / "symb").write_text('#!/bin/sh\nid -u >&2\nexec "${0%/*}/real-symb" "$@"')
    (tools / "symb").chmod(0o755)
    conv = workspace.run(tools / "conv", "-q", "-o", "out.html", env=SUDO)
    assert conv.stderr.split() == [str(NOBODY)]
    assert is_report(workspace / "out.html") and (workspace / "out.html").stat().st_uid == NOBODY
