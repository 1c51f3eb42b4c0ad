"""An empty folder in which a test runs commands, as some user."""

import os
import pwd
import shlex
import signal
import subprocess
import time
from pathlib import Path

from .interpreters import Interpreter
from .places import BIN, require_tool
from .recording import Recording
from .stage import SANITIZER_REPORT

# Far above any honest run on a loaded machine: it only turns a hang into a failure.
TIMEOUT = 120


def wait_until(condition, what):
    """Polls until `condition()` is true, and returns its value."""
    deadline = time.monotonic() + TIMEOUT
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.01)
    return value


def until_exists(name):
    """A command that runs until there is such a file."""
    return ("sh", "-c", 'until [ -e "$0" ]; do sleep 0.05; done', name)


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] not in "ZX"
    except (FileNotFoundError, ProcessLookupError):
        return False


class Workspace:
    """Commands run in `path`, with rec, symb and conv first on PATH.

    The words of a command may be strings, numbers, paths and interpreters. `workspace / "name"`
    is a path in the folder.
    """

    def __init__(self, stage, user=None, capture=None):
        self.path = stage.new_folder("work")
        self.capture = capture
        self._stage = stage
        self._account = pwd.getpwnam(user) if user else None
        self._processes = []
        if self._account:
            os.chown(self.path, self._account.pw_uid, self._account.pw_gid)
        self.bin = self._reachable(BIN)
        self.env = {**os.environ, "PATH": f"{self.bin}{os.pathsep}{os.environ['PATH']}"}
        self.env.update(stage.sanitizer_settings(), PYTHONDONTWRITEBYTECODE="1")
        if self._account:
            self.env["HOME"] = str(self.path)

    def __truediv__(self, name):
        return self.path / name

    def _reachable(self, word):
        """Returns `word`, or a copy of what it names if this workspace's user needs one."""
        if self._account and isinstance(word, Interpreter):
            prefix = self._stage.publish_folder(word.prefix)
            if prefix != word.prefix:
                # The copy's run path still names the original libpython.
                self.env["LD_LIBRARY_PATH"] = str(prefix / "lib")
            return prefix / word.executable.relative_to(word.prefix)
        if self._account and isinstance(word, Path):
            return self._stage.publish(word)
        return word

    def _spell(self, word):
        return str(word) if isinstance(word, (int, float)) else os.fspath(self._reachable(word))

    def put_on_path(self, name, program):
        """Makes the command `name` run `program`."""
        folder = self._stage.new_folder("path")
        (folder / name).symlink_to(self._spell(program))
        self.env["PATH"] = f"{folder}{os.pathsep}{self.env['PATH']}"

    def start(self, *command, env=None, **options):
        """Returns a Popen, by default with text pipes. It is killed when the test ends."""
        argv = [self._spell(word) for word in command]
        defaults = {
            "cwd": self.path,
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
            "start_new_session": True,
        }
        if options.get("text", True):
            defaults.update(encoding="utf-8", errors="surrogateescape")
        if self._account:
            defaults.update(user=self._account.pw_uid, group=self._account.pw_gid, extra_groups=[])
        process = subprocess.Popen(argv, env={**self.env, **(env or {})}, **{**defaults, **options})
        self._processes.append(process)
        return process

    def run(self, *command, status=0, input=None, timeout=TIMEOUT, **options):
        """Returns a CompletedProcess, having checked its exit status unless that is None.

        Pass text=False for bytes. A sanitizer's report on standard error fails the test.
        """
        if input is not None:
            options["stdin"] = subprocess.PIPE
        process = self.start(*command, **options)
        stdout, stderr = process.communicate(input, timeout)
        messages = os.fsdecode(stderr or "")
        story = f"{shlex.join(process.args)} exited with {process.returncode}:\n{messages}"
        assert not SANITIZER_REPORT.search(messages), story
        assert status in (None, process.returncode), story
        return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)

    def record(self, *command, rate=1000, flags=(), output="run.raw", **options):
        """Runs the command under rec, and returns the Recording. `options` are those of run."""
        capture = ("--capture", self.capture) if self.capture else ()
        rec = ("rec", "--verbose", "-o", output, "-r", rate, *capture, *flags)
        return Recording(self, self / output, self.run(*rec, "--", *command, **options))

    def compile(self, source, *flags, output=None, compiler="cc"):
        """Builds a C file, optimized, with debug information and without frame pointers."""
        target = self / (output or Path(source).stem)
        defaults = ("-O2", "-g", "-fomit-frame-pointer", "-D_GNU_SOURCE")
        self.run(require_tool(compiler), *defaults, source, *flags, "-o", target)
        return target

    def compile_library(self, source, *flags, output=None, compiler="cc"):
        output = output or f"lib{Path(source).stem}.so"
        return self.compile(source, "-shared", "-fPIC", *flags, output=output, compiler=compiler)

    def close(self):
        """Kills what still runs, with the process group that it leads."""
        while self._processes:
            with self._processes.pop() as process:
                # Until it is waited for, its id cannot have passed to another process.
                if process.returncode is None:
                    leads_group = os.getpgid(process.pid) == process.pid
                    (os.killpg if leads_group else os.kill)(process.pid, signal.SIGKILL)
