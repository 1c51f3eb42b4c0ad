"""Trio. Known answer: under `main`, `slow` and `quick` wait for the times that are printed."""

import json

import trio

taken = {"slow": 0.0, "quick": 0.0}


async def wait(name, seconds):
    start = trio.current_time()
    await trio.sleep(seconds)
    taken[name] += trio.current_time() - start


async def slow():
    await wait("slow", 0.6)


async def quick():
    await wait("quick", 0.3)


async def main():
    for _ in range(3):
        async with trio.open_nursery() as nursery:
            nursery.start_soon(slow)
            nursery.start_soon(quick)


trio.run(main)
print(json.dumps(taken))
