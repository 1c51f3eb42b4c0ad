"""Recording the calling process, and pausing any recording of it."""

import atexit
import contextlib
import os
from typing import TYPE_CHECKING, Iterator, List, Mapping, Optional, Union

from ._errors import RecordingError
from ._protocol import MARKER, PAUSED, SHARED

if TYPE_CHECKING:
    from ._recorder import Recorder

_Path = Union[str, "os.PathLike[str]"]

# At most one recorder. A place is taken with None while it starts.
_running: List[Optional["Recorder"]] = []


def start(
    output: _Path = "run.raw",
    *,
    rate: Optional[int] = None,
    capture: Optional[str] = None,
    native: bool = True,
    idle: bool = True,
    subprocesses: bool = True,
    tags: Optional[Mapping[str, object]] = None,
) -> None:
    """Runs `rec` on this process, and returns once it samples. The options are those of `rec`."""
    from ._recorder import Recorder  # Programs that only set tags need not import subprocess.

    flags = ["--output", os.path.abspath(output)]
    flags += [] if rate is None else ["--rate", str(rate)]
    flags += [] if capture is None else ["--capture", capture]
    for name, is_wanted in ("native", native), ("idle", idle), ("subprocesses", subprocesses):
        flags += [] if is_wanted else [f"--no-{name}"]
    for key, value in (tags or {}).items():
        if "=" in key:
            raise ValueError(f"the key of a recording's tag cannot hold '=': {key!r}")
        flags += ["--tag", f"{key}={value}"]

    _forget_parents_recorder()
    _running.append(None)
    try:
        if len(_running) > 1:
            raise RecordingError("this process is being recorded already: call stop() first")
        _running[0] = Recorder(flags)
    except BaseException:
        _running.pop()
        raise


def stop() -> None:
    """Ends the recording that `start` began, and returns once its file is complete."""
    _forget_parents_recorder()
    recorder = _running[0] if _running else None
    if recorder is None:
        raise RecordingError("this process has started no recording")
    del _running[0]
    recorder.finish()


@contextlib.contextmanager
def record(
    output: _Path = "run.raw",
    *,
    rate: Optional[int] = None,
    capture: Optional[str] = None,
    native: bool = True,
    idle: bool = True,
    subprocesses: bool = True,
    tags: Optional[Mapping[str, object]] = None,
) -> Iterator[None]:
    """Records a `with` block: `start` on entry, and `stop` however it is left."""
    start(
        output,
        rate=rate,
        capture=capture,
        native=native,
        idle=idle,
        subprocesses=subprocesses,
        tags=tags,
    )
    try:
        yield
    finally:
        _stop_if_running()


def pause() -> None:
    """Leaves this process out of any recording, whoever started it, until `resume`."""
    SHARED[PAUSED] = True


def resume() -> None:
    """Undoes `pause`, however often that was called."""
    SHARED[PAUSED] = MARKER


def _forget_parents_recorder() -> None:
    recorder = _running[0] if _running else None
    if recorder and recorder.owner != os.getpid():
        _running.clear()
        recorder.disown()


def _stop_if_running() -> None:
    _forget_parents_recorder()
    if _running and _running[0]:
        stop()


atexit.register(_stop_if_running)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_parents_recorder)
