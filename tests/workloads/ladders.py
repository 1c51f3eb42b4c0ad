"""Runs up and down two ladders of very short calls. Usage: ladders.py SECONDS

Known answer: the Python frames below main are left_1, left_2, ... or right_1, right_2, ...,
five at most. Whoever reads the frames while they change sees a missing rung or both ladders.
"""

import sys
import time


def left_5(value):
    return value + 5


def left_4(value):
    return left_5(value) + 4


def left_3(value):
    return left_4(value) + 3


def left_2(value):
    return left_3(value) + 2


def left_1(value):
    return left_2(value) + 1


def right_5(value):
    return value ^ 5


def right_4(value):
    return right_5(value) ^ 4


def right_3(value):
    return right_4(value) ^ 3


def right_2(value):
    return right_3(value) ^ 2


def right_1(value):
    return right_2(value) ^ 1


def main():
    deadline = time.process_time() + float(sys.argv[1])
    while time.process_time() < deadline:
        for value in range(4000):
            right_1(left_1(value))


main()
