"""`keeps` has the GIL and wants a native mutex, which `needs` holds while it wants the GIL."""

import ctypes
import os
import threading
import time

releasing, keeping = ctypes.CDLL(None), ctypes.PyDLL(None)
mutex = ctypes.create_string_buffer(64)
is_locked = threading.Event()


def needs():
    releasing.pthread_mutex_lock(mutex)
    is_locked.set()
    while True:
        time.sleep(0.01)


threading.current_thread().name = "keeps"
threading.Thread(target=needs, name="needs").start()
is_locked.wait()
print(os.getpid(), flush=True)
keeping.pthread_mutex_lock(mutex)
