"""Waits for a core, lifetimes and CPU time agree with the kernel, and no warning is false."""

import os
import shutil
from pathlib import Path

import pytest

from harness import WORKLOADS
from harness.workspace import wait_until

ACCOUNTS = WORKLOADS / "accounts.py"
CGROUPS = Path("/sys/fs/cgroup")
QUEUED, THROTTLED = 8, 16

pytestmark = pytest.mark.pythons("system", only=True)

each_capture = pytest.mark.parametrize(
    "how", ["stop", *(pytest.param(how, marks=pytest.mark.slow) for how in ("bpf", "peek"))]
)


@pytest.fixture
def recorder(request, workspace, how):
    if how == "bpf":
        request.getfixturevalue("bpf_works")
    workspace.capture = how
    return workspace


@pytest.fixture
def bpf(workspace, bpf_works):
    workspace.capture = "bpf"
    return workspace


def counters(recording):
    return dict(recording.query("SELECT name, value FROM counters"))


def first_thread_seconds(recording, bits, column="wall_ns"):
    first = "SELECT id FROM threads WHERE tid = (SELECT pid FROM processes ORDER BY id)"
    sql = f"SELECT total({column}) / 1e9 FROM samples WHERE thread_id IN ({first})"
    return recording.query(f"{sql} AND state & ? = ?", bits, bits)[0][0]


@each_capture
def test_a_thread_beside_two_spinners_waits_for_a_core(recorder, python):
    recording = recorder.record(python, ACCOUNTS, "pinned", 0.2, rate=200)
    waited = first_thread_seconds(recording, QUEUED)
    assert waited == pytest.approx(float(recording.stdout), rel=0.1, abs=0.03)
    assert waited > 0.55 * first_thread_seconds(recording, 0)
    odd = "SELECT * FROM samples WHERE state & 8 AND (state & 5 != 5 OR cpu_ns)"
    assert recording.query(odd) == []
    assert recording.folded("--mode", "wall").having("work").total >= 0.5 * 200


@pytest.fixture
def limited_cgroup():
    """A new cgroup that may use a tenth of a core."""
    is_v1 = (CGROUPS / "cpu").exists()
    group = (CGROUPS / "cpu" if is_v1 else CGROUPS) / f"rawprof-test-{os.getpid()}"
    try:
        group.mkdir()
    except OSError as error:
        pytest.skip(f"cannot make a cgroup: {error}")
    try:
        limit = group / ("cpu.cfs_quota_us" if is_v1 else "cpu.max")
        if not limit.exists():
            pytest.skip("cgroups have no CPU controller here")
        limit.write_text("10000")
        yield group
    finally:
        wait_until(lambda: not (group / "cgroup.procs").read_text(), "an empty cgroup")
        group.rmdir()


@each_capture
def test_a_quota_is_named_as_the_cause(recorder, python, limited_cgroup):
    enter = f'echo $$ > {limited_cgroup}/cgroup.procs && exec "$@"'
    recording = recorder.record("sh", "-c", enter, "sh", python, ACCOUNTS, "computes", 0.04)
    stat = dict(map(str.split, (limited_cgroup / "cpu.stat").read_text().splitlines()))
    held = int(stat.get("throttled_time") or 1000 * int(stat["throttled_usec"])) / 1e9
    # The kernel adds up the cores on which the group was held, and one turn may come before us.
    least = min(held / os.cpu_count(), float(recording.stdout)) - 0.1
    assert max(least, 0.1) < first_thread_seconds(recording, THROTTLED) <= held + 0.001


def test_an_exec_from_a_thread_counts_its_cpu_time_once(record, python):
    recording = record(python, ACCOUNTS, "execs", 0.3)
    ((cpu,),) = recording.query("SELECT sum(cpu_ns) / 1e9 FROM samples")
    assert cpu == pytest.approx(float(recording.stdout), abs=0.03)


def test_a_sleeper_among_many_ends_when_it_did(record, python):
    recording = record(python, ACCOUNTS, "naps", 1)
    recorded = dict(recording.query("SELECT name, wall_ns / 1e9 FROM thread_times"))
    lives = {name: float(life) for name, life in map(str.split, recording.stdout.splitlines())}
    # The simulated kernel holds it to three periods. Here a loaded machine may delay either side.
    errors = sorted(recorded[name] - life for name, life in lives.items())
    assert -0.05 < errors[1] <= errors[3] < 0.03, errors


def test_under_bpf_no_thread_has_more_time_than_has_passed(bpf, python):
    recording = bpf.record(python, WORKLOADS / "timekeeping.py", "naps", 0.3, rate=100)
    ((wall, duration),) = recording.query(
        "SELECT (SELECT max(wall_ns) FROM thread_times), duration_ns FROM recording"
    )
    assert 0.3e9 <= wall <= duration + 1000


def test_a_child_that_calls_exec_is_no_unknown_python(record, python):
    assert "only native frames" not in record(python, ACCOUNTS, "spawns", 1, rate=5000).summary


@pytest.mark.slow
def test_a_burst_of_forks_loses_no_samples(bpf, python):
    counted = counters(bpf.record(python, ACCOUNTS, "forks", 0.6, rate=100))
    assert counted["lost"] == 0
    assert counted["late"] < counted["snapshots"]


def test_the_first_sample_in_an_extension_module_is_kept(bpf, python):
    (bpf / "spin.c").write_text(
        "#include <time.h>\n"
        "void spin(int us) { for (clock_t end = clock() + us; clock() < end;); }\n"
    )
    library = bpf.compile_library(bpf / "spin.c", output="spin")
    for number in range(20):
        shutil.copy(library, bpf / f"module{number}.abi3.so")
    recording = bpf.record(python, ACCOUNTS, "modules", 0.3, rate=200)
    assert counters(recording)["unusable"] < 10
    assert recording.folded().having("spin").total >= 40


@pytest.mark.slow
@pytest.mark.pythons("3.9", only=True)
def test_peek_does_not_call_a_shallow_stack_too_deep(workspace, python):
    workspace.capture = "peek"
    recording = workspace.record(python, WORKLOADS / "callbacks.py", 0.5, rate=5000)
    # That takes a core each for the program and rec, so a loaded machine may show none.
    assert ("unfinished" in recording.summary) == (counters(recording)["truncated"] > 0)
    assert "too deep" not in recording.summary
