"""Loops with one line that takes most of their time, for CPython's JIT to compile.

Usage: hot_line.py SECONDS
"""

import sys
import time

WORDS = [str(number * 7919 % 1000) for number in range(300)]


def arithmetic():
    # Each turn of the range allocates, at a cost that varies. The hot line has to dwarf that.
    t = 0.0
    # fmt: off
    for _ in range(100000):
        x = 0.5
        t = t*x+x*x*x+x*x*t*x-x*x*x*x+t*x*x*x*x-x+x*x*x*x-t*x*x*x+x*x*x-x*x*t*x*x+x*x-t*x*x*x  # hot
    # fmt: on


def sorting():
    for i in range(5000):
        first = i + 1
        words = sorted(WORDS)  # hot
        first += len(words)


def weight(word):
    return word[::-1]


def calling_back():
    for i in range(5000):
        first = i + 1
        word = max(WORDS, key=weight)  # hot
        first += len(word)


for loop in (arithmetic, sorting, calling_back):
    end = time.process_time() + float(sys.argv[1]) / 3
    while time.process_time() < end:
        loop()
print(sys._jit.is_enabled())
