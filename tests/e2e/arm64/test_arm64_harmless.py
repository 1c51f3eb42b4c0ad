"""`auto` stops no thread on Arm, and `stop` counts what it cuts short."""

import re

import pytest

from harness import WORKLOADS

INTERRUPTIONS = ("python3", WORKLOADS / "interruptions.py", 3)

unprivileged = pytest.mark.parametrize("guest", ["nobody"], indirect=True)


def test_auto_stops_no_thread_and_says_what_that_costs(guest):
    recording = guest.record(*INTERRUPTIONS, flags=("-r", 100))
    assert recording.stdout == "eintr 0 short_writes 0\n"
    assert recording.folded("--mode", "wall").under_python("main")
    assert "no thread was held" in recording.summary
    assert f"capture {'bpf' if guest.user == 'root' else 'peek'}" in recording.summary
    assert recording.summary.count("--capture stop adds native") == (guest.user == "nobody")


@unprivileged
def test_stop_owns_up_to_every_call_that_it_cuts_short(guest):
    recording = guest.record(*INTERRUPTIONS, flags=("--capture", "stop"))
    noticed = sum(map(int, recording.stdout.split()[1::2]))
    warning = re.search(r"stops may have cut (\d+) system call", recording.summary)
    assert "threads were held" in recording.summary
    assert noticed <= (int(warning[1]) if warning else 0), recording.summary
