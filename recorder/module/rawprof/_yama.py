"""Permission to be traced by `rec`, on a Linux whose Yama module allows only ancestors."""

import contextlib
import functools
import os
import sys
from typing import Callable, Dict, Optional

_PR_SET_PTRACER = 0x59616D61
_START_TIME_FIELD = 22

# The start time of the latest rec, by its id.
_tracer: Dict[int, Optional[bytes]] = {}


@functools.lru_cache(maxsize=None)
def _load_prctl() -> Callable[..., object]:
    """Cached, so that a forked child need not enter the dynamic loader."""
    import ctypes

    prctl = ctypes.CDLL(None).prctl
    prctl.argtypes = [ctypes.c_int] + [ctypes.c_ulong] * 4
    return prctl


def allow_tracer(pid: int) -> None:
    """Lets that process and its descendants trace this one. 0 withdraws the permission."""
    if sys.platform == "linux":
        # Without Yama the call fails and is not needed. Where it is needed, rec says so.
        with contextlib.suppress(ImportError, OSError, AttributeError):
            _load_prctl()(_PR_SET_PTRACER, pid, 0, 0, 0)


def _start_time(pid: int) -> Optional[bytes]:
    try:
        with open(f"/proc/{pid}/stat", "rb") as stat:
            # The second field is a name in brackets, and may hold anything.
            return stat.read().rpartition(b")")[2].split()[_START_TIME_FIELD - 3]
    except (OSError, IndexError):
        return None


def allow_tracer_after_fork(pid: int) -> None:
    """Gives the permission in forked descendants too, for as long as that process lives."""
    _tracer.clear()
    _tracer[pid] = _start_time(pid)


def _renew_in_child() -> None:
    for pid, start_time in _tracer.items():
        # Once rec has ended, its id may belong to a stranger.
        if start_time and _start_time(pid) == start_time:
            allow_tracer(pid)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_in_child)
