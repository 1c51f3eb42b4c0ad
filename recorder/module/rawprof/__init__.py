"""Tag, pause and start rawprof's recordings from inside a Python program.

This is only an interface. `rec` does the sampling from outside, and profiles a program just as well
without it.
"""

from typing import Any

from ._errors import RecordingError
from ._recording import pause, record, resume, start, stop
from ._tags import add_tag, remove_tag, tag

__all__ = [
    "RecordingError",
    "add_tag",
    "pause",
    "record",
    "remove_tag",
    "resume",
    "start",
    "stop",
    "tag",
]


def load_ipython_extension(shell: Any) -> None:
    """Called by `%load_ext rawprof`."""
    from ._notebook import CellProfiler

    shell.register_magic_function(CellProfiler(shell).run, "cell", "rawprof")
