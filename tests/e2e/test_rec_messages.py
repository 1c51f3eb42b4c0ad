"""What rec says when a recording ends, or cannot begin."""

import os
import re
import signal
from subprocess import PIPE

import pytest

from harness import wait_until

JARGON = re.compile(r"torn|held|late\b|cut short|its entry|capture")


def closing_lines(workspace, *arguments, status=0):
    rec = workspace.run("rec", "--capture", "stop", *arguments, status=status)
    return rec.stderr.splitlines()


def test_the_default_is_what_was_recorded_and_what_to_type(workspace):
    lines = closing_lines(workspace, "sleep", 0.2)
    assert re.match(r"rec: \d+ samples? of 1 thread in 1 process over [\d.]+ s", lines[0])
    assert re.fullmatch(r"rec: wrote [\d.]+ kB to run\.raw", lines[1])
    assert lines[-1] == "rec: to see where the time went, type next: conv"
    assert not JARGON.search("\n".join(lines))


def test_verbose_adds_the_counters(workspace):
    said = "\n".join(closing_lines(workspace, "-v", "sleep", 0.3))
    assert "capture stop" in said and "held" in said and "next: conv" in said


@pytest.mark.parametrize(
    ("output", "command"), [("my run's.raw", "conv 'my run'\\''s.raw'"), ("-x", "conv ./-x")]
)
def test_the_next_command_is_fit_to_paste(workspace, output, command):
    assert closing_lines(workspace, "-o", output, "sleep", 0.3)[-1].endswith(f"next: {command}")


def test_few_samples_are_called_rough(workspace):
    assert "only rough figures" in closing_lines(workspace, "-r", 20, "sleep", 0.2)[-2]


def test_missed_samples_are_a_warning(workspace):
    command = ("sh", "-c", "sleep 0.1; echo $PPID; read _")
    rec = workspace.start("rec", "--capture", "stop", *command, stdin=PIPE)
    sampler = int(rec.stdout.readline())
    os.kill(sampler, signal.SIGSTOP)
    workspace.run("sleep", 0.3)
    os.kill(sampler, signal.SIGCONT)
    assert re.search(r"warning: \d+ % of the samples were missed", rec.communicate("\n")[1])


def test_a_command_that_fails_at_once(workspace):
    def said():
        return closing_lines(workspace, "sh", "-c", "exit 3", status=3)

    # On a loaded machine even this can take long, and is then an ordinary run.
    (line,) = wait_until(lambda: "after only" in (lines := said())[0] and lines, "a quick run")
    assert "the command failed with status 3" in line


def test_no_samples(workspace):
    sleeper = workspace.start("sleep", 100)
    wait_until(lambda: "(sleep) S" in (workspace / f"/proc/{sleeper.pid}/stat").read_text(), "it")
    (line,) = closing_lines(workspace, "--no-idle", "-r", 1000, "-d", "100ms", "-p", sleeper.pid)
    assert "no samples" in line and "leave out --no-idle" in line


def test_a_bpf_recording_is_said_to_hold_kernel_addresses(workspace, bpf_works):
    assert "holds kernel addresses" in workspace.run("rec", "sleep", 0.3).stderr


@pytest.mark.parametrize(
    ("word", "status", "advice"),
    [
        ("1234", 127, "type `rec -p 1234`"),
        ("python app.py", 127, "leave out the quotes: `rec -- python app.py`"),
        ("app.py", 127, "put `python` before it"),
        ("./app.py", 126, "put `python` before it"),
        ("my app.py", 127, "put `python` before it"),
        ("absent", 127, "No such file or directory"),
    ],
)
def test_a_command_that_cannot_run_gets_one_hint(workspace, word, status, advice):
    (workspace / "app.py").touch()
    (workspace / "my app.py").touch()
    (line,) = closing_lines(workspace, word, status=status)
    assert line.endswith(advice)
