"""Enters the evaluator anew at almost every call. Usage: callbacks.py SECONDS [PLACES]

Known answer: the Python frames below main are a prefix of __init__, ranked, rank, negate.
They are reached through a constructor, a generator that C drains, a sort key and a plain call.
Each sort has two numbers, and PLACES more.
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
    more = (7,) * int(sys.argv[2]) if sys.argv[2:] else None
    while time.process_time() < deadline:
        for number in range(10 if more else 4000):
            Podium((number, 7, *more) if more else (number, 7))


main()
