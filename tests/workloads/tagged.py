"""Computes under every kind of tag. Usage: tagged.py SECONDS

Known answer: a function that calls spin has exactly the tags in EXPECTED, which it prints as JSON.
No sample has while_paused.
"""

import asyncio
import contextlib
import json
import os
import sys
import threading
import time

import rawprof

SECONDS = float(sys.argv[1])
HAS_CONTEXTS = sys.version_info[1] >= 7
EXPECTED = {
    "untagged": {},
    "outermost": {"route": "/cart"},
    "nested": {"route": "/pay", "user": "42", "città": "東京😀"},
    "after_error": {"route": "/cart"},
    "decorated": {"job": "sum"},
    "producer": {"job": "produce"},
    "consumer": {},
    "helped": {"by": "helper"},
    "process_wide": {"build": "7"},
    "in_worker": {"build": "7", "role": "worker", "step": "1"},
    "in_successor": {"build": "7"},
    "in_child": {"build": "7", "forked": "yes"},
    "after_all": {},
}


def spin(seconds=SECONDS):
    deadline = time.process_time() + seconds
    while time.process_time() < deadline:
        for _ in range(1000):
            pass


def named(name):
    """A function of that name, which spins."""
    namespace = {"spin": spin}
    exec(f"def {name}(*args): spin(*args)", namespace)
    return namespace[name]


@rawprof.tag(job="produce")
def produce():
    yield
    named("producer")()


@contextlib.contextmanager
def helper():
    with rawprof.tag(by="helper"):
        yield


def blocks():
    named("untagged")()
    with rawprof.tag(route="/cart"):
        named("outermost")()
        with rawprof.tag(route="/pay", user=42), rawprof.tag(città="東京😀"):
            named("nested")()
        with contextlib.suppress(KeyError), rawprof.tag(failed=True):
            raise KeyError
        named("after_error")()
    rawprof.tag(job="sum")(named("decorated"))()
    for _ in produce():
        named("consumer")()
    with helper():
        named("helped")()


def worker():
    rawprof.add_tag("role", "worker", thread=True)
    with rawprof.tag(step=1):
        named("in_worker")()


def wide():
    rawprof.add_tag("build", 7)
    named("process_wide")()
    for target in worker, named("in_successor"):
        thread = threading.Thread(target=target)
        thread.start()
        thread.join()
    with rawprof.tag(forked="yes"):
        child = os.fork()
        if not child:
            named("in_child")()
            os._exit(0)
    os.waitpid(child, 0)
    rawprof.remove_tag("build")


async def take_turns(work):
    for _ in range(20):
        work(SECONDS / 20)
        await asyncio.sleep(0)


@rawprof.tag(task="red")
async def red():
    await asyncio.gather(take_turns(named("in_red")), take_turns(named("in_reds_child")))


async def blue():
    with rawprof.tag(task="blue"):
        await take_turns(named("in_blue"))


async def tasks():
    import contextvars

    # So many that the context's trie has several levels.
    for number in range(300):
        contextvars.ContextVar(str(number)).set(number)
    await asyncio.gather(red(), blue())


time.sleep(0.02)
blocks()
wide()
if HAS_CONTEXTS:
    asyncio.run(tasks())
    EXPECTED.update(in_red={"task": "red"}, in_reds_child={"task": "red"}, in_blue={"task": "blue"})
rawprof.pause()
named("while_paused")()
rawprof.resume()
named("after_all")()
print(json.dumps(EXPECTED))
