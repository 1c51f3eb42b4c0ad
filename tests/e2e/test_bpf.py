"""What is particular to --capture bpf. The other tests run with it too."""

import os
import signal
import time
from subprocess import PIPE

import pytest

from harness import WORKLOADS, Recording, Workspace
from harness.places import IS_ROOT, require_unshare

pytestmark = pytest.mark.pythons("3.12", only=True)

READ_RANDOM = ("dd", "if=/dev/urandom", "of=/dev/null", "bs=64k", "count=1500")


@pytest.fixture
def bpf(workspace, bpf_works):
    workspace.capture = "bpf"
    return workspace


def counters(recording):
    return dict(recording.query("SELECT name, value FROM counters"))


def test_auto_takes_it_and_no_thread_is_stopped(workspace, bpf_works, python, libnative):
    recording = workspace.record(python, WORKLOADS / "layers.py", 0.5, libnative)
    assert "capture bpf" in recording.summary
    assert counters(recording)["stops"] == 0
    assert recording.folded().having("py_inner", "c_inlined_shuffle").total >= 400


def test_without_privileges_auto_stops_and_bpf_says_what_is_missing(stage):
    workspace = Workspace(stage, "nobody" if IS_ROOT else None)
    assert "capture stop" in workspace.record("true").summary
    refused = workspace.run("rec", "--capture", "bpf", "--", "touch", "ran", status=125)
    assert "--capture bpf cannot run: " in refused.stderr
    assert not (workspace / "ran").exists()
    workspace.close()


def test_kernel_frames_are_named_and_shown_only_on_request(bpf):
    recording = bpf.record(*READ_RANDOM)
    assert recording.folded("--frames", "all").share("do_syscall_64", "vfs_read") > 0.7
    assert recording.folded().share("vfs_read") == 0


@pytest.mark.skipif(not IS_ROOT, reason="only root can hand out capabilities")
def test_two_capabilities_are_enough_also_for_the_kernels_names(stage, bpf_works):
    """Such a user is shown no addresses in /proc/kallsyms."""
    workspace = Workspace(stage, "nobody")
    capabilities = "+bpf,+perfmon"
    user = ("--reuid=nobody", "--regid=nogroup", "--clear-groups")
    rights = ("--inh-caps", capabilities, "--ambient-caps", capabilities)
    rec = ("rec", "--capture", "bpf", "-r", 1000, "--", *READ_RANDOM)
    workspace.run("setpriv", *user, *rights, *rec, user=0)
    assert ";do_syscall_64 " in workspace.run("conv", "--to=folded", "--frames=all", "-o-").stdout
    workspace.close()


def test_a_stack_too_deep_for_it_is_taken_by_a_stop(bpf, python):
    recording = bpf.record(python, WORKLOADS / "fixed_job.py", 500, 5000, rate=200)
    work = recording.folded("--no-lines").having("work")
    assert work.total >= 20
    assert {stack.names.count("descend") for stack in work} == {5000}
    assert counters(recording)["stops"] > 0


def test_costly_copies_are_rationed_and_their_time_is_kept(bpf, python):
    recording = bpf.record(python, WORKLOADS / "fixed_job.py", 2500, 1200, rate=10000)
    profile = recording.folded("--no-lines")
    assert {stack.names.count("descend") for stack in profile.having("work")} == {1200}
    assert profile.share("work") > 0.7, profile
    assert counters(recording)["spared"] > 0
    assert "slowed down to about" in recording.summary


@pytest.mark.parametrize("stalled", ["sampler", "writer"])
def test_the_wall_time_of_samples_that_find_no_room_goes_to_the_next(bpf, python, stalled):
    """Not to the last stack of the run, which is in the interpreter's exit."""
    job = (python, WORKLOADS / "deep_until_told.py", 1200)
    rec = bpf.start("rec", "--capture", "bpf", "-o", "run.raw", "-r", 10000, *job, stdin=PIPE)
    pid = {"sampler": int(rec.stdout.readline()), "writer": rec.pid}[stalled]
    for number, seconds in ((0, 0.2), (signal.SIGSTOP, 0.7), (signal.SIGCONT, 0.4)):
        os.kill(pid, number)
        time.sleep(seconds)
    summary = rec.communicate("")[1]
    assert rec.returncode == 0, summary
    recording = Recording(bpf, bpf / "run.raw")
    wall, cpu = (recording.folded("--mode", mode).having("work") for mode in ("wall", "cpu"))
    assert wall.total > 0.93 * cpu.total > 0


def test_a_time_namespace_adds_no_time(bpf, python):
    """A container that was restored from a checkpoint has one. BPF reads the host's clock."""
    shifted = ("--time", "--monotonic=-20", "--fork")
    require_unshare(*shifted)
    rec = ("rec", "--capture", "bpf", "-o", "run.raw", python, WORKLOADS / "shares.py", 0.3)
    start = time.monotonic()
    bpf.run("unshare", *shifted, *rec)
    elapsed = time.monotonic() - start
    [(wall,)] = Recording(bpf, bpf / "run.raw").query("SELECT total(wall_ns) / 1e9 FROM samples")
    assert 0.3 < wall < elapsed
