"""asyncio's tasks on Windows, whose loop and compiler are other ones."""

import pytest

from test_tasks import PLAIN, TASKS, assert_joined, chains_of, shares_of, true_shares


def version_of(exe):
    version = tuple(int(part) for part in exe.parent.name.split("-")[1].rstrip("t").split("."))
    return version if version >= (3, 8) else pytest.skip("tasks are read from 3.8 on")


def test_every_way_of_awaiting_is_joined(wine, exe):
    version = version_of(exe)
    program = wine.start(exe, TASKS / "joins.py")
    pid = program.stdout.readline().split()[1]
    wine.run("rec", "-p", pid, "-d", 1.5)
    assert_joined(chains_of(wine.recording("run.raw")), version)


@pytest.mark.slow
def test_task_time_is_shared_as_it_was_spent(wine, exe):
    version_of(exe)
    recording = wine.record(exe, TASKS / "shop.py", 6, rate=100)
    shares = shares_of(recording.folded(*PLAIN))
    assert shares == pytest.approx(true_shares(recording.stdout), abs=0.03)
