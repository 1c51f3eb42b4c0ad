"""rec -p: a running process is recorded and left running, or refused with the reason."""

import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from harness import WORKLOADS, Recording, Workspace, require_tool, wait_until
from harness.places import IS_ROOT, require_unshare

only_system = pytest.mark.pythons("system", only=True)


def start_sleepers(workspace, *python):
    program = workspace.start(*python, WORKLOADS / "sleepers.py", 300, 3)
    assert program.stdout.readline() == "ready\n"
    return program


def attach(workspace, pid, *flags):
    capture = ("--capture", workspace.capture) if workspace.capture else ()
    result = workspace.run("rec", "-p", pid, "-r", 1000, *capture, *flags)
    return Recording(workspace, workspace / "run.raw", result)


def status_of(pid):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return {key: value.strip() for key, _, value in (line.partition(":") for line in lines)}


def assert_runs_free(program):
    assert program.poll() is None
    wait_until(lambda: status_of(program.pid)["TracerPid"] == "0", "the tracer to leave")
    assert status_of(program.pid)["State"][0] in "RS"


def thread_names(profile):
    return {stack.frames[0].text.rpartition(": ")[2] for stack in profile}


def test_a_duration_ends_it_and_the_past_is_not_counted(workspace, python, user, capture):
    program = start_sleepers(workspace, python)
    recording = attach(workspace, program.pid, "-d", "400ms")
    assert_runs_free(program)
    assert recording.folded().share("toil") > 0.9
    ((duration, cpu),) = recording.query(
        "SELECT duration_ns, (SELECT sum(cpu_ns) FROM samples) FROM recording"
    )
    assert duration >= 400e6
    assert cpu <= duration + 20e6
    asleep = recording.folded("--mode", "wall", "--threads").having("hibernate")
    assert thread_names(asleep) == {"sleeper-0", "sleeper-1", "sleeper-2"}


@only_system
def test_once_counts_no_time_of_threads_that_keep_waking(workspace, python):
    code = """if 1:
        import threading, time
        def fidget():
            while True: sum(range(3000)), time.sleep(0.0003)
        for _ in range(3): threading.Thread(target=fidget).start()
        print("ready", flush=True)
        while True: pass"""
    program = workspace.start(python, "-c", code)
    assert program.stdout.readline() == "ready\n"
    for number in range(12):
        name = workspace / f"{number}.raw"
        result = workspace.run("rec", "-p", program.pid, "--once", "-o", name)
        counts = Recording(workspace, name, result).query(
            "SELECT count(*) FROM samples GROUP BY thread_id"
        )
        assert counts == [(1,)] * 4


@only_system
def test_once_takes_one_snapshot_of_each_thread(workspace, python, user):
    program = start_sleepers(workspace, python)
    recording = attach(workspace, program.pid, "--once")
    assert_runs_free(program)
    assert recording.query("SELECT count(*) FROM samples GROUP BY thread_id") == [(1,)] * 4
    profile = recording.folded("--mode", "wall", "--threads")
    assert thread_names(profile) == {"MainThread", "sleeper-0", "sleeper-1", "sleeper-2"}


@only_system
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_it_cleanly(workspace, python, capture, ending):
    program = start_sleepers(workspace, python)
    rec = workspace.start("rec", "-p", program.pid, "--capture", capture, "--supervised", stdin=-1)
    assert rec.stdout.readline() == "recording\n"
    rec.send_signal(ending)
    assert rec.wait(60) == 0
    assert_runs_free(program)
    assert Recording(workspace, workspace / "run.raw").query("SELECT finished FROM recording") == [
        (1,)
    ]


@only_system
def test_it_ends_with_the_process_and_follows_children_that_were_there(workspace, python, capture):
    shell = workspace.start("sh", "-c", '"$0" "$1" work 1; true', python, WORKLOADS / "family.py")
    pid = shell.stdout.readline().split()[1]
    assert attach(workspace, shell.pid).folded("--pid", pid).share("child_work") > 0.8


