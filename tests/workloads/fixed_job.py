"""Does a fixed amount of work. Usage: fixed_job.py ROUNDS [DEPTH]

Prints "seconds S", the time that the work took. It runs under DEPTH calls of descend.
"""

import sys
import time


def work(rounds):
    start = time.perf_counter()
    for _ in range(rounds):
        total = 0
        for number in range(10000):
            total += number & 3
    return time.perf_counter() - start


def descend(depth, rounds):
    return descend(depth - 1, rounds) if depth > 1 else work(rounds)


def main():
    depth = int(sys.argv[2]) if len(sys.argv) > 2 else 1
    sys.setrecursionlimit(depth + 100)
    print(f"seconds {descend(depth, int(sys.argv[1])):.6f}")


main()
