"""Two threads run code in subinterpreters that a third made. Usage: subinterpreters.py SECONDS

Known answer: guest_left runs under host_left and guest_right under host_right, each for SECONDS.
It needs Python 3.8.
"""

import importlib
import sys
import threading

interpreters = importlib.import_module(
    "_interpreters" if sys.version_info[1] >= 13 else "_xxsubinterpreters"
)

GUEST = """
import time
def guest_{side}():
    deadline = time.thread_time() + {seconds}
    while time.thread_time() < deadline:
        sum(range(2000))
        time.sleep(0)
guest_{side}()
"""


def host(interpreter, side):
    interpreters.run_string(interpreter, GUEST.format(side=side, seconds=sys.argv[1]))


def host_left(interpreter):
    host(interpreter, "left")


def host_right(interpreter):
    host(interpreter, "right")


made = [interpreters.create(), interpreters.create()]
threads = [
    threading.Thread(target=host_left, args=[made[0]]),
    threading.Thread(target=host_right, args=[made[1]]),
]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
for interpreter in made:
    interpreters.destroy(interpreter)
