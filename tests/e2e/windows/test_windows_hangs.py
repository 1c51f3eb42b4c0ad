"""What `rec.exe --once` says of a program that is stuck, from Python's frames alone."""

import json

from harness import wait_until
from test_hangs import DEADLOCK, HANGS, TOLD_BY_FRAMES, deadlocks_in, waits_in


def snapshot_with(wine, pid, expected, *flags):
    """Takes snapshots until the threads have come to their waits."""
    texts = []

    def has_arrived():
        texts.append(wine.run("rec", "--once", "--report", "-p", pid, *flags).stderr)
        return expected.items() <= waits_in(texts[-1]).items() or len(texts) == 5

    wait_until(has_arrived, "the threads to wait")
    waits = waits_in(texts[-1])
    assert {name: waits.get(name) for name in expected} == expected
    return texts[-1]


def test_one_command_names_both_holders(wine, exe):
    pid = int(wine.start(exe, HANGS / "deadlock.py").stdout.readline())
    text = snapshot_with(wine, pid, DEADLOCK, "--locals")
    assert deadlocks_in(text) == [["pay", "refund"]]
    assert "amount = 120\n" in text


def test_the_waits_that_frames_tell_of(wine, exe):
    facts = json.loads(wine.start(exe, HANGS / "waits.py").stdout.readline())
    assert not deadlocks_in(snapshot_with(wine, facts["pid"], TOLD_BY_FRAMES))
