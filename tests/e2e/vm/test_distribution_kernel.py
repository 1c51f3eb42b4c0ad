"""The main jobs on a kernel as users have it: with Yama, and perf_event_paranoid at 3."""

import re
import shutil

import pytest

from harness import WORKLOADS
from harness.places import BIN

FAMILY = WORKLOADS / "family.py"
# Gives rec the id of a process that it did not start, as the shell is the parent of both.
ATTACH = """
python3 "$0" work 600 >ready &
until [ -s ready ]; do sleep 0.1; done
trap 'kill $!; rm ready' EXIT
rec -d 1 -p $! "$@"
"""

RECORDS_ITSELF = """
import os, subprocess, sys, family, rawprof
def in_child(work):
    if os.fork() == 0:
        work()
        os._exit(0)
    os.wait()
def forked(): family.child_work(1.5)
def forked_twice(): family.child_work(1.5)
def spawned(): subprocess.check_call([sys.executable, family.__file__, "work", "1.5"])
with rawprof.record():
    {}
"""

unprivileged = pytest.mark.parametrize("guest", ["nobody"], indirect=True)


def attach(guest, *flags, status=0):
    return guest.recording(guest.run("sh", "-c", ATTACH, FAMILY, *flags, status=status))


def sampled(recording):
    """Leaves out the time for which a busy host kept the recorder's emulated core from running."""
    return recording.folded().where(lambda stack: not stack.has("[unsampled]"))


def record_itself(guest, body):
    return guest.recording(guest.run("python3", "-c", RECORDS_ITSELF.format(body)))


@unprivileged
@pytest.mark.parametrize("name", ["test_real_kernel", "test_real_calls"])
def test_the_kernel_does_what_the_simulated_one_assumes(guest, name):
    guest.run(shutil.copy(BIN.parent / "tests" / "sim" / name, guest.workspace.path))


def test_a_launched_program_has_mixed_stacks(guest, libnative):
    recording = guest.record("python3", WORKLOADS / "layers.py", 1, libnative)
    assert f"capture {'bpf' if guest.user == 'root' else 'stop'}" in recording.summary
    profile = recording.folded().under_python("main")
    assert profile.share("py_outer", "c_relay", "py_inner", "c_inlined_shuffle") > 0.9, profile


@unprivileged
def test_bpf_says_what_is_missing(guest):
    assert guest.run("cat", "/proc/sys/kernel/perf_event_paranoid").stdout == "3\n"
    refusal = guest.run("rec", "--capture", "bpf", "--", "true", status=125).stderr
    assert re.search("--capture bpf cannot run: .*CAP_BPF", refusal)


def test_system_calls_are_undisturbed(guest):
    recording = guest.record("python3", WORKLOADS / "interruptions.py", 2, flags=("-r", 300))
    assert recording.stdout == "eintr 0 short_writes 0\n"
    assert recording.folded("--mode", "wall").under_python("main")


@pytest.mark.parametrize("how", ["shell", "daemon"])
def test_the_descendants_of_a_launched_program_are_recorded(guest, how):
    recording = guest.record("python3", FAMILY, how, 0.5, flags=("--wait-all",))
    assert recording.folded().having("child_work")
    assert "cannot record" not in recording.summary


@pytest.mark.parametrize("guest", ["root"], indirect=True)
@pytest.mark.parametrize("way", ["bpf", "stop"])
def test_root_attaches(guest, set_yama, way):
    set_yama(2)
    assert sampled(attach(guest, "--capture", way)).share("child_work") > 0.9


@unprivileged
@pytest.mark.parametrize("way", ["stop", "peek"])
def test_a_user_attaches_once_the_refusal_is_heeded(guest, set_yama, way):
    refusal = attach(guest, "--capture", way, status=125).summary
    assert "kernel.yama.ptrace_scope is 1" in refusal
    assert "set that to 0" in refusal
    set_yama(0)
    assert sampled(attach(guest, "--capture", way)).share("child_work") > 0.9


def test_a_kernel_thread_is_refused_as_one(guest):
    assert "process 2: it is a kernel thread" in guest.run("rec", "-p", 2, status=125).stderr


def test_a_program_that_records_itself_has_its_forked_descendants(guest):
    recording = record_itself(guest, "in_child(lambda: (forked(), in_child(forked_twice)))")
    profile = recording.folded()
    assert profile.having("forked", "child_work"), profile
    assert profile.having("forked_twice", "child_work"), profile
    assert "cannot record" not in recording.summary


@unprivileged
def test_it_is_warned_of_a_child_that_is_out_of_reach(guest):
    recording = record_itself(guest, "spawned()")
    pid = recording.stdout.split()[1]
    assert re.search(rf"RuntimeWarning: .*process {pid}: Yama.*its children too", recording.summary)
    assert recording.folded("--mode", "wall").having("spawned")


@unprivileged
def test_under_scope_2_the_program_runs_and_the_user_is_told(guest, set_yama):
    set_yama(2)
    recording = guest.record("python3", FAMILY, "work", 1)
    assert recording.stdout.startswith("pid ")
    assert "kernel.yama.ptrace_scope is 2" in recording.summary


# It comes last, since the kernel does not let this setting be undone.
@pytest.mark.parametrize("guest", ["root"], indirect=True)
def test_under_scope_3_even_root_is_refused(guest, set_yama):
    set_yama(3)
    assert "kernel.yama.ptrace_scope is 3" in attach(guest, status=125).summary
