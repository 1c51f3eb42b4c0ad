"""What `rec --once` says of a program that is stuck."""

import json
import re
import signal
from pathlib import Path

import pytest

from harness import WORKLOADS, wait_until
from harness.browser import Browser
from pyroscope import Pyroscope

HANGS = WORKLOADS / "hangs"
DEADLOCK = {
    "MainThread": "joins pay",
    "pay": "waits for Lock held by refund",
    "refund": "waits for Lock held by pay",
}
MARKUP = r"[<</script><b>\x0a\x0adeadlock: \x1b>, '<img src=x onerror=alert(1)>']"
# Of waits.py: those that need no help from the system.
TOLD_BY_FRAMES = {
    "wants_lock": "waits for Lock held by holds_lock",
    "wants_rlock": "waits for RLock held by holds_rlock",
    "wants_condition": "waits for Lock held by holds_condition",
    "wants_in_generator": "waits for Lock held by holds_in_generator",
    "after_give_back": "waits for Lock, holder unknown",
    "after_has_left": "waits for Lock, holder unknown",
    "after_await_condition": "waits for Lock, holder unknown",
    "await_condition": "waits for an Event or a Condition",
    "imports_second": "waits for the import lock of slow_module held by imports_first",
    "joins_briefly": "joins sleep, with a time-out",
    "get": "waits for a queue",
    "MainThread": "joins sleep",
}


def wait_until_still(*pids, state="S"):
    """Until no thread of the processes has run, or wanted to, between two looks."""
    looks = [None]

    def is_still():
        tasks = [task for pid in pids for task in Path(f"/proc/{pid}/task").iterdir()]
        looks.append([(task / "schedstat").read_text() for task in tasks])
        states = {(task / "stat").read_text().rpartition(") ")[2][0] for task in tasks}
        return states == {state} and looks[-3:] == [looks[-1]] * 3

    wait_until(is_still, "every thread to sleep")


def start(workspace, python, name):
    """Returns the process, and the line of JSON that it printed."""
    program = workspace.start(python, HANGS / name)
    line = program.stdout.readline()
    assert line, program.stderr.read()
    return program, json.loads(line)


def snapshot(workspace, program, *flags):
    workspace.run("rec", "--once", "-p", program.pid, *flags)
    return workspace.run("conv", "--to", "stacks", "--frames", "python").stdout


def waits_in(text):
    """By thread name, with ids of threads checked and left out, as are addresses and fds."""
    tids = {name: set() for name in re.findall(r'\d+ "(.*?)"', text)}
    for tid, name in re.findall(r'(\d+) "(.*?)"', text):
        tids[name].add(tid)
    assert all(tid in tids[name] for tid, name in re.findall(r"thread (\d+) \((.*?)\)", text))
    waits = {}
    for threads, words in re.findall(r"^.*?, waiting[^:]*: (.*); (.*)$", text, re.M):
        wait = re.sub(r" 0x\w+| \(fd \d+\)", "", re.sub(r"thread \d+ \((.*?)\)", r"\1", words))
        for name in re.findall(r'"(.*?)"', threads):
            waits.setdefault(name, wait)
    return waits


def deadlocks_in(text):
    lines = re.findall(r"^deadlock: (.*)$", text, re.M)
    return [sorted(re.findall(r"\((.*?)\)", line)[1:]) for line in lines]


@pytest.mark.pythons("3.6", "3.12", "3.14")
def test_one_command_names_both_holders(workspace, python):
    program, _ = start(workspace, python, "deadlock.py")
    wait_until_still(program.pid)
    text = workspace.run("rec", "--once", "--report", "-p", program.pid).stderr
    assert waits_in(text) == DEADLOCK
    assert deadlocks_in(text) == [["pay", "refund"]]
    assert "transfer (deadlock.py:13)\n      > with second:\n" in text
    assert " = " not in text
    assert (workspace / "run.html").exists()


def test_every_kind_of_wait(workspace, python, user):
    program, facts = start(workspace, python, "waits.py")
    child, port = facts["child"], facts["port"]
    wait_until_still(program.pid, child)
    text = snapshot(workspace, program)
    other_end = f"whose other end is open in process {child}"
    pipe = f"a pipe {other_end}"
    expected = {
        **TOLD_BY_FRAMES,
        "acquires_lock": "waits for Lock held by holds_lock",
        "acquires_rlock": "waits for RLock held by holds_rlock",
        "acquires_condition": "waits for Lock held by holds_condition",
        "patient": "waits for Lock held by impatient",
        "impatient": "waits for Lock held by patient, with a time-out",
        "relock": "waits for Lock held by relock",
        "wants_mutex": "waits for native mutex held by hold_mutex",
        "joins_native": "joins native",
        "flock": f"waits for a lock on {workspace / 'a.lock'} held by process {child}",
        "lockf": f"waits for a lock on {workspace / 'b.lock'} held by process {child}",
        "reaps": f"waits for a child process, pid {child}",
        "reads_pipe": f"reads from {pipe}",
        "fills_pipe": f"writes to {pipe}",
        "queries": f"reads from a Unix socket to db.sock {other_end}",
        "open": "opens fifo",
        "receives": f"reads from a TCP socket to 127.0.0.1:{port}",
        "receives_briefly": f"waits on a TCP socket to 127.0.0.1:{port}, with a time-out",
        "accept": f"waits for a connection to a TCP socket on 127.0.0.1:{port}",
        "sleep": "sleeps",
    }
    waits = waits_in(text)
    assert {name: waits.get(name) for name in expected} == expected
    assert deadlocks_in(text) == [["relock"]]


