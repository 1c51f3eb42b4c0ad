"""Computes in work, under DEPTH calls, until its input ends. Usage: deep_until_told.py DEPTH

Prints its parent's pid as the work begins. Known answer: work never sleeps.
"""

import os
import select
import sys


def work():
    print(os.getppid(), flush=True)
    while not select.select([sys.stdin], [], [], 0)[0]:
        sum(range(100000))


def descend(depth):
    return descend(depth - 1) if depth > 1 else work()


sys.setrecursionlimit(int(sys.argv[1]) + 100)
descend(int(sys.argv[1]))
