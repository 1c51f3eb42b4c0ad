"""At 5000 Hz a program's system calls, signals and children work as they do bare."""

import os
import random
import signal
import time
from pathlib import Path
from subprocess import PIPE

import pytest

from harness import WORKLOADS, wait_until
from harness.places import IS_ROOT

HARM = WORKLOADS / "harm"
RATE = 5000
UNHARMED = "short 0 eintr 0 wrong_sums 0 bad_blocks 0\n"


@pytest.fixture(scope="module")
def build(module_workspace):
    programs = {}

    def build_once(name):
        if name not in programs:
            compiler = "g++" if name.endswith(".cc") else "cc"
            programs[name] = module_workspace.compile(
                HARM / name, "-pthread", "-lutil", compiler=compiler
            )
        return programs[name]

    return build_once


def run_sampled(workspace, *command, needs=None):
    """A program that lacks what it `needs` says so, and may be gone before the first sample."""
    recording = workspace.record(*command, rate=RATE)
    if needs and recording.stdout == "unavailable\n":
        pytest.skip(f"needs {needs}")
    assert "cannot record" not in recording.summary
    assert "rec: 0 samples" not in recording.summary
    return recording.stdout


def table(text):
    return {name: [int(n) for n in rest] for name, *rest in map(str.split, text.splitlines())}


def faulty(rows):
    return {name: row for name, row in rows.items() if any(row)}


def rec(capture, *words):
    return ("rec", "-r", RATE, "--capture", capture, *words)


def say(process, line=""):
    process.stdin.write(f"{line}\n")
    process.stdin.flush()
    return process.stdout.readline()