def test_a_deadlock_through_the_gil(workspace, python):
    if python.name.endswith("t"):
        pytest.skip("it has no GIL")
    program, _ = start(workspace, python, "gil.py")
    expected = {
        "keeps": "waits for native mutex held by needs",
        "needs": "waits for the GIL held by keeps",
    }

    # A thread that waits for the GIL wakes all the time, and a snapshot may find it running.
    def find():
        text = snapshot(workspace, program)
        return waits_in(text) == expected and deadlocks_in(text)

    assert wait_until(find, "both threads to be stuck") == [["keeps", "needs"]]


def test_a_deadlock_between_processes(workspace, python):
    program, child = start(workspace, python, "processes.py")
    wait_until_still(program.pid, child)
    text = snapshot(workspace, program)
    (cycle,) = re.findall(r"^deadlock: .*", text, re.M)
    assert {int(tid) for tid in re.findall(r"thread (\d+)", cycle)} == {program.pid, child}
    assert f"a.lock (fd 4) held by process {program.pid}" in text


def test_busy_locks_are_no_deadlock(workspace, python):
    program, _ = start(workspace, python, "busy.py")
    for _ in range(4):
        text = snapshot(workspace, program)
        assert "worker" in text
        assert not deadlocks_in(text), text


@pytest.mark.pythons("3.12", only=True)
def test_a_stopped_process_is_called_stopped(workspace, python):
    program, _ = start(workspace, python, "deadlock.py")
    wait_until_still(program.pid)
    notice = f"process {program.pid} is stopped by a signal"
    assert notice not in workspace.run("rec", "--once", "-p", program.pid).stderr
    program.send_signal(signal.SIGSTOP)
    wait_until_still(program.pid, state="T")
    assert notice in workspace.run("rec", "--once", "-p", program.pid).stderr


@pytest.mark.pythons("3.6", "3.12", "3.14")
def test_locals(workspace, python):
    program, values = start(workspace, python, "variables.py")
    wait_until_still(program.pid)
    text = snapshot(workspace, program, "--locals")
    frames = re.split(r"^    (?=\S)", text, flags=re.M)[1:]
    variables = [dict(re.findall(r"^        (\w+) = (.*)$", frame, re.M)) for frame in frames]
    assert {name: re.sub(r" at 0x\w+", "", value) for name, value in variables[0].items()} == {
        "text": f"'{'x' * 80}'... (1000 characters)",
        "items": "[0, 1, 2, 3, 4, 5, 6, 7, ... 992 more]",
        "loop": "[[[[... 1 more]]]]",
        "huge": "<int>",
        "trap": "<Trap>",
        "counts": "Counter({'a': Point((1, 2))})",
        "markup": MARKUP,
        "password": f"'hunter{len(values) - 1}'",
        "capture": "<function>",
    }
    assert [(frame["index"], frame["value"]) for frame in variables[-2:0:-1]] == [
        (str(index), value) for index, value in enumerate(values)
    ]
    assert program.poll() is None

    hidden = workspace.run("conv", "--to", "stacks", "--hide", "innermost").stdout
    assert "password" not in hidden
    assert re.search(rf"descend \(.*\n +index = {len(values) - 1}\n", hidden)


def test_values_are_recorded_only_on_request_and_reach_no_profile(workspace, python):
    program, _ = start(workspace, python, "variables.py")
    for flags in (), ("--locals",):
        workspace.run("rec", "--once", "-p", program.pid, *flags)
        workspace.run("symb", "--no-source", "run.raw")
        assert (b"'hunter" in (workspace / "run.symraw").read_bytes()) == bool(flags)
    workspace.run("conv", "--mode", "wall", "-o", "run.pb.gz")
    profile = workspace.run("gzip", "-dc", "run.pb.gz", text=False).stdout
    assert b"innermost" in profile
    assert b"hunter" not in profile
    workspace.env["no_proxy"] = "127.0.0.1"
    with Pyroscope() as server:
        workspace.run("conv", "--push", server.url, "--service", "shop")
        server.shutdown()
    pushed = "\n".join(text for profile in server.profiles for text in profile.strings)
    assert "innermost" in pushed
    assert "hunter" not in pushed
    refusal = workspace.run("rec", "--locals", "-p", program.pid, status=125).stderr
    assert "add --once" in refusal


@pytest.mark.pythons("3.12", only=True)
def test_the_page_shows_the_deadlock_and_values_as_text(workspace, python):
    browser = Browser(workspace)

    def page_of(name, *flags):
        program, _ = start(workspace, python, name + ".py")
        wait_until_still(program.pid)
        workspace.run("rec", "--once", "--report", "-o", name + ".raw", "-p", program.pid, *flags)
        page = workspace / (name + ".html")
        browser.open(page.as_uri())
        text = browser.wait_for("document.querySelector('.snapshot')?.innerText")
        return text, page.stat().st_mode & 0o777

    text, _ = page_of("deadlock")
    assert waits_in(text) == DEADLOCK
    assert deadlocks_in(text) == [["pay", "refund"]]
    text, mode = page_of("variables", "--locals")
    assert f"markup = {MARKUP}" in re.sub(r" at 0x\w+", "", text)
    assert not browser.evaluate("document.querySelector('.deadlock, .snapshot b, img') != null")
    assert not browser.errors
    assert mode == 0o600
