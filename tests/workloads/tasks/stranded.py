"""A task outlives its loop's run, and a forked child inherits it.

Known answer: it waits only in the parent, and only while the loop runs. That time is printed.
"""

import asyncio
import os
import time


async def main():
    task = asyncio.create_task(asyncio.sleep(1000), name="left behind")
    await asyncio.sleep(0.1)
    if not os.fork():
        time.sleep(0.3)
        os._exit(0)
    await asyncio.sleep(0.2)
    return task


start = time.monotonic()
kept = asyncio.new_event_loop().run_until_complete(main())
print(time.monotonic() - start, flush=True)
time.sleep(0.4)
os.wait()
os._exit(0)
