"""Loads two libraries in turn. Usage: swapping.py SECONDS LIBA LIBB

Known answer: use_a calls only work_in_a of LIBA, and use_b only work_in_b of LIBB.
It prints how many distinct addresses the two functions had.
"""

import _ctypes
import ctypes
import sys
import time

addresses = set()


@ctypes.CFUNCTYPE(None)
def called_back():
    sum(range(30000))


def use(path, name):
    library = ctypes.CDLL(path)
    function = getattr(library, name)
    addresses.add(ctypes.cast(function, ctypes.c_void_p).value)
    function(called_back)
    _ctypes.dlclose(library._handle)


def use_a():
    use(sys.argv[2], "work_in_a")


def use_b():
    use(sys.argv[3], "work_in_b")


deadline = time.process_time() + float(sys.argv[1])
while time.process_time() < deadline:
    use_a()
    use_b()
print(len(addresses))
