"""How closely time is measured on the real clock. It is part of `bench`, and wants a quiet machine.

tests/sim/test_timing.c holds the sampler to the same on the virtual clock, in the default suite.
"""

import collections

import pytest

from harness import WORKLOADS

pytestmark = pytest.mark.pythons("3.12", only=True)

TIMEKEEPING = WORKLOADS / "timekeeping.py"
SHARES = {"share_60": 0.6, "share_30": 0.3, "share_10": 0.1}


@pytest.mark.parametrize(("rate", "seconds"), [(1000, 2.5), (100, 15)])
def test_cpu_shares_are_right_and_sleep_has_none(record, python, user, rate, seconds):
    profile = record(python, WORKLOADS / "shares.py", seconds, rate=rate).folded("--no-lines")
    shares = {name: profile.under_python("main").share(name) for name in SHARES}
    assert shares == pytest.approx(SHARES, abs=0.03), profile
    assert profile.share("doze") < 0.01, profile


@pytest.mark.parametrize("workload", ["ladders.py", "callbacks.py", "library_tour.py"])
def test_nearly_all_cpu_time_has_a_stack(record, python, workload):
    assert record(python, WORKLOADS / workload, 1).folded().under_python("<module>").total >= 950


def test_a_signal_handler_has_its_share(workspace, capture):
    program = workspace.compile(WORKLOADS / "no_python.c")
    assert workspace.record(program, 0.6).folded().share("on_signal") == pytest.approx(0.5, abs=0.1)


def test_each_thread_has_the_wall_time_that_it_measured(record, python):
    recording = record(python, TIMEKEEPING, "gil", 1.5)
    for name, tid, _, wall in map(str.split, recording.stdout.splitlines()):
        recorded = recording.folded("--mode", "wall", "--thread", tid).total / 1000
        # It lives a little before and after, mostly waiting for the GIL.
        assert float(wall) * 0.97 <= recorded <= float(wall) + 0.25, name
    assert recording.folded("--mode", "wall").having("slumber").total >= 1450


def test_two_threads_share_the_gil_and_a_third_does_without(record, python):
    recording = record(python, TIMEKEEPING, "gil", 1.5)
    assert recording.folded("--mode", "gil").having("contend").total <= 1.15 * 1000 * 1.5
    assert recording.folded().share("hash_freely") > 0.15
    wall = recording.folded("--mode", "wall", "--frames", "all").having("contend")
    assert wall.share("take_gil") > 0.35, wall
    assert recording.folded("--frames", "all").having("contend").share("take_gil") < 0.03


def test_cpu_time_is_right_with_more_processes_than_cores(record, python, user):
    recording = record(python, TIMEKEEPING, "crowded", 0.4, rate=200)
    rows = [line.split() for line in recording.stdout.splitlines()]
    assert len(rows) == 8
    sql = "SELECT total(cpu_ns) / 1e9 FROM samples JOIN threads ON threads.id = thread_id"
    for pid, cpu in rows:
        ((recorded,),) = recording.query(f"{sql} WHERE tid = ?", int(pid))
        assert recorded == pytest.approx(float(cpu), rel=0.05)


def test_a_program_in_step_with_the_rate_is_not_misjudged(record, python):
    # A sampler that keeps step gives the short beat none of the time, or all of it.
    profile = record(python, TIMEKEEPING, "in_step", 2.5, rate=100).folded().having("in_step")
    assert 0.12 < profile.share("short_beat") < 0.5, profile


def test_the_start_of_a_short_thread_is_sampled(record, python):
    profile = record(python, TIMEKEEPING, "brief", 1.5, rate=100).folded("--no-lines")
    assert profile.having("first_half").total >= 8, profile


def test_a_sleep_does_not_get_the_wall_time_of_the_work_before_it(record, python):
    recording = record(python, TIMEKEEPING, "naps", 3, rate=200)
    spent = {name: float(wall) for name, wall in map(str.split, recording.stdout.splitlines())}
    profile = recording.folded("--mode", "wall").having("naps")
    for name, wall in spent.items():
        assert profile.share(name) == pytest.approx(wall / sum(spent.values()), abs=0.1), profile


def test_short_work_in_a_pool_of_long_sleepers_is_seen(record, python):
    recording = record(python, TIMEKEEPING, "pool", 3.6)
    assert recording.folded().having("serve").total / 1000 >= 0.75 * float(recording.stdout)


def test_each_of_a_crowd_of_sleepers_has_its_wall_time(record, python):
    recording = record(python, WORKLOADS / "sleepers.py", 1.5, 300, rate=200)
    by_thread = collections.Counter()
    for stack in recording.folded("--mode", "wall", "--threads").having("hibernate"):
        by_thread[stack.frames[0].text] += stack.count
    assert len(by_thread) == 300
    assert min(by_thread.values()) >= 0.9 * 1.5 * 200


def test_a_thread_is_held_for_a_quarter_of_the_time_at_most(workspace, python):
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
    assert recording.folded().having("work").total * 50_000 > 0.7 * cpu
