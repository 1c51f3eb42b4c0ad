"""Measures how long it is kept from running. Usage: lost_time.py SECONDS LIBNATIVE

Prints "lost_percent P": the median over windows of 50 ms, which ignores a busy machine's bursts.
The meter runs under 40 Python frames, every fifth of them called from C, and holds the GIL.
A profiler's cost is P with it less P without it.
"""

import ctypes
import functools
import statistics
import sys

WINDOW_NS = 50 * 1000 * 1000
FRAMES = 40

meter = ctypes.PyDLL(sys.argv[2]).c_time_lost_ns
meter.restype = ctypes.c_int64


def nest(_, remaining):
    if remaining == 1:
        return meter(ctypes.c_int64(WINDOW_NS))
    if remaining % 5 == 0:
        return functools.reduce(nest, (remaining - 1,), None)
    return nest(None, remaining - 1)


def main():
    windows = max(1, round(float(sys.argv[1]) * 1e9 / WINDOW_NS))
    typical_ns = statistics.median([nest(None, FRAMES) for _ in range(windows)])
    print(f"lost_percent {100 * typical_ns / WINDOW_NS:.3f}")


main()
