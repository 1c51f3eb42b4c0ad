"""Tasks start, end and are cancelled as fast as they can. Usage: storm.py SECONDS

Known answer: below `family_N` there is only `child_N`, below that only `grandchild_N`, and below
that only `leaf_N`. All families have the same sizes, so they keep taking each other's memory.
"""

import asyncio
import contextlib
import random
import sys
import time

FAMILY = """
async def leaf_N():
    await asyncio.sleep(random.choice((0, 0, 0.0001, 0.002)))

async def grandchild_N():
    await leaf_N()

async def child_N():
    await random.choice(ways)(grandchild_N)

async def family_N():
    await random.choice(ways)(child_N)
"""


async def directly(function):
    await function()


async def as_task(function):
    await asyncio.create_task(function())


async def gathered(function):
    await asyncio.gather(function(), function())


async def raced(function):
    tasks = [asyncio.create_task(function()) for _ in range(2)]
    await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    for task in tasks:
        task.cancel()


async def timed_out(function):
    with contextlib.suppress(asyncio.TimeoutError):
        await asyncio.wait_for(asyncio.shield(function()), 0.0005)


async def grouped(function):
    async with asyncio.TaskGroup() as group:
        group.create_task(function())


ways = [directly, as_task, gathered, raced, timed_out]
if sys.version_info >= (3, 11):
    ways.append(grouped)
for number in range(4):
    exec(compile(FAMILY.replace("_N", f"_{number}"), "families.py", "exec"))
families = [function for name, function in list(globals().items()) if name.startswith("family_")]


async def worker(end):
    while time.process_time() < end:
        await random.choice(ways)(random.choice(families))


async def main():
    end = time.process_time() + float(sys.argv[1])
    await asyncio.gather(*(worker(end) for _ in range(4)))


asyncio.run(main())
