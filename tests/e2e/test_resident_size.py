"""Every recording has each process's resident size, with nothing loaded into the program."""

import re
import signal

import pytest

from harness import Recording, wait_until

MB = 1_000_000
# Each process holds its megabytes until rec has saved that, which the test tells it.
HOLDER = """
import os, sys, time
held = b"x" * (60000000 if os.fork() else 120000000)
resident = int(open("/proc/self/statm").read().split()[1]) * os.sysconf("SC_PAGE_SIZE")
os.write(1, b"%d %d\\n" % (os.getpid(), resident))
while not os.path.exists("end"): time.sleep(0.01)
"""


def peaks(workspace, raw):
    """By pid. The file may still be growing."""
    recording = Recording(workspace, raw)
    if not raw.exists() or workspace.run("symb", "-q", raw, status=None).returncode:
        return {}
    return dict(
        recording.query("""SELECT pid, max(bytes) FROM resident_sizes
            JOIN processes ON processes.id = process_id GROUP BY pid""")
    )


def start_holders(workspace, python, *flags):
    """Returns rec, and what each process says of itself."""
    rec = workspace.start("rec", "-q", *flags, "--", python, "-c", HOLDER)
    return rec, dict(map(int, rec.stdout.readline().split()) for _ in range(2))


def agree(found, told):
    return found == pytest.approx(told, rel=0.02)


def test_each_process_has_the_size_that_the_kernel_tells_it(workspace, python, capture, user):
    rec, told = start_holders(workspace, python, "--capture", capture)
    wait_until(lambda: agree(peaks(workspace, workspace / "run.raw"), told), "the sizes")
    (workspace / "end").touch()
    assert rec.wait() == 0
    summary = workspace.run("conv").stdout
    pattern = r"Memory +(\d+)MB resident at the peak, summed over 2 processes; the largest (\d+)MB"
    shown = [int(size) * MB for size in re.search(pattern, summary).groups()]
    assert agree(shown, [sum(told.values()), max(told.values())])
    assert "--memory" not in summary


@pytest.mark.slow
def test_a_rotated_file_has_the_sizes_of_processes_that_stand_still(workspace, find_python):
    rec, told = start_holders(workspace, find_python("system"), "--rotate", "1s")

    def finished():
        return sorted(path for path in workspace.path.glob("run*.raw") if "part" not in path.name)

    count = len(finished())
    wait_until(lambda: len(finished()) >= count + 2, "a file in which nothing changes")
    (workspace / "end").touch()
    assert agree(peaks(workspace, finished()[count + 1]), told)
    assert rec.wait() == 0


GROWER = """
import os, time
held = []
while len(held) < 200:
    held.append(b"x" * 1000000)
    time.sleep(%r)
"""


def test_a_program_that_is_killed_while_it_grows_is_pointed_to_memory(workspace, find_python):
    script = GROWER % 0.001 + "os.kill(os.getpid(), 9)"
    workspace.record(find_python("system"), "-c", script, status=-signal.SIGKILL)
    assert re.search(r"It was killed .*: rec --memory shows why", workspace.run("conv").stdout)


@pytest.mark.slow
def test_a_slow_leak_is_pointed_to_memory(workspace, find_python):
    script = GROWER % 0.03
    workspace.record(find_python("system"), "-c", script, rate=100)
    assert re.search("Memory keeps growing.*rec --memory", workspace.run("conv").stdout)
