"""One long round of shares.py, with the sleep first. Usage: stretches.py SECONDS

It prints the wall time of each function as JSON. Since each begins only once, it suits a coarse
CPU clock and sparse samples.
"""

import json
import sys
import time

import shares


def main():
    shares.ROUND_SECONDS = float(sys.argv[1])
    took = {}
    for function in (shares.doze, shares.share_60, shares.share_30, shares.share_10):
        start = time.perf_counter()
        function()
        took[function.__name__] = time.perf_counter() - start
    return took


print(json.dumps(main()))
