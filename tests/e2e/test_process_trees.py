"""Children, daemons and exec: one recording follows them all."""

import os
import re

import pytest

from harness import WORKLOADS, is_running, wait_until

FAMILY = WORKLOADS / "family.py"


def printed_pid(recording):
    return int(re.search(r"pid (\d+)", recording.stdout)[1])


@pytest.mark.parametrize("how", ["fork", "spawn", "forkserver", "exec", "shell"])
def test_a_child_has_its_own_python_stacks(record, python, how):
    recording = record(python, FAMILY, how, 0.6)
    pid = printed_pid(recording)
    work = recording.folded("--processes").having("child_work")
    assert work.total >= 400
    assert all(stack.frames[0].text.startswith(f'process {pid}:"') for stack in work)
    assert recording.folded("--pid", pid).having("child_work").total >= 400


@pytest.mark.pythons("system", only=True)
def test_exec_starts_a_new_program_with_the_same_pid(record, python):
    recording = record(python, FAMILY, "exec", 0.6)
    rows = recording.query(
        "SELECT command FROM processes WHERE pid = ? ORDER BY id", printed_pid(recording)
    )
    assert [command.split()[-2] for (command,) in rows] == ["exec", "work"]


@pytest.mark.pythons("system", only=True)
def test_children_without_python_have_native_stacks(record, python):
    recording = record(python, FAMILY, "shell", 0.6)
    ((pid,),) = recording.query("SELECT pid FROM processes WHERE command = 'sleep 0.3'")
    profile = recording.folded("--pid", pid, "--mode", "wall")
    assert profile.where(lambda stack: "nanosleep" in stack.names[-1]).total >= 150, profile


@pytest.mark.pythons("system", only=True)
def test_no_subprocesses_leaves_children_out(record, python):
    recording = record(python, FAMILY, "fork", 0.6, flags=("--no-subprocesses",))
    pids = {pid for (pid,) in recording.query("SELECT pid FROM processes")}
    assert len(pids) == 1
    assert printed_pid(recording) not in pids


@pytest.mark.pythons("system", only=True)
def test_wait_all_follows_a_daemon(record, python, user):
    recording = record(python, FAMILY, "daemon", 0.8, flags=("--wait-all",))
    assert recording.folded("--pid", printed_pid(recording)).having("child_work").total >= 600
    assert "still running" not in recording.summary


def test_rec_ends_with_the_command_and_names_what_still_runs(workspace, capture):
    reader, writer = os.pipe()
    try:
        script = f"cat <&{reader} >/dev/null 2>&1 & echo pid $!"
        recording = workspace.record("bash", "-c", script, pass_fds=[reader])
        pid = printed_pid(recording)
        assert re.search(rf"still running.*\b{pid}\b.*--wait-all", recording.summary)
        assert is_running(pid)
    finally:
        os.close(reader)
        os.close(writer)
    wait_until(lambda: not is_running(pid), "the straggler to end")
