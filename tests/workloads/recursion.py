"""Waits at the bottom of a deep recursion. Usage: recursion.py DEPTH

Known answer: a thread has top, then DEPTH frames of descend, then bottom. It prints "ready" there,
and ends when standard input does.
"""

import sys
import threading

DEPTH = int(sys.argv[1])


def bottom():
    print("ready", flush=True)
    sys.stdin.read()


def descend(left):
    return descend(left - 1) if left > 1 else bottom()


def top():
    descend(DEPTH)


sys.setrecursionlimit(DEPTH + 100)
threading.stack_size(256 << 20)
threading.Thread(target=top).start()
