"""Requests that await two calls and then compute. Usage: shop.py SECONDS [IDLE]

Known answer: under `request`, task time is 60 % `quote`, 30 % `reserve` and 10 % `render`, which
alone runs. A busy machine stretches them, so the times that they took are printed as JSON,
after the CPU time of `render`.
IDLE more tasks wait in `parked` throughout.
"""

import asyncio
import json
import sys
import time

taken = {"quote": 0.0, "reserve": 0.0, "render": 0.0}
render_cpu = []


async def quote():
    start = time.monotonic()
    await asyncio.sleep(0.12)
    taken["quote"] += time.monotonic() - start


async def reserve():
    start = time.monotonic()
    await asyncio.sleep(0.06)
    taken["reserve"] += time.monotonic() - start


def render():
    start, start_cpu = time.monotonic(), time.thread_time()
    while time.monotonic() < start + 0.02:
        sum(range(2000))
    render_cpu.append(time.thread_time() - start_cpu)
    taken["render"] += time.monotonic() - start


async def request():
    await asyncio.gather(quote(), reserve())
    render()


async def parked(closing):
    await closing.wait()


async def serve(seconds, idle=0):
    closing = asyncio.Event()
    waiting = [asyncio.ensure_future(parked(closing)) for _ in range(int(idle))]
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        await request()
    closing.set()
    await asyncio.gather(*waiting)


asyncio.run(serve(*map(float, sys.argv[1:])))
print(sum(render_cpu))
print(json.dumps(taken))