@pytest.mark.pythons("system", "3.9", only=True)
def test_a_process_in_other_namespaces_is_read_as_it_sees_itself(
    workspace, python, capture, libnative
):
    """Its library is at a path that, out here, holds another file."""
    (workspace / "mount").mkdir()
    shutil.copy(require_tool("true"), workspace / "mount" / "libnative.so")
    inside = 'mount -t tmpfs none mount && cp "$0" mount && echo ready && exec "$@"'
    unshare = require_unshare(
        *(() if IS_ROOT else ("-r",)),
        "--mount",
        "--pid",
        "--fork",
        "--mount-proc",
        "--kill-child",
    )
    layers = (WORKLOADS / "layers.py", 300, workspace / "mount" / "libnative.so")
    program = workspace.start(*unshare, "sh", "-c", inside, libnative, python, *layers)
    assert program.stdout.readline() == "ready\n"
    pid = Path(f"/proc/{program.pid}/task/{program.pid}/children").read_text().strip()
    wait_until(lambda: "libnative" in Path(f"/proc/{pid}/maps").read_text(), "the library")

    attach(workspace, pid, "-d", "400ms", "--save-binaries", "store")
    workspace.run("symb", "--search", "store")
    recording = Recording(workspace, workspace / "run.raw")
    recording.index = workspace / "run.symraw"
    assert recording.folded().share("py_outer", "c_relay", "py_inner", "c_static_worker") > 0.9
    assert recording.query("SELECT tid FROM threads") == [(int(pid),)]


def refusal(workspace, pid, *prefix):
    workspace.record("true")
    precious = (workspace / "run.raw").read_bytes()
    (workspace / "run.raw").chmod(0o666)
    result = workspace.run(*prefix, "rec", "--capture", "stop", "-p", pid, status=125)
    assert (workspace / "run.raw").read_bytes() == precious
    (line,) = result.stderr.splitlines()
    assert f"process {pid}" in line
    return line


def test_children_too_brief_to_be_seen_are_counted(workspace, capture):
    script = "read _; for i in $(seq 400); do /bin/true; done; times; read _"
    shell = workspace.start("bash", "-c", script, stdin=subprocess.PIPE)
    flags = ("--supervised", "--capture", capture, "-r", 20)
    rec = workspace.start("rec", "-p", shell.pid, *flags, stdin=subprocess.PIPE)
    assert rec.stdout.readline() == "recording\n"
    wait_until(lambda: b"SMPL" in (workspace / "run.raw").read_bytes(), "the first samples")
    print(file=shell.stdin, flush=True)
    times = shell.stdout.readline() + shell.stdout.readline()
    rec.communicate()
    recorded = Recording(workspace, workspace / "run.raw").query("SELECT sum(cpu_ns) FROM samples")
    used = sum(map(float, re.findall(r"0m([\d.]+)s", times)))
    assert recorded[0][0] / 1e9 == pytest.approx(used, rel=0.05, abs=0.05)


def test_a_missing_process_is_refused(workspace):
    assert "no such process" in refusal(workspace, 2**22 + 1)


def test_a_debugger_is_named(workspace):
    strace = workspace.start(
        require_tool("strace"), "-o", "/dev/null", "sh", "-c", "echo $$; exec sleep 300"
    )
    line = refusal(workspace, int(strace.stdout.readline()))
    assert f"a debugger is attached already (strace, process {strace.pid})" in line


@pytest.mark.skipif(not IS_ROOT, reason="only root can act as two users")
def test_another_users_process_is_refused_with_the_cure(workspace, stage):
    others = Workspace(stage, "nobody")
    try:
        line = refusal(others, workspace.start("sleep", 300).pid)
        assert "another user" in line
        assert "sudo" in line
        without_ptrace = (require_tool("setpriv"), "--bounding-set", "-sys_ptrace")
        assert "CAP_SYS_PTRACE" in refusal(
            workspace, others.start("sleep", 300).pid, *without_ptrace
        )
    finally:
        others.close()