def children(pid):
    return [int(word) for word in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def sampler_of(recorder):
    def find():
        names = {Path(f"/proc/{pid}/comm").read_text(): pid for pid in children(recorder.pid)}
        return names.get("rawprof-sampler\n")

    return wait_until(find, "the sampler")


def is_traced(pid):
    return "TracerPid:\t0\n" not in Path(f"/proc/{pid}/status").read_text()


def test_waits_neither_fail_nor_end_early_nor_start_again(workspace, capture, user, build):
    rows = table(run_sampled(workspace, build("waits.c"), 16, 2))
    assert len(rows) == 16
    for name, row in faulty(rows).items():
        assert row == [0, 0, 1], name
        # As docs/guarantees.md says, it can take one such stop to show that a read has a time-out.
        if (name, capture) == ("read", "stop"):
            continue
        # A hypervisor's pause, which no counter shows, makes one call in 7,000 look doubled. A stop
        # that comes too soon after a time-out doubles one in 300. More calls tell which it was.
        wrong, early, doubled = table(run_sampled(workspace, build("waits.c"), 2000, 2, name))[name]
        assert (wrong, early) == (0, 0) and doubled <= 2, name


@pytest.mark.slow
def test_a_time_out_that_has_just_run_out_is_not_started_again(workspace, build):
    # On one core the sampler often takes the core from a thread that is on its way out of the call.
    # A stop there doubles one call in 500. A hypervisor's pauses make one in 7,000 look doubled.
    one_core = ("taskset", "-c", min(os.sched_getaffinity(0)))
    waits = (build("waits.c"), 10_000, 2, "io_getevents")
    result = workspace.run(*one_core, *rec("stop", "--", *waits))
    assert "rec: 0 samples" not in result.stderr
    wrong, early, doubled = table(result.stdout)["io_getevents"]
    assert (wrong, early) == (0, 0) and doubled <= 8


def test_transfers_are_whole(workspace, capture, user, build):
    rows = table(run_sampled(workspace, build("transfers.c"), 100))
    assert len(rows) == 16
    assert faulty(rows) == {}


def test_own_signals_interrupt_and_come_once(workspace, capture, build):
    rows = table(run_sampled(workspace, build("own_signals.c"), 250))
    assert rows == {"numbered": [0], "wait": [0], "write": [0]}


def test_a_reset_reaches_the_sender(workspace, capture, build):
    assert run_sampled(workspace, build("resets.c"), 400) == "hidden 0\n"


def test_a_write_that_moved_data_raises_no_sigpipe(workspace, capture, build):
    assert run_sampled(workspace, build("broken_pipes.c"), 300) == "failed 0 signals 0\n"


def test_a_ring_waits_for_its_completions(workspace, capture, build):
    printed = run_sampled(workspace, build("rings.c"), 600, needs="the io_uring of Linux 5.17")
    assert printed == "early 0 0\n"


def test_a_file_server_that_honours_interrupts(workspace, capture, build):
    (workspace / "mount").mkdir()
    printed = run_sampled(
        workspace, build("fuse.c"), "mount", 1000, needs="the right to mount FUSE"
    )
    assert printed == "failed 0\n"


def test_leak_sanitizer_can_trace_the_program(workspace, capture):
    program = workspace.compile(HARM / "leak_checks.c", "-fsanitize=leak", "-ldl", compiler="gcc")
    assert workspace.record(program, 40, rate=1000).stdout == "leaks 0\n"


@pytest.mark.skipif(not IS_ROOT, reason="only root can join groups")
def test_a_user_of_many_groups(workspace, capture, build):
    groups = range(1_500_000_000, 1_500_001_000)
    recording = workspace.record(build("own_signals.c"), 100, rate=RATE, extra_groups=groups)
    assert table(recording.stdout) == {"numbered": [0], "wait": [0], "write": [0]}
    assert recording.query("SELECT count(*) FROM samples")[0][0] > 0


def test_two_recordings_at_once(workspace, user, python):
    program = start_stream(workspace, python)
    commands = [rec("stop", "-p", program.pid, "-d", 0.4, "-o", name) for name in "ab"]
    for recorder in [workspace.start(*command) for command in commands]:
        summary = recorder.communicate()[1]
        assert recorder.returncode == 0, summary
        assert "cannot" not in summary
    assert program.communicate()[0] == UNHARMED


def test_exec_by_one_thread_while_others_are_traced(workspace, capture, build):
    assert run_sampled(workspace, build("exec_race.c"), 100) == "done\n"


def test_exceptions(workspace, capture, build):
    assert run_sampled(workspace, build("exceptions.cc")) == "caught 20000 unwound 200000\n"


@pytest.mark.parametrize("open_files", [1024, 32])
@pytest.mark.parametrize("kind", ["threads", "forks", "spawns", "pools", "libraries", "deaths"])
def test_storms(workspace, capture, python, libnative, kind, open_files):
    command = rec(capture, "--", python, HARM / "storms.py", kind, 0.4, libnative)
    limit = f'ulimit -n {open_files}; exec "$@"'
    recorder = workspace.start("sh", "-c", limit, "sh", *command, stdin=PIPE)
    assert recorder.stdout.readline() == "calm\n"
    assert say(recorder) == "wrong 0\n"
    # The standard streams, those of bpf, and a few for the one process and thread that are left.
    folder = f"/proc/{sampler_of(recorder)}/fd"
    wait_until(lambda: len(os.listdir(folder)) <= 22, "the sampler to close descriptors")
    summary = recorder.communicate()[1]
    assert recorder.returncode == 0, summary
    assert "cannot" not in summary


def test_threads_in_uninterruptible_sleep_hold_nothing_up(workspace, capture, build):
    recorder = workspace.start(*rec(capture, "--", build("stuck.c")), stdin=PIPE)
    assert recorder.stdout.readline() == "stuck\n"
    size = (workspace / "run.raw").stat().st_size
    wait_until(lambda: (workspace / "run.raw").stat().st_size > size, "more samples")
    assert recorder.communicate()[0] == "done\n"
    assert recorder.returncode == 0


def test_an_output_that_nobody_reads_holds_no_thread(workspace, capture, user, python):
    workspace.run("mkfifo", "slow")
    with open(os.open(workspace / "slow", os.O_RDWR | os.O_NONBLOCK), "wb", buffering=0) as fifo:
        while fifo.write(bytes(4096)):
            pass
        command = rec(capture, "-o", "slow", "--", python, HARM / "stream.py")
        recorder = workspace.start(*command, stdin=PIPE)
        assert recorder.stdout.readline() == "ready\n"
        for _ in range(100):
            assert say(recorder) == "alive\n"
        recorder.stdin.close()
        assert recorder.stdout.readline() == UNHARMED
        assert recorder.poll() is None
        # The first request waits for the output, and a later one does not.
        wait_until(lambda: recorder.terminate() or recorder.poll(), "rec to give up")
        assert recorder.returncode == -signal.SIGTERM


def start_stream(workspace, python):
    program = workspace.start(python, HARM / "stream.py", stdin=PIPE)
    assert program.stdout.readline() == "ready\n"
    return program


@pytest.mark.parametrize("rounds", [24, pytest.param(1000, marks=pytest.mark.slow)])
@pytest.mark.pythons("3.12", only=True)
def test_ending_rec_at_any_moment(workspace, capture, user, python, rounds):
    program = start_stream(workspace, python)
    chance = random.Random(rounds)
    for number in range(rounds):
        ending = (signal.SIGINT, signal.SIGTERM, signal.SIGKILL)[number % 3]
        recorder = workspace.start(*rec(capture, "-p", program.pid))
        time.sleep(chance.uniform(0, 0.06))
        (os.killpg if number % 2 else os.kill)(recorder.pid, ending)
        messages = recorder.communicate()[1]
        assert recorder.returncode in (0, -ending), messages
        assert say(program) == "alive\n"
        wait_until(lambda: not is_traced(program.pid), "the sampler to let go")
    assert program.communicate()[0] == UNHARMED


@pytest.mark.parametrize("stop", [signal.SIGTSTP, signal.SIGSTOP])
def test_suspending_rec_leaves_the_program_running(workspace, capture, python, stop):
    program = start_stream(workspace, python)
    # SIGTSTP does not stop a group that has a session to itself.
    recorder = workspace.start(
        *rec(capture, "-p", program.pid), start_new_session=False, preexec_fn=os.setpgrp
    )
    sampler = sampler_of(recorder)
    wait_until(lambda: os.getsid(sampler) == sampler, "the recording to begin")
    for _ in range(10):
        os.killpg(recorder.pid, stop)
        assert os.WIFSTOPPED(os.waitpid(recorder.pid, os.WUNTRACED)[1])
        assert say(program) == say(program) == "alive\n"
        os.killpg(recorder.pid, signal.SIGCONT)
    assert program.communicate()[0] == UNHARMED
    assert recorder.wait() == 0


def test_fresh_children_keep_their_privileges(workspace, capture, user, build):
    program = build("fresh_children.c")
    if user != "nobody" or os.statvfs(workspace.path).f_flag & os.ST_NOSUID:
        copy = "/bin/true"
    else:
        copy = workspace / "set-id"
        copy.write_bytes(program.read_bytes())
        os.chown(copy, 1, 1)
        copy.chmod(0o4755)
    printed = workspace.record(program, 100, copy, rate=RATE).stdout
    assert printed == "untraceable 0 unprivileged 0\n"
