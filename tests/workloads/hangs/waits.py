"""A thread for each kind of wait, named after its function. Prints facts as a line of JSON.

On Windows it has only the waits that Python's frames tell of.
"""

import contextlib
import ctypes
import importlib
import json
import os
import queue
import socket
import subprocess
import sys
import threading
import time

LONG = 3600
forever = threading.Event()
holding = queue.Queue()


def start(function, *args, name=None):
    thread = threading.Thread(target=function, args=args, name=name or function.__name__)
    thread.start()
    return thread


def stay():
    holding.put(None)
    forever.wait()


def start_holder(function, *args, **options):
    start(function, *args, **options)
    holding.get()


def hold(lock):
    with lock:
        try:
            stay()
        finally:
            pass


def want(lock):
    with lock:
        pass


@contextlib.contextmanager
def guarded(lock):
    with lock:
        yield


@contextlib.contextmanager
def guarded_before(lock):
    with lock:
        pass
    yield


@contextlib.contextmanager
def wrapped(manager):
    with manager:
        yield


def take_bare(lock):
    lock.acquire()
    stay()


def give_back(lock):
    with lock:
        lock.release()
        stay()


def has_left(lock):
    with lock:
        pass
    stay()


def await_condition(condition):
    with condition:
        holding.put(None)
        condition.wait()


def cross(mine, theirs, both, timeout):
    with mine:
        both.wait()
        theirs.acquire(timeout=timeout)


def relock(lock):
    with lock:
        lock.acquire()


def hold_mutex(libc, mutex):
    libc.pthread_mutex_lock(mutex)
    stay()


def python_locks():
    for name, lock in [
        ("lock", threading.Lock()),
        ("rlock", threading.RLock()),
        ("condition", threading.Condition(threading.Lock())),
    ]:
        start_holder(hold, lock, name="holds_" + name)
        start(want, lock, name="wants_" + name)
        start(lock.acquire, name="acquires_" + name)

    # None of the first threads holds the lock any more.
    for function in give_back, has_left, await_condition:
        lock = threading.Lock()
        start_holder(function, threading.Condition(lock) if function is await_condition else lock)
        start_holder(take_bare, lock)
        start(want, lock, name="after_" + function.__name__)

    lock = threading.Lock()
    start_holder(hold, guarded_before(lock))
    start_holder(hold, wrapped(guarded(lock)), name="holds_in_generator")
    start(want, guarded(lock), name="wants_in_generator")

    a, b, both = threading.Lock(), threading.Lock(), threading.Barrier(2)
    start(cross, a, b, both, -1, name="patient")
    start(cross, b, a, both, LONG, name="impatient")
    start(relock, threading.Lock())


def native_locks():
    libc = ctypes.CDLL(None)
    mutex = ctypes.create_string_buffer(64)
    start_holder(hold_mutex, libc, mutex)
    start(libc.pthread_mutex_lock, mutex, name="wants_mutex")

    # Python detaches its own threads, so this one is native from the start.
    thread = ctypes.c_ulong()
    libc.pthread_create(ctypes.byref(thread), None, libc.pause, None)
    libc.pthread_setname_np(thread, b"native")
    start(libc.pthread_join, thread, None, name="joins_native")


def import_lock():
    with open("slow_module.py", "w") as file:
        file.write("import __main__\n__main__.stay()\n")
    sys.path.insert(0, "")
    start_holder(importlib.import_module, "slow_module", name="imports_first")
    start(importlib.import_module, "slow_module", name="imports_second")


def files(stack):
    import fcntl

    script = (
        "import fcntl, signal, socket, sys; a, b = open('a.lock', 'w'), open('b.lock', 'w');"
        "fcntl.flock(a, fcntl.LOCK_EX); fcntl.lockf(b, fcntl.LOCK_EX);"
        "peer = socket.socket(fileno=int(sys.argv[1])).accept(); print(flush=True); signal.pause()"
    )
    listener, client = socket.socket(socket.AF_UNIX), socket.socket(socket.AF_UNIX)
    listener.bind("db.sock")
    listener.listen()
    client.connect("db.sock")
    fd = listener.fileno()
    command = [sys.executable, "-c", script, str(fd)]
    child = subprocess.Popen(command, stdin=-1, stdout=-1, pass_fds=[fd])
    child.stdout.readline()
    start(client.recv, 1, name="queries")
    start(fcntl.flock, os.open("a.lock", os.O_RDONLY), fcntl.LOCK_EX)
    start(fcntl.lockf, os.open("b.lock", os.O_WRONLY), fcntl.LOCK_EX)
    start(child.wait, name="reaps")
    start(child.stdout.read, name="reads_pipe")
    start(child.stdin.write, bytes(1 << 20), name="fills_pipe")
    os.mkfifo("fifo")
    start(open, "fifo")

    server = stack.enter_context(socket.socket())
    server.bind(("127.0.0.1", 0))
    server.listen()
    for name, timeout in ("receives", None), ("receives_briefly", LONG):
        start(socket.create_connection(server.getsockname(), timeout).recv, 1, name=name)
        stack.enter_context(server.accept()[0])
    start(server.accept)
    return {"child": child.pid, "port": server.getsockname()[1]}


with contextlib.ExitStack() as opened:
    python_locks()
    import_lock()
    facts = {"pid": os.getpid()}
    if os.name == "posix":
        native_locks()
        facts.update(files(opened))
    sleeper = start(time.sleep, LONG)
    start(sleeper.join, LONG, name="joins_briefly")
    start(queue.Queue().get)
    print(json.dumps(facts), flush=True)
    sleeper.join()
