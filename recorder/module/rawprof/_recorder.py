"""Finding `rec`, and running it as a child that records this process."""

import os
import shutil
import subprocess
import tempfile
import warnings
from typing import List

from ._errors import RecordingError
from ._yama import allow_tracer, allow_tracer_after_fork

_CREATE_NO_WINDOW = 0x08000000


def _is_ours(program: str) -> bool:
    """SoX has a `rec` too, which would record the microphone."""
    try:
        version = subprocess.check_output(
            [program, "--version"], stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL, timeout=30
        )
    except (OSError, subprocess.SubprocessError):
        return False
    return b"rawprof" in version.split(b":")[-1]


def find_rec() -> str:
    chosen = os.environ.get("RAWPROF_REC")
    if chosen:
        return chosen
    bundled = os.path.join(os.path.dirname(os.path.abspath(__file__)), "bin")
    found = shutil.which(os.path.join(bundled, "rec.exe" if os.name == "nt" else "rec"))
    found = found or shutil.which("rawprof-rec")
    if found:
        return found
    for folder in os.get_exec_path():
        found = shutil.which("rec", path=folder)
        if found and _is_ours(found):
            return found
    raise RecordingError("cannot find rawprof's rec: put it on PATH, or name it in RAWPROF_REC")


class Recorder:
    """A running `rec`. It ends when its standard input closes, so it never outlives its owner."""

    def __init__(self, flags: List[str]) -> None:
        command = [find_rec(), "--pid", str(os.getpid()), "--supervised", "-q", *flags]
        self.owner = os.getpid()
        # A pipe could fill up, with nobody reading it.
        self._messages = tempfile.TemporaryFile()  # noqa: SIM115
        # rec's id is not known until it runs, and by then it needs the permission.
        allow_tracer(self.owner)
        try:
            # Apart from the terminal, so that Ctrl-C is the program's to handle.
            self._process = subprocess.Popen(
                command,
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._messages,
                start_new_session=os.name != "nt",
                creationflags=_CREATE_NO_WINDOW if os.name == "nt" else 0,
            )
        except (OSError, ValueError) as error:
            allow_tracer(0)
            self._messages.close()
            raise RecordingError(f"cannot run {command[0]}: {error}") from error
        allow_tracer(self._process.pid)
        if "--no-subprocesses" not in flags:
            allow_tracer_after_fork(self._process.pid)
        self._wait_until_recording()

    def _wait_until_recording(self) -> None:
        assert self._process.stdout
        try:
            is_recording = self._process.stdout.readline().strip() == b"recording"
        except BaseException:
            self._end()
            raise
        if not is_recording:
            raise RecordingError(self._end() or self._describe_exit())

    def _close_pipes(self) -> None:
        for pipe in self._process.stdin, self._process.stdout:
            if pipe:
                pipe.close()

    def _end(self) -> str:
        """Waits for rec to end, and returns its messages."""
        # A forked child may hold the pipe open, so where there are signals, one is used.
        if os.name == "nt":
            self._close_pipes()
        else:
            self._process.terminate()
        self._process.wait()
        self._close_pipes()
        allow_tracer(0)
        with self._messages:
            self._messages.seek(0)
            return self._messages.read().decode(errors="replace").strip()

    def _describe_exit(self) -> str:
        status = self._process.returncode
        return f"rec was killed by signal {-status}" if status < 0 else f"rec exited with {status}"

    def finish(self) -> None:
        messages = self._end()
        if self._process.returncode:
            raise RecordingError(messages or self._describe_exit())
        if messages:
            warnings.warn(messages, RuntimeWarning, stacklevel=3)

    def disown(self) -> None:
        """In a forked child: lets go of what was inherited, and leaves rec running."""
        self._close_pipes()
        self._messages.close()
        self._process.returncode = 0
