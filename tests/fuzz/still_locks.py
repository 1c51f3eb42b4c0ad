"""One thread inside locks of each kind, with variables of each kind, for fuzz_hangs.c."""

import collections
import contextlib
import ctypes
import os
import struct
import sys
import sysconfig
import threading
import time
from typing import Any, Iterator  # noqa: UP035 (for Python 3.8)


class Entering:
    def __enter__(self) -> None:
        runtime = ctypes.addressof(ctypes.c_char.in_dll(ctypes.pythonapi, "_PyRuntime"))
        is_free_threaded = bool(sysconfig.get_config_var("Py_GIL_DISABLED"))
        os.write(1, struct.pack("=3Q", sys.hexversion, is_free_threaded, runtime))
        time.sleep(100_000)

    def __exit__(self, *_: object) -> None:
        pass


@contextlib.contextmanager
def guarded(lock: Any) -> Iterator[None]:
    with lock:
        yield


def innermost(*values: object) -> None:
    first, second, third = threading.Lock(), threading.Lock(), threading.RLock()
    with first, guarded(second), third, Entering():
        print(lambda: values)


def hold(numbers: object, texts: object, tables: object) -> None:
    condition = threading.Condition(threading.Lock())
    with condition:
        innermost(collections.Counter(a=1), sys.version_info)


def pose_as(function: Any, file: str, name: str) -> Any:
    """The readers know these frames by their names, so one thread can be in them all."""
    function.__code__ = function.__code__.replace(co_filename=file, co_name=name)
    if sys.version_info >= (3, 11):
        function.__code__ = function.__code__.replace(co_qualname=name)
    return function


class ModuleLock:
    def __init__(self) -> None:
        self.name, self.owner = "module", threading.get_ident()

    def acquire(self) -> None:
        hold((1, -(10**30), 0.5, 2j, True), ["é€😀", b"\0", bytearray(9)], {"a": {1}, 2: None})


def join(_thread: object, _timeout: object) -> None:
    pose_as(ModuleLock.acquire, "<frozen importlib._bootstrap>", "acquire")(ModuleLock())


pose_as(join, "threading.py", "join")(threading.current_thread(), None)
