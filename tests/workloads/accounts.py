"""Programs that report the kernel's account of them. Usage: accounts.py CASE SECONDS

computes  computes in `work`, and prints how long it has waited for a core.
pinned    the same, on one core with two children that spin.
execs     a second thread computes and calls exec. The new program prints the process's CPU time.
naps      among fifty long sleepers, threads named nap-N sleep and end. Prints "NAME LIFE" for each.
spawns    starts many children that call exec at once.
forks     a tree of 200 processes, each of which computes briefly.
modules   computes briefly in each *.so of the current folder, soon after loading it.
"""

import ctypes
import os
import subprocess
import sys
import threading
import time
from pathlib import Path


def work(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sum(range(2000))


def computes(seconds):
    work(seconds)
    print(int(Path("/proc/self/schedstat").read_text().split()[1]) / 1e9, flush=True)
    os._exit(0)


def pinned(seconds):
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    parent = os.getpid()
    for _ in range(2):
        if os.fork() == 0:
            while os.getppid() == parent:
                pass
            os._exit(0)
    computes(seconds)


def execs(seconds):
    def run():
        work(seconds)
        os.execv(sys.executable, [sys.executable, __file__, "report", "0.05"])

    threading.Thread(target=run).start()
    time.sleep(60)


def report(seconds):
    work(seconds)
    print(time.process_time(), flush=True)
    os._exit(0)


def naps(seconds):
    for _ in range(50):
        threading.Thread(target=time.sleep, args=(60,), daemon=True).start()
    starts = {}
    for part in (0.6, 0.7, 0.8, 0.9, 1):
        thread = threading.Thread(target=time.sleep, args=(seconds * part,), name=f"nap-{part}")
        starts[thread] = time.monotonic()
        thread.start()
    for thread, start in starts.items():
        thread.join()
        print(thread.name, time.monotonic() - start)
    time.sleep(seconds / 4)


def spawns(seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        subprocess.run(["true"], check=True)


def forks(seconds, number=0):
    children = []
    for child in range(2 * number + 1, min(2 * number + 3, 200)):
        children.append(os.fork())
        if not children[-1]:
            forks(seconds, child)
            os._exit(0)
    work(seconds / 200)
    for pid in children:
        os.waitpid(pid, 0)


def modules(seconds):
    libraries = [ctypes.CDLL(str(path)) for path in Path.cwd().glob("*.so")]
    work(0.1)
    for library in libraries:
        library.spin(int(seconds / len(libraries) * 1e6))


globals()[sys.argv[1]](float(sys.argv[2]))
