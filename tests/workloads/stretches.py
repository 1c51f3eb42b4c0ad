"""Sleeps, then computes in three long stretches. Usage: stretches.py SECONDS

Known answer: of SECONDS of CPU time, share_60, share_30 and share_10 take 60, 30 and 10 %. It
prints the wall time of each, and of doze, as JSON. Unlike shares.py it suits a coarse CPU clock
and sparse samples, since each function begins only once.
"""

import json
import sys
import time


def compute(share):
    deadline = time.process_time() + share * float(sys.argv[1])
    while time.process_time() < deadline:
        countdown = 1000
        while countdown:
            countdown -= 1


def share_60():
    compute(0.6)


def share_30():
    compute(0.3)


def share_10():
    compute(0.1)


def doze():
    time.sleep(1)


def main():
    took = {}
    for function in (doze, share_60, share_30, share_10):
        start = time.perf_counter()
        function()
        took[function.__name__] = time.perf_counter() - start
    return took


print(json.dumps(main()))
