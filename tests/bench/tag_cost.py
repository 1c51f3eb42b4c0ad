"""What the rawprof package adds to a tagged block or call, on the Python that runs this.

Usage: python tests/bench/tag_cost.py

The goal is at most 3 microseconds to enter and leave. A recorder only reads, so the figures hold
with and without one.
"""

import os
import sys
import time
import timeit

PACKAGE = os.path.join(os.path.dirname(os.path.abspath(__file__)), "..", "..", "recorder", "module")
CALLS = 20000
SETUP = """
import rawprof
made = rawprof.tag(route="/cart")
def bare(): pass
class Empty:
    def __init__(self, **tags): pass
    def __enter__(self): pass
    def __exit__(self, kind, error, traceback): pass
decorated = made(bare)
"""
CASES = {
    "with tag(one)": "with rawprof.tag(route='/cart'): pass",
    "with tag(three)": "with rawprof.tag(route='/cart', method='GET', tenant=42): pass",
    "with a tag made earlier": "with made: pass",
    "with a class that is empty": "with Empty(route='/cart'): pass",
    "decorated call": "decorated()",
    "bare call": "bare()",
}


def main() -> None:
    sys.path.insert(0, PACKAGE)
    print(f"Python {sys.version.split()[0]}, median CPU time of 15 runs")
    for name, statement in CASES.items():
        runs = sorted(timeit.repeat(statement, SETUP, time.process_time, 15, CALLS))
        print(f"{name:28} {runs[len(runs) // 2] / CALLS * 1e6:5.2f} us")


if __name__ == "__main__":
    main()
