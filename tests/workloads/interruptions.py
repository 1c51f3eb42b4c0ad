"""Counts system calls that were disturbed. Usage: interruptions.py SECONDS

Known answer: it prints "eintr 0 short_writes 0". A careless stop makes the waits below fail with
EINTR and cuts the write short. Python hides EINTR by retrying, so the waits call libc directly.
"""

import ctypes
import errno
import os
import select
import socket
import struct
import sys
import time

BLOCK = b"x" * (2 << 20)

libc = ctypes.CDLL(None, use_errno=True)


def start_reader():
    """Returns the id of a child and a pipe that it reads to the end."""
    source, sink = os.pipe()
    child = os.fork()
    if child == 0:
        os.close(sink)
        while os.read(source, 1 << 16):
            pass
        os._exit(0)
    os.close(source)
    return child, sink


def main():
    child, pipe = start_reader()
    silent_pair = socket.socketpair()
    half_a_millisecond = struct.pack("@2l", 0, 500)
    silent_pair[0].setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, half_a_millisecond)
    empty_epoll = select.epoll()
    space = ctypes.create_string_buffer(256)
    waits = [
        (libc.recv, silent_pair[0].fileno(), space, len(space), 0),
        (libc.epoll_wait, empty_epoll.fileno(), space, 4, 1),
        (libc.poll, None, 0, 1),
        (libc.usleep, 100),
    ]

    failed_waits = cut_writes = 0
    deadline = time.monotonic() + float(sys.argv[1])
    while time.monotonic() < deadline:
        for call, *arguments in waits:
            if call(*arguments) < 0 and ctypes.get_errno() == errno.EINTR:
                failed_waits += 1
        if os.write(pipe, BLOCK) < len(BLOCK):
            cut_writes += 1
    os.close(pipe)
    os.waitpid(child, 0)
    print(f"eintr {failed_waits} short_writes {cut_writes}")


main()
