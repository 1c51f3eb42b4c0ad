"""Computes briefly in each kind of frame and thread. Usage: language.py SECONDS

Known answer: the functions that call spin each take SECONDS of CPU time, under the callers that
their names suggest. It prints, as JSON, the line on which the interpreter saw each of them call.
"""

import json
import os
import sys
import threading
import time
import zlib

SECONDS = float(sys.argv[1])
lines = {}


def spin():
    caller = sys._getframe(1)
    lines[caller.f_code.co_name] = caller.f_lineno
    deadline = time.process_time() + SECONDS
    while time.process_time() < deadline:
        for _ in range(2000):
            pass


def größe():
    spin()


def 函数():
    größe()


def 𠜎_wide():
    函数()


class Outer:
    class Inner:
        def method(self):
            spin()

    def __init__(self):
        spin()


def generator():
    yield 1
    spin()


def delegator():
    yield from generator()


def catcher():
    try:
        yield
    except KeyError:
        spin()
    yield


def thrown_through():
    yield from catcher()


async def coroutine():
    spin()


async def awaiter():
    await coroutine()


def resume_all():
    list(delegator())
    suspended = thrown_through()
    next(suspended)
    suspended.throw(KeyError)
    next(awaiter().__await__(), None)


def far_apart():
    """Line tables need their long forms for this, and a step backwards."""
    source = "def distant(flag):\n x = 0\n" + "\n" * 700 + " x += 1\n" * 300
    source += " max(\n  x,\n  spin() or 0,\n )\n"
    namespace = {"spin": spin}
    exec(compile(source, "dossier-é-目录-😀.py", "exec"), namespace)
    namespace["distant"](True)


def without_gil():
    data = os.urandom(1 << 19)
    deadline = time.process_time() + SECONDS
    while time.process_time() < deadline:
        zlib.compress(data)


def in_thread(spun):
    spin()
    spun.set()
    threading.Event().wait()


def run_threads():
    """Both last until the end, so that their names are there to be read."""
    spun = threading.Event()
    plain = threading.Thread(target=in_thread, args=[spun], name="first name", daemon=True)
    plain.start()
    plain.name = "a name longer than the kernel's — 名前 😀"
    with_dict = threading.Timer(3600, print)
    vars(with_dict).update(_name="has a dict", _daemonic=True)
    with_dict.start()
    spun.wait()


def in_child():
    spin()


def fork_here():
    child = os.fork()
    if not child:
        in_child()
        os._exit(0)
    os.waitpid(child, 0)


def main():
    forker = threading.Thread(target=fork_here)
    forker.start()
    forker.join()
    run_threads()
    𠜎_wide()
    Outer()
    Outer.Inner().method()
    resume_all()
    far_apart()
    without_gil()
    print(json.dumps(lines))


main()
