"""Spends CPU time in fixed shares, and sleeps in between. Usage: shares.py SECONDS

Known answer: of SECONDS of CPU time, share_60, share_30 and share_10 take 60, 30 and 10 %.
doze takes none, and sleeps for half as long as the other three compute.
"""

import sys
import time

ROUND_SECONDS = 0.07


def compute(share):
    deadline = time.process_time() + share * ROUND_SECONDS
    while time.process_time() < deadline:
        countdown = 1000
        while countdown:
            countdown -= 1


def share_60():
    compute(0.6)


def share_30():
    compute(0.3)


def share_10():
    compute(0.1)


def doze():
    time.sleep(ROUND_SECONDS / 2)


def main():
    for _ in range(max(1, round(float(sys.argv[1]) / ROUND_SECONDS))):
        share_60()
        share_30()
        share_10()
        doze()


if __name__ == "__main__":
    main()
