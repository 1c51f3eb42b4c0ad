"""One thread computes while many wait. Usage: sleepers.py SECONDS THREADS

Known answer: the threads sleeper-0, sleeper-1, ... wait in hibernate and use no CPU time.
The main thread spends SECONDS of wall time in toil. It prints "ready" once they all exist.
"""

import sys
import threading
import time


def hibernate(spring):
    spring.wait()


def toil(seconds):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        countdown = 1000
        while countdown:
            countdown -= 1


def main():
    spring = threading.Event()
    for index in range(int(sys.argv[2])):
        threading.Thread(target=hibernate, args=(spring,), name=f"sleeper-{index}").start()
    print("ready", flush=True)
    toil(float(sys.argv[1]))
    spring.set()


main()
