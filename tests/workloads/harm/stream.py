"""Streams checksummed blocks through a pipe to a child, until the end of its input.

It prints "ready", and answers each line of input with "alive" once the child has taken more blocks.
Known answer at the end: "short 0 eintr 0 wrong_sums 0 bad_blocks 0".
"""

import ctypes
import os
import select
import sys
import zlib

BLOCK = 1 << 20
FILLING = os.urandom(BLOCK - 12)


def block(number):
    body = number.to_bytes(8, "little") + FILLING
    return body + zlib.crc32(body).to_bytes(4, "little")


def check_blocks(source):
    with open(source, "rb") as stream:
        blocks = enumerate(iter(lambda: stream.read(BLOCK), b""))
        return sum(data != block(number) for number, data in blocks)


def main():
    # Yama would let no other process attach: this is PR_SET_PTRACER, PR_SET_PTRACER_ANY.
    libc = ctypes.CDLL(None)
    libc.prctl(0x59616D61, ctypes.c_long(-1), 0, 0, 0)
    source, sink = os.pipe()
    child = os.fork()
    if child == 0:
        os.close(sink)
        os._exit(min(check_blocks(source), 100))
    os.close(source)

    empty_epoll = select.epoll()
    event = ctypes.create_string_buffer(16)
    short = eintr = wrong_sums = number = 0
    print("ready", flush=True)
    while True:
        is_asked = select.select([sys.stdin], [], [], 0)[0]
        short += os.write(sink, block(number)) != BLOCK
        wrong_sums += sum(i * 0.5 for i in range(2000)) != 999500
        eintr += libc.epoll_wait(empty_epoll.fileno(), event, 1, 1) != 0
        number += 1
        if is_asked:
            if not sys.stdin.readline():
                break
            print("alive", flush=True)
    os.close(sink)
    bad_blocks = os.waitpid(child, 0)[1]
    print(f"short {short} eintr {eintr} wrong_sums {wrong_sums} bad_blocks {bad_blocks}")


main()
