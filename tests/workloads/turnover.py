"""Makes, runs and frees one function after another. Usage: turnover.py SECONDS

Known answer: call_even calls only even_N and call_odd only odd_N, with N even or odd as named,
and each is defined in a file <its name>. Successive code objects mostly share one address.
"""

import sys
import time

TEMPLATE = """
def {name}():
    left = 60000
    while left:
        left -= 1
"""


def define(name):
    namespace = {}
    exec(compile(TEMPLATE.format(name=name), f"<{name}>", "exec"), namespace)
    # Taking it out breaks the cycle through its globals, so it dies right after its call.
    return namespace.pop(name)


def call_even(serial):
    define(f"even_{serial}")()


def call_odd(serial):
    define(f"odd_{serial}")()


def main():
    deadline = time.process_time() + float(sys.argv[1])
    serial = 0
    while time.process_time() < deadline:
        call_even(serial)
        call_odd(serial + 1)
        serial += 2


main()
