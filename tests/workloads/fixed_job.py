"""Does a fixed amount of work. Usage: fixed_job.py ROUNDS [DEPTH]

Prints "seconds S", the time of its fastest 50 rounds. These last several sampling periods, and are
the ones that a shared machine disturbed least. It runs under DEPTH calls of descend.
"""

import sys
import time

BLOCK_ROUNDS = 50


def work(rounds):
    fastest = float("inf")
    for _ in range(rounds // BLOCK_ROUNDS):
        start = time.perf_counter()
        for _ in range(BLOCK_ROUNDS):
            total = 0
            for number in range(10000):
                total += number & 3
        fastest = min(fastest, time.perf_counter() - start)
    return fastest


def descend(depth, rounds):
    return descend(depth - 1, rounds) if depth > 1 else work(rounds)


def main():
    depth = int(sys.argv[2]) if len(sys.argv) > 2 else 1
    sys.setrecursionlimit(depth + 100)
    print(f"seconds {descend(depth, int(sys.argv[1])):.6f}")


main()
