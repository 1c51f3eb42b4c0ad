"""One task blocks the loop. Usage: blocked_loop.py [uvloop]

Known answer: while `hog` sleeps without awaiting, `woken` (its event is set) and `overdue` (its
sleep is over) are ready to run, and `reader` still waits for its socket. Each has its own tag.
"""

import asyncio
import socket
import sys
import time

import rawprof


async def woken(event):
    with rawprof.tag(role="woken"):
        await event.wait()


async def overdue():
    await asyncio.sleep(0.25)


async def reader(stream):
    with rawprof.tag(role="reader"):
        await stream.read(1)


async def hog(event):
    await asyncio.sleep(0.2)
    event.set()
    with rawprof.tag(role="hog"):
        time.sleep(0.8)


async def main():
    ours, theirs = socket.socketpair()
    stream, writer = await asyncio.open_connection(sock=ours)
    event = asyncio.Event()
    reading = asyncio.create_task(reader(stream), name="the reader")
    await asyncio.gather(hog(event), woken(event), overdue())
    theirs.close()
    await reading
    writer.close()


(__import__(sys.argv[1]).run if sys.argv[1:] else asyncio.run)(main())
