"""Plain greenlets, under gevent's name. Usage: switching.py SECONDS

Known answer: `waiter` stays suspended in `outer;inner`, which it entered through C, while `spinner`
computes. The recorder looks for greenlets once a module called gevent is there.
"""

import sys
import time
import types

import greenlet

sys.modules["gevent"] = types.ModuleType("gevent")
first = greenlet.getcurrent()
time.sleep(0.15)  # Under bpf, a library has no frames until rec has noticed it.


def inner(_):
    first.switch()


def outer():
    sorted([0], key=inner)


def waiter():
    outer()


def spinner():
    end = time.process_time() + float(sys.argv[1])
    while time.process_time() < end:
        sum(range(2000))


waiting = greenlet.greenlet(waiter)
waiting.switch()
greenlet.greenlet(spinner).switch()
