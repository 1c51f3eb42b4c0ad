"""Works in a child process, started in one of many ways. Usage: family.py HOW SECONDS

Known answer: a process other than the first spends SECONDS of CPU time in child_work; with `exec`
it is the same pid with another command. That process prints "pid N".
"""

import multiprocessing
import os
import shlex
import subprocess
import sys
import time


def child_work(seconds):
    print("pid", os.getpid(), flush=True)
    deadline = time.process_time() + seconds
    while time.process_time() < deadline:
        sum(range(2000))


def become_daemon(seconds):
    if os.fork() == 0:
        os.setsid()
        if os.fork() == 0:
            child_work(seconds)
        os._exit(0)
    os.wait()


def main(how, seconds):
    worker = [sys.executable, __file__, "work", str(seconds)]
    if how == "work":
        child_work(seconds)
    elif how == "exec":
        time.sleep(0.1)
        os.execv(worker[0], worker)
    elif how == "shell":
        subprocess.check_call("sleep 0.3; exec " + " ".join(map(shlex.quote, worker)), shell=True)
    elif how == "daemon":
        become_daemon(seconds)
    else:
        child = multiprocessing.get_context(how).Process(target=child_work, args=(seconds,))
        child.start()
        child.join()


if __name__ == "__main__":
    main(sys.argv[1], float(sys.argv[2]))
