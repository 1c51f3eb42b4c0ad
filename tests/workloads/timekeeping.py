"""Programs whose time is easy to misjudge. Usage: timekeeping.py CASE SECONDS

gil     two threads take turns at the GIL in `contend`, one hashes without it, and one sleeps.
        Each prints "NAME TID CPU WALL" as it measured itself.
crowded eight processes compute at once, and each prints "PID CPU".
in_step keeps exact time with a period of 10 ms: 7 ms in `long_beat`, 3 ms in `short_beat`.
pool    a hundred threads that have long slept each serve a few short requests. Prints their CPU.
brief   one short thread after another computes for 5 ms in `first_half`, then in `second_half`.
naps    over and over, 5 ms each of `work`, `first_nap` and `second_nap`. Prints "NAME WALL".
execs   a second thread calls exec, and the new program computes in `work`.
hides   computes a little in `work`, makes itself not dumpable, and computes in `first_half`.
"""

import ctypes
import hashlib
import os
import queue
import sys
import threading
import time


def say(*words):
    os.write(1, (" ".join(map(str, words)) + "\n").encode())


def spin_until(clock, deadline):
    while clock() < deadline:
        countdown = 200
        while countdown:
            countdown -= 1


def contend(seconds):
    spin_until(time.monotonic, time.monotonic() + seconds)


def hash_freely(seconds):
    block = bytes(8 << 20)
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        hashlib.sha256(block)


def slumber(seconds):
    time.sleep(seconds)


def measured(function, seconds):
    start = time.monotonic()
    function(seconds)
    name = threading.current_thread().name
    say(name, threading.get_native_id(), time.thread_time(), time.monotonic() - start)


def gil(seconds):
    roles = {"first": contend, "second": contend, "hasher": hash_freely, "sleeper": slumber}
    for name, function in roles.items():
        threading.Thread(target=measured, args=(function, seconds), name=name).start()


def crowded(seconds):
    for _ in range(8):
        if os.fork() == 0:
            spin_until(time.process_time, seconds)
            say(os.getpid(), time.process_time())
            os._exit(0)
    for _ in range(8):
        os.wait()


def long_beat(start):
    spin_until(time.process_time, start + 0.007)


def short_beat(start):
    spin_until(time.process_time, start + 0.010)


def in_step(seconds):
    start = time.process_time()
    for beat in range(round(seconds * 100)):
        long_beat(start + beat / 100)
        short_beat(start + beat / 100)


def serve():
    spin_until(time.thread_time, time.thread_time() + 0.006)


def pool(seconds):
    inboxes = [queue.SimpleQueue() for _ in range(100)]
    done = queue.SimpleQueue()

    def worker(inbox):
        while inbox.get():
            serve()
            done.put(True)

    for inbox in inboxes:
        threading.Thread(target=worker, args=(inbox,)).start()
    time.sleep(0.5)
    requests = round(seconds / 0.006)
    for request in range(requests):
        inboxes[request % len(inboxes)].put(True)
        done.get()
    for inbox in inboxes:
        inbox.put(False)
    say(requests * 0.006)


def work(seconds):
    spin_until(time.thread_time, time.thread_time() + seconds)


def first_half(seconds):
    spin_until(time.thread_time, time.thread_time() + seconds)


def second_half(seconds):
    spin_until(time.thread_time, time.thread_time() + seconds)


def brief(seconds):
    for _ in range(round(seconds * 100)):
        thread = threading.Thread(target=lambda: (first_half(0.005), second_half(0.005)))
        thread.start()
        thread.join()


def first_nap(seconds):
    time.sleep(seconds)


def second_nap(seconds):
    time.sleep(seconds)


def naps(seconds):
    spent = dict.fromkeys([work, first_nap, second_nap], 0)
    for _ in range(round(seconds / 0.015)):
        for step in spent:
            start = time.monotonic()
            step(0.005)
            spent[step] += time.monotonic() - start
    for step, wall in spent.items():
        say(step.__name__, wall)


def execs(seconds):
    command = [sys.executable, __file__, "work", str(seconds)]
    threading.Thread(target=os.execv, args=(sys.executable, command)).start()
    time.sleep(60)


def hides(seconds):
    set_dumpable = 4
    work(0.1)
    ctypes.CDLL(None).prctl(set_dumpable, 0, 0, 0, 0)
    first_half(seconds)


globals()[sys.argv[1]](float(sys.argv[2]))
