"""Two stalls of 0.4 s among brief requests: write_journal blocks, then rebuild_cache computes."""

import time


def answer():
    return sorted(str(number) for number in range(9000))


def write_journal():
    time.sleep(0.4)


def rebuild_cache():
    end = time.process_time() + 0.4
    while time.process_time() < end:
        answer()


for chore in (write_journal, rebuild_cache, int):
    for _ in range(150):
        answer()
        time.sleep(0.002)
    chore()
