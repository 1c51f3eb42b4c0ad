"""`auto` stops no thread on Arm, and `stop` repairs what it cuts short."""

import pytest

from harness import WORKLOADS
from harness.machine import compile_for_arm64

INTERRUPTIONS = ("python3", WORKLOADS / "interruptions.py", 3)
STOP = ("--capture", "stop", "-r", 500)

unprivileged = pytest.mark.parametrize("guest", ["nobody"], indirect=True)


def test_auto_stops_no_thread_and_says_what_that_costs(guest):
    recording = guest.record(*INTERRUPTIONS, flags=("-r", 300))
    assert recording.stdout == "eintr 0 short_writes 0\n"
    assert recording.folded("--mode", "wall").under_python("main")
    assert "no thread was held" in recording.summary
    assert f"capture {'bpf' if guest.user == 'root' else 'peek'}" in recording.summary
    assert recording.summary.count("--capture stop adds native") == (guest.user == "nobody")


@unprivileged
def test_stop_leaves_system_calls_undisturbed(guest):
    recording = guest.record(*INTERRUPTIONS, flags=STOP)
    assert recording.stdout == "eintr 0 short_writes 0\n"
    assert "threads were held" in recording.summary


@pytest.mark.slow
@unprivileged
@pytest.mark.parametrize(
    ("name", "arguments", "count"),
    [("transfers.c", [1000], 16), ("own_signals.c", [2000], 3)],
)
def test_stop_does_no_harm(guest, workspace, name, arguments, count):
    program = compile_for_arm64(workspace, WORKLOADS / "harm" / name, "-pthread")
    rows = [
        line.split() for line in guest.record(program, *arguments, flags=STOP).stdout.splitlines()
    ]
    assert len(rows) == count
    assert [row for row in rows if set(row[1:]) != {"0"}] == []
