"""Where CPU, wall and GIL time go, as far as that holds on a loaded machine.

How closely they are measured is for tests/sim/test_timing.c and bench/test_accuracy.py.
"""

import collections
import contextlib

import pytest

from harness import WORKLOADS, Workspace
from harness.places import IS_ROOT

TIMEKEEPING = WORKLOADS / "timekeeping.py"

Clocks = collections.namedtuple("Clocks", "tid cpu wall")


@pytest.fixture
def threads(record, python):
    """The recording of the `gil` case, and each thread's own clocks by name."""
    recording = record(python, TIMEKEEPING, "gil", 1)
    rows = (line.split() for line in recording.stdout.splitlines())
    return recording, {
        name: Clocks(int(tid), float(cpu), float(wall)) for name, tid, cpu, wall in rows
    }


def thread_total(recording, column, tid, condition="1"):
    sql = f"SELECT total({column}) / 1e9 FROM samples JOIN threads ON threads.id = thread_id"
    return recording.query(f"{sql} WHERE tid = ? AND {condition}", tid)[0][0]


quick = pytest.mark.pythons("3.12", since="3.8")


@quick
def test_each_thread_has_the_cpu_time_that_it_measured(threads):
    recording, clocks = threads
    for name, (tid, cpu, _) in clocks.items():
        assert recording.query("SELECT name FROM threads WHERE tid = ?", tid) == [(name,)]
        assert thread_total(recording, "cpu_ns", tid) == pytest.approx(cpu, rel=0.05, abs=0.02), (
            name
        )


@quick
def test_a_sleeper_has_its_whole_stack_and_no_cpu_time(threads):
    recording, clocks = threads
    sleeping = recording.folded("--mode", "wall", "--frames", "all").having("slumber")
    assert sleeping.share("start_thread", "measured") > 0.95, sleeping
    assert thread_total(recording, "cpu_ns", clocks["sleeper"].tid) < 0.01


@pytest.mark.pythons("3.12", only=True)
def test_gil_time_leaves_out_code_that_has_released_it(threads):
    recording, _ = threads
    # The start-up holds the GIL too, for as long as a busy machine makes it last.
    profile = recording.folded("--mode", "gil").having("measured")
    assert profile.share("contend") > 0.8, profile
    assert recording.folded().share("hash_freely") > profile.share("hash_freely")


@pytest.mark.pythons("3.12", only=True)
def test_waiting_for_the_gil_takes_wall_time_rather_than_cpu_time(threads):
    recording, _ = threads
    wall = recording.folded("--mode", "wall", "--frames", "all").having("contend")
    cpu = recording.folded("--frames", "all").having("contend")
    assert wall.share("take_gil") > cpu.share("take_gil"), wall


@pytest.mark.pythons("system", only=True)
def test_sampling_goes_on_after_a_thread_calls_exec(record, python):
    assert record(python, TIMEKEEPING, "execs", 0.4).folded().having("work")


@pytest.mark.slow
@pytest.mark.pythons("system", only=True)
def test_a_stop_that_races_with_that_exec_does_not_lose_the_thread(workspace, python):
    for _ in range(10):
        recording = workspace.record(
            python, TIMEKEEPING, "execs", 0.1, rate=5000, flags=("--capture", "stop")
        )
        assert recording.folded().having("work").total > 0


@pytest.mark.pythons("system", only=True)
def test_time_out_of_sight_goes_to_no_stack(stage, python):
    with contextlib.closing(Workspace(stage, "nobody" if IS_ROOT else None)) as workspace:
        recording = workspace.record(python, TIMEKEEPING, "hides", 0.6)
        profile = recording.folded()
    assert profile.having("work").total <= 150, profile
    assert profile.having("[unsampled]").total >= 550, profile
    assert "not dumpable" in recording.summary


@pytest.mark.pythons("system", only=True)
def test_each_of_a_crowd_of_sleepers_has_its_stack_and_name(record, python):
    recording = record(python, WORKLOADS / "sleepers.py", 1.5, 300, rate=200)
    asleep = recording.folded("--mode", "wall", "--threads").having("hibernate")
    names = {stack.frames[0].text.rpartition(": ")[2] for stack in asleep}
    assert names == {f"sleeper-{index}" for index in range(300)}


def test_a_run_that_waited_is_called_so(record):
    assert "mostly waiting" in record("sleep", 0.3).summary


@pytest.mark.pythons("system", only=True)
def test_no_idle_leaves_sleeps_out(record, python):
    recording = record(python, WORKLOADS / "shares.py", 0.7, flags=("--no-idle",))
    profile = recording.folded("--mode", "wall")
    assert profile.share("doze") < 0.05, profile
    assert profile.having("share_60")
    assert "mostly waiting" not in recording.summary


@pytest.mark.pythons("system", only=True)
def test_no_native_records_only_python_frames(record, python, libnative):
    recording = record(python, WORKLOADS / "layers.py", 0.4, libnative, flags=("--no-native",))
    profile = recording.folded("--frames", "all").under_python("main")
    assert profile.share("py_outer", "py_callback", "py_inner") > 0.95
    assert all(frame.is_python for stack in profile for frame in stack.frames)
    assert recording.query("SELECT * FROM modules") == []


@pytest.mark.pythons("3.12", only=True)
def test_expensive_samples_slow_the_rate_and_stay_whole(workspace, python):
    recording = workspace.record(
        python, WORKLOADS / "fixed_job.py", 800, 5000, rate=20000, flags=("--capture", "stop")
    )
    # Which of the two comes first depends on rec's share of the cores. The bench suite has a quiet
    # machine, and asks for the first.
    assert "slowed down" in recording.summary or "could not keep up" in recording.summary
    work = recording.folded("--no-lines").having("work")
    assert {stack.names.count("descend") for stack in work} == {5000}
