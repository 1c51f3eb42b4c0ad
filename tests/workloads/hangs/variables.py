"""Sleeps in frames with variables of every kind. Prints what repr makes of those in VALUES."""

import collections
import json
import time

VALUES = [
    *(None, True, False, 0, -7, 2**31, -(10**30), 0.1, 3.0, 1e100, float("inf"), 1.5 - 2j),
    *("", "tab\there\n", "größe €😀", "\udcff\x1b", b"\x00\xff", bytearray(b"ab"), bytearray()),
    *((), (1,), [1, ["two", (3.0,)]], {}, {"a": 1, 2: None}, set(), {5}, frozenset([6])),
]


class Trap:
    def __repr__(self):
        raise SystemExit("code ran in the program")


def innermost(text, items, loop, huge, trap, counts, markup, password):
    def capture():
        return text

    deleted = 1
    del deleted
    print(json.dumps([repr(value) for value in VALUES]), flush=True)
    time.sleep(3600)


def descend(index, value):
    if index + 1 < len(VALUES):
        descend(index + 1, VALUES[index + 1])
    loop = []
    loop.append(loop)
    counts = collections.Counter(a=collections.namedtuple("Point", "x y")(1, 2))
    markup = [type("</script><b>\n\ndeadlock: \x1b", (), {})(), "<img src=x onerror=alert(1)>"]
    secret = "hunter" + str(index)
    innermost("x" * 1000, list(range(1000)), loop, 10**100, Trap(), counts, markup, secret)


descend(0, VALUES[0])
