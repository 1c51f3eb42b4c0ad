"""A task outlives its loop's run, and a forked child inherits it.

Known answer: it waits only while the loop runs. The child prints how long its fork took, during
which it can still have the loop. Then the parent prints how long the loop ran.
"""

import asyncio
import os
import time


async def main():
    task = asyncio.create_task(asyncio.sleep(1000), name="left behind")
    await asyncio.sleep(0.1)
    forked = time.monotonic()
    if not os.fork():
        print("child", time.monotonic() - forked, flush=True)
        time.sleep(0.3)
        os._exit(0)
    await asyncio.sleep(0.2)
    return task


start = time.monotonic()
kept = asyncio.new_event_loop().run_until_complete(main())
print("parent", time.monotonic() - start, flush=True)
time.sleep(0.4)
os.wait()
os._exit(0)
