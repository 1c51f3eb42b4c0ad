"""Where rec writes, and what is left when writing ends badly."""

import os
import signal

import pytest

from harness import Recording, require_tool, wait_until
from raw_reader import RawFile, read_chunks

# Uses so many seconds of CPU time beside a sleeping thread.
BUSY = """if 1:
    import sys, threading, time
    threading.Thread(target=time.sleep, args=(999,), daemon=True).start()
    def work():
        while time.process_time() < float(sys.argv[1]): sum(range(1000))
    work()
    print("done", file=sys.stderr)"""


def read_raw(path):
    return RawFile(read_chunks(path.read_bytes(), require_tool("zstd")))


def test_rotated_files_stand_alone_and_add_up(workspace, capture, python):
    workspace.record(python, "-c", BUSY, 0.8, flags=("--rotate", "300ms"))
    paths = sorted(workspace.path.iterdir())
    assert [path.name for path in paths] == [f"run.{n + 1:06}.raw" for n in range(len(paths))]
    files = [read_raw(path) for path in paths]
    assert len({file.header[1] for file in files}) == len(files) >= 3
    assert all(file.footer for file in files)
    cpu_us = sum(sample.cpu for file in files for sample in file.samples)
    assert cpu_us == pytest.approx(800_000, rel=0.05)


@pytest.mark.parametrize("output", ["-", "/dev/stdout"])
def test_a_recording_can_go_through_a_pipe(workspace, python, output):
    code = BUSY + "\nprint('its own output')"
    piped = workspace.run("rec", "-o", output, "--", python, "-c", code, 0.5, text=False)
    (workspace / "run.raw").write_bytes(piped.stdout)
    assert b"its own output" in piped.stderr
    assert Recording(workspace, workspace / "run.raw").folded().share("work") > 0.3


def test_a_closed_pipe_ends_the_recording_but_not_the_program(workspace, python):
    rec = workspace.start("rec", "-o", "-", "--", python, "-c", BUSY, 0.3, text=False)
    assert rec.stdout.read(8) == b"\x89RAWPRF\n"
    rec.stdout.close()
    messages = rec.stderr.read().decode()
    assert "cannot write standard output: Broken pipe" in messages and "done" in messages


def test_a_full_disk_ends_the_recording_but_not_the_program(workspace, python):
    limit = (require_tool("prlimit"), "--fsize=1024")
    rec = workspace.run(*limit, "rec", "--", python, "-c", BUSY, 0.3, status=None)
    assert "cannot write run.raw: File too large" in rec.stderr and "done" in rec.stderr
    assert "HEAD" in workspace.run("symb", "--chunks", status=None).stdout


def test_a_killed_recorder_leaves_a_readable_file(workspace, capture, python):
    rec = workspace.start("rec", "--capture", capture, "--", python, "-c", BUSY, 100)
    raw = workspace / "run.raw"
    wait_until(lambda: raw.exists() and b"FNCI" in raw.read_bytes(), "a flush")
    wait_until(lambda: raw.read_bytes().count(b"SMPL") >= 2, "another flush")
    os.killpg(rec.pid, signal.SIGKILL)
    rec.wait()
    assert Recording(workspace, raw).folded().having("work").total > 0


@pytest.mark.slow
def test_memory_levels_off_while_code_and_threads_churn(workspace, find_python):
    code = """if 1:
        import itertools, threading, time
        names = itertools.count()
        def churn():
            for name in itertools.islice(names, 20):
                body = "".join(f"    x{i} = sum(range(999))\\n" for i in range(50))
                exec(compile(f"def f():\\n{body}f()", f"{name:02000}", "exec"), {})
        end = time.monotonic() + 100
        while time.monotonic() < end:
            thread = threading.Thread(target=churn)
            thread.start()
            thread.join()"""
    # A process starts with its parent's peak, and pytest's can be above the limit.
    small_parent = """if 1:
        import resource, subprocess, sys
        subprocess.run(sys.argv[1:], check=True)
        print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""
    python = find_python("3.12")
    rec = ("rec", "-q", "-r", 1000, "--", python, "-c", code)
    peak_kb = int(workspace.run(python, "-c", small_parent, *rec, timeout=600).stdout)
    assert (workspace / "run.raw").read_bytes().count(b"HEAD") >= 3
    assert peak_kb < 100_000
