"""Tasks of one library that stand still, for fuzz_tasks.c. Usage: still_tasks.py LIBRARY"""

import asyncio
import ctypes
import importlib
import os
import struct
import sys
import sysconfig
import time
from typing import Any, AsyncIterator  # noqa: UP035 (for Python 3.8)

LONG = 100_000


def stand_still(*_: object) -> None:
    runtime = ctypes.addressof(ctypes.c_char.in_dll(ctypes.pythonapi, "_PyRuntime"))
    is_free_threaded = bool(sysconfig.get_config_var("Py_GIL_DISABLED"))
    os.write(1, struct.pack("=3Q", sys.hexversion, is_free_threaded, runtime))
    time.sleep(LONG)


async def rows() -> AsyncIterator[None]:
    await asyncio.shield(asyncio.gather(asyncio.sleep(LONG), asyncio.sleep(LONG)))
    yield


async def reader() -> None:
    async for _ in rows():
        pass


async def grouped() -> None:
    async with asyncio.TaskGroup() as group:
        group.create_task(asyncio.wait_for(asyncio.create_task(reader()), LONG))


async def with_asyncio() -> None:
    child = grouped() if hasattr(asyncio, "TaskGroup") else asyncio.wait_for(reader(), LONG)
    task = asyncio.create_task(child)
    task.add_done_callback(print)
    asyncio.get_running_loop().call_later(0.2, stand_still)
    await asyncio.wait([task])


async def with_trio(trio: Any) -> None:
    async def later() -> None:
        await trio.sleep(0.2)
        stand_still()

    async with trio.open_nursery() as nursery:
        nursery.start_soon(trio.sleep, LONG)
        nursery.start_soon(later)


library = importlib.import_module(sys.argv[1])
if sys.argv[1] == "gevent":
    library.joinall([library.spawn(library.sleep, LONG), library.spawn_later(0.2, stand_still)])
elif sys.argv[1] == "trio":
    library.run(with_trio, library)
else:
    library.run(with_asyncio())
