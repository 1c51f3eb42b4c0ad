"""Enters the evaluator anew at almost every call. Usage: callbacks.py SECONDS

Known answer: the Python frames below main are a prefix of __init__, ranked, rank, negate.
They are reached through a constructor, a generator that C drains, a sort key and a plain call.
"""

import sys
import time


def negate(number):
    return -number


def rank(number):
    return negate(number)


def ranked(numbers):
    yield from sorted(numbers, key=rank)


class Podium:
    def __init__(self, numbers):
        self.places = tuple(ranked(numbers))


def main():
    deadline = time.process_time() + float(sys.argv[1])
    while time.process_time() < deadline:
        for number in range(4000):
            Podium((number, 7))


main()
