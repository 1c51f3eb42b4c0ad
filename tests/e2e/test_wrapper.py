"""Around a command, rec cannot be told from the command itself."""

import os
import resource
import shlex
import signal
import subprocess

import pytest

from harness import wait_until

pytestmark = pytest.mark.pythons("3.12", only=True)

TIDY = """if 1:
    import signal, sys, time
    def tidy(number, _):
        seen.append(number)
    seen = []
    signal.signal(int(sys.argv[1]), tidy)
    print("ready", flush=True)
    while not seen: sum(range(999))
    time.sleep(0.2)
    print(len(seen))
    sys.exit(7)"""


@pytest.fixture
def rec(capture):
    return ("rec", "-r", 5000, "--capture", capture, "--")


@pytest.mark.parametrize("status", [0, 3, 125, 255])
def test_exit_status(workspace, rec, status):
    workspace.run(*rec, "sh", "-c", f"exit {status}", status=status)


@pytest.mark.parametrize("name", ["TERM", "KILL", "SEGV", "PIPE"])
def test_death_by_a_signal(workspace, rec, name):
    script = f"ulimit -c 0; kill -{name} $$"
    workspace.run(*rec, "sh", "-c", script, status=-signal.Signals[f"SIG{name}"])
    assert "DONE" in workspace.run("symb", "--chunks").stdout


@pytest.mark.parametrize("crash", ["os.abort()", "threading.Thread(target=os.abort).start()"])
def test_a_core_dump_is_the_commands_and_whole(workspace, rec, python, crash):
    def allow_cores():
        resource.setrlimit(resource.RLIMIT_CORE, (resource.getrlimit(resource.RLIMIT_CORE)[1],) * 2)

    def cores(*wrapper):
        code = f"import os, threading; ballast = b'%d,' % 42 * 10**7; {crash}"
        workspace.run(*wrapper, python, "-c", code, status=-signal.SIGABRT, preexec_fn=allow_cores)
        found = list(workspace.path.glob("core*"))
        are_whole = [b"42," * 10**7 in path.read_bytes() for path in found]
        for path in found:
            path.unlink()
        return are_whole

    bare = cores()
    if not bare:
        pytest.skip("this system writes no core file beside a program")
    assert cores(*rec) == bare == [True]


def test_a_command_that_cannot_start_loses_no_earlier_recording(workspace, rec):
    workspace.run(*rec, "true")
    earlier = (workspace / "run.raw").read_bytes()
    assert "absent" in workspace.run(*rec, "absent", status=127).stderr
    assert "Permission denied" in workspace.run(*rec, "./run.raw", status=126).stderr
    [line] = workspace.run(
        "rec", "-o", "no/where", "--", "touch", "ran", status=125
    ).stderr.splitlines()
    assert "cannot write no/where" in line
    assert os.listdir(workspace.path) == ["run.raw"]
    workspace.run(*rec, "true")
    assert (workspace / "run.raw.old").read_bytes() == earlier
    assert (workspace / "run.raw").stat().st_mode & 0o777 == 0o600


def test_it_inherits_what_it_would_have(workspace, rec, user):
    def prepare():
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_NOFILE, (100, 1000))

    with open(os.devnull) as extra:
        options = {"preexec_fn": prepare, "pass_fds": [extra.fileno()], "input": "a\0b\n"}
        for probe in (
            ("ls", "/proc/self/fd"),
            ("grep", "-E", "^(Sig[BIC]|Cpus_allowed|Umask|NoNewPrivs)", "/proc/self/status"),
            ("cat", "/proc/self/limits", "/proc/self/environ", "/proc/self/timerslack_ns", "-"),
            ("nice",),
        ):
            bare = workspace.run(*probe, **options).stdout
            assert workspace.run(*rec, *probe, **options).stdout == bare != ""


@pytest.mark.parametrize("send", [os.kill, os.killpg])
@pytest.mark.parametrize("name", ["INT", "TERM", "HUP", "USR1"])
def test_a_signal_comes_once_and_clean_up_finishes(workspace, rec, python, name, send):
    number = signal.Signals[f"SIG{name}"]
    recorder = workspace.start(*rec, python, "-c", TIDY, int(number))
    assert recorder.stdout.readline() == "ready\n"
    send(recorder.pid, number)
    assert (recorder.communicate()[0], recorder.returncode) == ("1\n", 7)


def test_it_leaves_no_process_for_init_to_reap(workspace, rec, python):
    adopter = """if 1:
        import ctypes, os, subprocess, sys
        PR_SET_CHILD_SUBREAPER = 36
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
        for _ in range(20):
            subprocess.run(sys.argv[1:], check=True)
        try:
            print(os.wait())
        except ChildProcessError:
            print("none")"""
    assert workspace.run(python, "-c", adopter, *rec, "true").stdout == "none\n"


def test_a_reader_sees_the_end_when_the_command_closes_its_output(workspace, rec):
    recorder = workspace.start(
        *rec, "sh", "-c", "echo bye; exec >&-; read x", stdin=subprocess.PIPE
    )
    assert recorder.stdout.read() == "bye\n"
    assert recorder.poll() is None


def test_the_repl_in_a_terminal(workspace, terminal, rec, python):
    terminal.enter(shlex.join(map(str, (*rec, python.executable, "-q"))))
    terminal.wait_for(">>>")
    terminal.enter("open('busy', 'w').close(); all(iter(lambda: 1, 0))")
    wait_until((workspace / "busy").exists, "the loop")
    for count in (1, 2):
        terminal.press("C-z")
        terminal.wait_for("Stopped", count)
        terminal.enter("fg")
        wait_until(lambda: "rec" in terminal.tmux("display", "-p", "#{pane_current_command}"), "fg")
    terminal.press("C-c")
    terminal.wait_for("KeyboardInterrupt\n>>>")
    terminal.enter("exit(6 * 7)")
    terminal.wait_for("rec: ")
    terminal.enter("echo status $?")
    terminal.wait_for("status 42")
