"""Trio. Known answer: under `main`, `slow` waits twice as long as `quick`."""

import trio


async def slow():
    await trio.sleep(0.6)


async def quick():
    await trio.sleep(0.3)


async def main():
    for _ in range(3):
        async with trio.open_nursery() as nursery:
            nursery.start_soon(slow)
            nursery.start_soon(quick)


trio.run(main)
