"""Makes and ends things as fast as it can. Usage: storms.py KIND SECONDS [LIBRARY]

Known answer: it prints "calm" and waits for a line of input, then storms, prints "wrong 0", and
waits for the end of its input.
"""

import _ctypes
import ctypes
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time

ANSWER = sum(range(20000))


def compute(_=None):
    return sum(range(20000))


def threads():
    results = []
    crowd = [threading.Thread(target=lambda: results.append(compute())) for _ in range(60)]
    for thread in crowd:
        thread.start()
    for thread in crowd:
        thread.join()
    return results == [ANSWER] * len(crowd)


def forks():
    child = os.fork()
    if child == 0:
        os._exit(7 if all(compute() == ANSWER for _ in range(20)) else 1)
    return os.waitpid(child, 0)[1] == 7 << 8


def spawns():
    """subprocess uses vfork."""
    return subprocess.check_output(["sh", "-c", "exec env env echo $((6 * 7))"]) == b"42\n"


def pools():
    with multiprocessing.get_context("fork").Pool(4) as pool:
        return pool.map(compute, range(40)) == [ANSWER] * 40


def libraries():
    library = ctypes.CDLL(sys.argv[3])
    _ctypes.dlclose(library._handle)
    with open("/proc/self/maps") as maps:
        return sys.argv[3] not in maps.read()


def deaths():
    """Children die in the middle of their work, and so of samples."""
    child = os.fork()
    if child == 0:
        threading.Thread(target=bytes, args=(1 << 20,)).start()
        while True:
            compute()
    time.sleep(0.008)
    os.kill(child, signal.SIGKILL)
    return os.waitpid(child, 0)[1] == signal.SIGKILL


def main():
    storm = globals()[sys.argv[1]]
    print("calm", flush=True)
    sys.stdin.readline()
    wrong = 0
    deadline = time.monotonic() + float(sys.argv[2])
    while time.monotonic() < deadline:
        wrong += not storm()
    print(f"wrong {wrong}", flush=True)
    sys.stdin.read()


main()
