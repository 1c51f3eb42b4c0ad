"""Truth: `small` keeps 200,000 objects, and `large`, `grown` and `mapped` keep 64 MiB each.

It prints the bytes of the first. `passing` and `by_name` keep nothing.
"""

import mmap
import sys

LARGE = 64 << 20


def small(places):
    for i in range(len(places)):
        places[i] = bytes(400)


def large():
    return bytes(LARGE)


def grown():
    block = bytearray(1000)
    block *= LARGE // 1000
    return block


def mapped():
    return mmap.mmap(-1, LARGE)


def passing():
    for _ in range(100000):
        bytes(400)
    return len(bytes(LARGE))


def by_name():
    """The interpreter caches these names by their addresses."""
    for _ in range(300000):
        getattr(sys.flags, "".join(("de", "bug")))


PLACES = [None] * 200000
small(PLACES)
KEPT = large(), grown(), mapped()
passing()
by_name()
print(len(PLACES) * sys.getsizeof(PLACES[0]))
