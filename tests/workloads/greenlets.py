"""Two greenlets take turns on one thread. Usage: greenlets.py SECONDS

Known answer: ping calls only ping_work and pong only pong_work, each under its own tag.
"""

import sys
import time

import gevent
import rawprof

deadline = time.process_time() + float(sys.argv[1])


def ping_work():
    sum(n for n in range(20000))


def pong_work():
    sum(n for n in range(20000))


def ping():
    with rawprof.tag(side="ping"):
        while time.process_time() < deadline:
            ping_work()
            gevent.sleep(0)


def pong():
    with rawprof.tag(side="pong"):
        while time.process_time() < deadline:
            pong_work()
            gevent.sleep(0)


gevent.joinall([gevent.spawn(ping), gevent.spawn(pong)], raise_error=True)
