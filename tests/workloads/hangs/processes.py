"""A process holds a file lock and waits for its child, which wants the lock. Prints the child."""

import fcntl
import os

held = os.open("a.lock", os.O_CREAT | os.O_WRONLY)
fcntl.flock(held, fcntl.LOCK_EX)
child = os.fork()
if child:
    print(child, flush=True)
    os.waitpid(child, 0)
else:
    fcntl.flock(os.open("a.lock", os.O_WRONLY), fcntl.LOCK_EX)
