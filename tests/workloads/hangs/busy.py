"""Threads take locks in both orders, but only under a third, so they never deadlock."""

import os
import threading
import time

gate, a, b = threading.Lock(), threading.RLock(), threading.Lock()


def worker(first, second):
    while True:
        with gate, first, second:
            time.sleep(0.0001)
        with first:
            time.sleep(0.0001)


for order in (a, b), (b, a), (a, b), (b, a):
    threading.Thread(target=worker, args=order).start()
print(os.getpid(), flush=True)
