"""Spends a third of SECONDS of CPU time in native calls, and the rest in Python.

The name of each phase says which it is.

Usage: python_and_native.py SECONDS
"""

import json
import random
import re
import sys
import time

NUMBERS = random.Random(1).sample(range(10**6), 5000)
TEXT = json.dumps(NUMBERS)


class Point:
    def __init__(self, x, y):
        self.x = x
        self.y = y


def add(a, b):
    return a + b


def python_arithmetic():
    total = 0
    for i in range(20000):
        total = (total * 31 + i) % 1000003


def python_containers():
    table = {}
    for number in NUMBERS:
        table[number] = [number, (number, "x" + "y" * (number & 3))]


def python_calls():
    total = 0
    for i in range(10000):
        total = add(total, i)


def python_objects():
    for i in range(5000):
        Point(i, i)


# A list that is merely dropped is freed by an instruction that counts as Python.
def native_sorting():
    sorted(NUMBERS).clear()


def native_parsing():
    json.loads(TEXT).clear()
    re.findall(r"\d+5", TEXT).clear()


def main():
    phases = [value for name, value in globals().items() if name.startswith(("python_", "native_"))]
    for phase in phases:
        end = time.process_time() + float(sys.argv[1]) / len(phases)
        while time.process_time() < end:
            phase()


main()
