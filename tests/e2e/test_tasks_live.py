"""Tasks in a recording that is read while it grows."""

import re
import sqlite3
import subprocess
from collections import Counter
from contextlib import closing

import pytest

from harness import wait_until
from test_tasks import TASKS

TIMES = (
    "SELECT name, state & 255, sum(wall_ns) FROM task_samples JOIN tasks ON tasks.id = task_id"
    " WHERE wall_ns GROUP BY 1, 2"
)


def times_of(*indexes):
    times = Counter()
    for index in indexes:
        with closing(sqlite3.connect(index)) as database:
            times.update({row[:2]: row[2] for row in database.execute(TIMES)})
    return times


def pieces_of(workspace, raw):
    """What `symb --follow` makes of the file, if it catches up after each chunk of tasks."""
    listing = workspace.run("symb", "--chunks", raw).stdout
    ends = [int(a) + int(b) for a, b in re.findall(r"^TASK offset=(\d+) size=(\d+)", listing, re.M)]
    follower = workspace.start("symb", "-", "--follow", ".", stdin=subprocess.PIPE)
    data, paths = raw.read_bytes(), []
    for start, end in zip([0, *ends], [*ends, len(data)], strict=True):
        follower.stdin.buffer.write(data[start:end])
        follower.stdin.flush()
        paths.append(follower.stdout.readline())
    return [workspace / path.strip() for path in [*paths, *follower.stdout]]


def test_the_pieces_have_each_moment_of_a_task_once(workspace, record, find_python):
    recording = record(find_python("3.12"), TASKS / "shop.py", 1.5, 20)
    pieces = pieces_of(workspace, recording.raw)
    assert sum(bool(times_of(piece)) for piece in pieces) >= 2
    assert times_of(*pieces) == times_of(recording.index)


@pytest.mark.slow
def test_a_long_wait_stays_idle_in_a_short_piece(workspace, find_python):
    program = workspace.start(find_python("3.12"), TASKS / "joins.py", stdin=subprocess.PIPE)
    assert program.stdout.readline().startswith("ready")
    workspace.run("rec", "-p", program.pid, "-d", 4.5, "-o", "run.raw")
    last = [piece for piece in pieces_of(workspace, workspace / "run.raw") if times_of(piece)][-1]
    assert "by_task" in workspace.run("conv", last, "--mode", "task", "--to", "folded").stdout
    assert "by_task" not in workspace.run("conv", last, "--mode", "task", "--to", "top").stdout


@pytest.mark.parametrize("flags", ["--mode task", pytest.param("", marks=pytest.mark.slow)])
def test_top_follows_tasks(workspace, terminal, find_python, flags):
    workspace.start("rec", "--", find_python("3.12"), TASKS / "shop.py", 600)
    wait_until((workspace / "run.raw").exists, "the recording")
    terminal.enter(f"conv --follow --frames own {flags}")
    if not flags:
        terminal.wait_for(" render ")
        for mode in ("wall time", "time holding the GIL", "task time"):
            terminal.press("m")
            terminal.wait_for(f"mode: {mode}")
    wait_until(lambda: re.search(r"Now%.*\n.* quote ", terminal.screen()), "the slowest await")
    terminal.press("m")
    assert " quote " not in terminal.wait_for("mode: CPU time").split("Now%")[1].splitlines()[1]
