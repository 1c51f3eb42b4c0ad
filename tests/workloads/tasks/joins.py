"""Tasks that wait for ever in every way. Usage: joins.py [uvloop]

Known answer: each `by_NAME` awaits `leaf` through NAME, and does nothing else. `in_group_body`
waits in a sleep of its own, and so awaits no task. Prints `ready` and its id once all stand still,
and ends with its standard input.
"""

import asyncio
import os
import sys
import threading
import types

LONG = 1000


async def leaf():
    await asyncio.sleep(LONG)


async def by_task():
    await asyncio.create_task(leaf(), name="child of by_task")


async def by_gather():
    await asyncio.gather(*(leaf() for _ in range(5)))


async def by_wait():
    await asyncio.wait([asyncio.create_task(leaf())], timeout=LONG)


async def by_wait_for():
    await asyncio.wait_for(asyncio.create_task(leaf()), LONG)


async def by_shield():
    await asyncio.shield(leaf())


async def by_all_at_once():
    await asyncio.wait_for(asyncio.shield(asyncio.gather(asyncio.gather(leaf()))), LONG)


async def by_second_callback():
    task = asyncio.create_task(leaf())
    task.add_done_callback(print)
    await task


async def by_group():
    async with asyncio.TaskGroup() as group:
        group.create_task(leaf())


async def in_group_body():
    async with asyncio.TaskGroup() as group:
        group.create_task(leaf(), name="unawaited")
        await asyncio.sleep(LONG)


async def rows():
    yield await leaf()


async def by_async_generator():
    async for _ in rows():
        pass


class Awaitable:
    def __await__(self):
        return (yield from leaf().__await__())


async def by_awaitable():
    await Awaitable()


@types.coroutine
def old_style():
    yield from leaf()


async def by_generator():
    await old_style()


class Task(asyncio.Task):
    pass


async def by_subclass():
    await Task(leaf())


async def on_other_thread():
    await leaf()


async def main():
    ways = [way for name, way in globals().items() if name.startswith("by_")] + [in_group_body]
    if sys.version_info < (3, 11):
        ways = [way for way in ways if "group" not in way.__name__]
    tasks = [asyncio.create_task(way(), name=way.__name__) for way in ways]
    threading.Thread(target=lambda: run(on_other_thread()), name="other", daemon=True).start()
    await asyncio.sleep(0.3)
    print("ready", os.getpid(), len(tasks), flush=True)
    await asyncio.get_running_loop().run_in_executor(None, sys.stdin.read)
    os._exit(0)


run = __import__(sys.argv[1]).run if sys.argv[1:] else asyncio.run
run(main())
