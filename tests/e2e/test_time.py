"""CPU, wall and GIL time, against what the threads measured of themselves."""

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
    recording = record(python, TIMEKEEPING, "gil", 1.5)
    rows = (line.split() for line in recording.stdout.splitlines())
    return recording, {
        name: Clocks(int(tid), float(cpu), float(wall)) for name, tid, cpu, wall in rows
    }


def seconds(recording, mode, *flags):
    """At 1000 Hz a folded count is a millisecond."""
    return recording.folded("--mode", mode, *flags).total / 1000


def thread_total(recording, column, tid, condition="1"):
    sql = f"SELECT total({column}) / 1e9 FROM samples JOIN threads ON threads.id = thread_id"
    return recording.query(f"{sql} WHERE tid = ? AND {condition}", tid)[0][0]


quick = pytest.mark.pythons("3.12", since="3.8")


@quick
def test_each_thread_has_the_cpu_and_wall_time_that_it_measured(threads):
    recording, clocks = threads
    for name, (tid, cpu, wall) in clocks.items():
        assert recording.query("SELECT name FROM threads WHERE tid = ?", tid) == [(name,)]
        assert thread_total(recording, "cpu_ns", tid) == pytest.approx(cpu, rel=0.05, abs=0.02), (
            name
        )
        # It lives a little before and after, mostly waiting for the GIL.
        assert wall * 0.97 <= seconds(recording, "wall", "--thread", tid) <= wall + 0.25, name


@quick
def test_a_sleeper_has_its_whole_stack_and_no_cpu_time(threads):
    recording, clocks = threads
    sleeping = recording.folded("--mode", "wall", "--frames", "all").having("slumber")
    assert sleeping.total >= 1450
    assert sleeping.where(lambda stack: stack.has("start_thread", "measured")).total >= 1450
    assert thread_total(recording, "cpu_ns", clocks["sleeper"].tid) < 0.01


@pytest.mark.pythons("3.12", only=True)
def test_the_gil_is_held_by_one_thread_at_a_time(threads):
    recording, _ = threads
    profile = recording.folded("--mode", "gil")
    assert profile.share("contend") > 0.8, profile
    assert profile.having("contend").total <= 1.15 * 1000 * 1.5
    assert recording.folded().share("hash_freely") > 0.15


@pytest.mark.pythons("3.12", only=True)
def test_waiting_for_the_gil_takes_wall_time_but_no_cpu_time(threads):
    recording, _ = threads
    wall = recording.folded("--mode", "wall", "--frames", "all").having("contend")
    cpu = recording.folded("--frames", "all").having("contend")
    assert wall.share("take_gil") > 0.35, wall
    assert cpu.share("take_gil") < 0.03, cpu


@pytest.mark.pythons("system", only=True)
def test_cpu_time_is_right_with_more_processes_than_cores(record, python, user):
    recording = record(python, TIMEKEEPING, "crowded", 0.4, rate=200)
    rows = [line.split() for line in recording.stdout.splitlines()]
    assert len(rows) == 8
    for pid, cpu in rows:
        assert thread_total(recording, "cpu_ns", int(pid)) == pytest.approx(float(cpu), rel=0.05)


@pytest.mark.pythons("system", only=True)
def test_a_program_in_step_with_the_rate_is_not_misjudged(record, python):
    # A sampler that keeps step gives the short beat none of the time, or all of it.
    profile = record(python, TIMEKEEPING, "in_step", 2.5, rate=100).folded().having("in_step")
    assert 0.12 < profile.share("short_beat") < 0.5, profile


@pytest.mark.pythons("system", only=True)
def test_the_start_of_a_short_thread_is_sampled(record, python):
    profile = record(python, TIMEKEEPING, "brief", 1.5, rate=100).folded("--no-lines")
    assert profile.having("first_half").total >= 8, profile


@pytest.mark.pythons("system", only=True)
def test_a_sleep_does_not_get_the_wall_time_of_the_work_before_it(record, python):
    recording = record(python, TIMEKEEPING, "naps", 3, rate=200)
    spent = {name: float(wall) for name, wall in map(str.split, recording.stdout.splitlines())}
    profile = recording.folded("--mode", "wall").having("naps")
    for name, wall in spent.items():
        assert profile.share(name) == pytest.approx(wall / sum(spent.values()), abs=0.1), profile


@pytest.mark.pythons("system", only=True)
def test_sampling_goes_on_after_a_thread_calls_exec(record, python):
    assert record(python, TIMEKEEPING, "execs", 0.8).folded().having("work").total >= 400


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
def test_short_work_in_a_pool_of_long_sleepers_is_seen(record, python):
    recording = record(python, TIMEKEEPING, "pool", 3.6)
    assert recording.folded().having("serve").total / 1000 >= 0.75 * float(recording.stdout)


@pytest.mark.pythons("system", only=True)
def test_a_crowd_of_sleepers_has_wall_time_and_names(record, python):
    recording = record(python, WORKLOADS / "sleepers.py", 1.5, 300, rate=200)
    asleep = recording.folded("--mode", "wall", "--threads").having("hibernate")
    by_name = collections.Counter()
    for stack in asleep:
        by_name[stack.frames[0].text.rpartition(": ")[2]] += stack.count
    assert set(by_name) == {f"sleeper-{index}" for index in range(300)}
    assert min(by_name.values()) >= 0.9 * 1.5 * 200


def test_a_run_that_waited_is_called_so(record):
    assert "mostly waiting" in record("sleep", 0.3).summary


@pytest.mark.pythons("system", only=True)
def test_no_idle_leaves_sleeps_out(record, python):
    recording = record(python, WORKLOADS / "shares.py", 0.7, flags=("--no-idle",))
    profile = recording.folded("--mode", "wall")
    assert profile.share("doze") < 0.05, profile
    assert profile.having("share_60").total >= 300
    assert "mostly waiting" not in recording.summary


@pytest.mark.pythons("system", only=True)
def test_no_native_records_only_python_frames(record, python, libnative):
    recording = record(python, WORKLOADS / "layers.py", 0.4, libnative, flags=("--no-native",))
    profile = recording.folded("--frames", "all").under_python("main")
    assert profile.share("py_outer", "py_callback", "py_inner") > 0.95
    assert all(frame.is_python for stack in profile for frame in stack.frames)
    assert recording.query("SELECT * FROM modules") == []


@pytest.mark.pythons("3.12", only=True)
def test_expensive_samples_slow_the_rate_and_not_the_program(workspace, python):
    recording = workspace.record(
        python, WORKLOADS / "fixed_job.py", 800, 5000, rate=20000, flags=("--capture", "stop")
    )
    assert "slowed down" in recording.summary
    counters = dict(recording.query("SELECT name, value FROM counters"))
    ((duration, cpu),) = recording.query(
        "SELECT duration_ns, (SELECT sum(cpu_ns) FROM samples) FROM recording"
    )
    # The leeway for one slow sample comes on top of the quarter.
    assert counters["held_ns"] <= duration / 4 + 5e6 + counters["longest_hold_ns"]
    work = recording.folded("--no-lines").having("work")
    assert {stack.names.count("descend") for stack in work} == {5000}
    assert work.total * 50_000 > 0.7 * cpu
