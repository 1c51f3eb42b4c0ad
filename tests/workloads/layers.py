"""Python calls C, which calls Python, which calls C. Usage: layers.py SECONDS LIBNATIVE

Known answer: below main, nearly all CPU time is spent under these frames, in this order:
py_outer, c_relay, py_callback, py_inner, c_entry, c_static_worker, c_inlined_shuffle.
"""

import ctypes
import sys
import time

library = ctypes.CDLL(sys.argv[2])
time.sleep(0.15)  # Under bpf, a library has no frames until rec has noticed it.


def py_inner():
    library.c_entry()


def py_callback():
    py_inner()


def py_outer(callback):
    library.c_relay(callback)


def main():
    callback = ctypes.CFUNCTYPE(None)(py_callback)
    deadline = time.process_time() + float(sys.argv[1])
    while time.process_time() < deadline:
        py_outer(callback)


main()
