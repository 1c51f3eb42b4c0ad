"""What rec --memory records."""

import os
import re
from pathlib import Path

import pytest

from harness import unavailable, wait_until
from raw_reader import KEPT, MARKER, PYTHON
from sampled_heap import (
    LARGE,
    MIB,
    PROGRAMS,
    Heap,
    by_function,
    check_allocators,
    check_objects,
    large_sizes,
)

MEMORY = ("--memory",)
PYTHON_ALLOCATOR = 1


def slow(*cases):
    return [pytest.param(case, marks=pytest.mark.slow) for case in cases]


def record(workspace, *command, flags=(), **options):
    return workspace.record(*command, rate=100, flags=(*MEMORY, *flags), **options)


@pytest.mark.parametrize("compiler", ["cc", "musl-gcc"])
def test_each_block_counts_once(workspace, capture, user, compiler):
    program = workspace.compile(PROGRAMS / "allocators.c", "-pthread", compiler=compiler)
    recording = record(workspace, program)
    check_allocators(recording)
    assert re.search(r"and \d+ sampled allocations", recording.summary)
    assert "not sampled" not in recording.summary
    assert "replaces malloc" not in recording.summary


def test_new_and_delete(workspace):
    program = workspace.compile(PROGRAMS / "new.cc", "-std=c++17", compiler="c++")
    heap = Heap(record(workspace, program).raw)
    assert large_sizes(heap.allocated) == [65 * MIB, 66 * MIB, 67 * MIB, 68 * MIB]
    assert large_sizes(heap.left) == [65 * MIB, 67 * MIB, 68 * MIB]


@pytest.mark.pythons("system", "3.14t")
def test_python_objects(workspace, capture, python):
    recording = record(workspace, python, PROGRAMS / "objects.py")
    heap = check_objects(recording)
    small = [change for change in heap.left if change.size == int(recording.stdout) // 200000]
    assert {change.allocator for change in small} == {PYTHON_ALLOCATOR}
    assert not [frame for change in small for frame in change.frames if frame.kind == MARKER]
    assert "loads Python late" not in recording.summary


@pytest.mark.parametrize("allocator", ["malloc", *slow("debug")])
def test_python_with_another_allocator(workspace, python, allocator):
    environment = {"PYTHONMALLOC": allocator}
    if allocator == "malloc" and python.name.endswith("t"):
        pytest.skip("a free-threaded build needs mimalloc")
    check_objects(record(workspace, python, PROGRAMS / "objects.py", env=environment))


def test_python_without_privileges_or_native_frames(workspace, python, user):
    recording = record(workspace, python, PROGRAMS / "objects.py", flags=["--no-native"])
    heap = check_objects(recording)
    assert {f.kind for change in heap.left if change.size >= LARGE for f in change.frames} == {
        PYTHON
    }


def test_time_stacks_get_through_the_library(workspace, capture, python):
    script = "import time\nwhile time.process_time() < 0.4: [bytes(600) for _ in range(1000)]"
    recording = workspace.record(python, "-c", script, flags=MEMORY)
    lines = recording.convert("folded", "--frames", "all").decode().splitlines()
    through = [line for line in lines if "python_calloc ([rawprof-memory])" in line]
    assert through
    assert not [line for line in through if "[unwind failed]" in line]


def allocator_library(name):
    found = sorted(Path("/usr/lib").glob(f"*/lib{name}.so.?"))
    return found[0] if found else unavailable(f"lib{name}")


@pytest.mark.pythons("3.12", only=True)
@pytest.mark.parametrize("name", ["jemalloc", *slow("tcmalloc_minimal", "mimalloc")])
def test_other_mallocs(workspace, python, name):
    preload = f"LD_PRELOAD={allocator_library(name)}"
    recording = record(workspace, "env", preload, python, PROGRAMS / "objects.py")
    check_objects(recording)
    assert re.search(rf"lib{name}\S* replaces malloc", recording.summary)


def test_a_program_with_its_own_malloc_is_named(workspace):
    (workspace / "own.c").write_text("""
        #include <sys/mman.h>
        void *__libc_malloc(unsigned long);
        void *malloc(unsigned long size) { return __libc_malloc(size); }
        int main(void) { return !mmap(0, 64 << 20, PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0); }""")
    recording = record(workspace, workspace.compile(workspace / "own.c"))
    assert "own has a malloc of its own" in recording.summary
    assert large_sizes(Heap(recording.raw).left) == [LARGE]


@pytest.mark.pythons("3.12", only=True)
@pytest.mark.slow
def test_python_that_is_loaded_late_is_named(workspace, python):
    (workspace / "late.c").write_text("""
        #include <dlfcn.h>
        int main(int count, char **words)
        {
            void *python = dlopen(words[1], RTLD_NOW | RTLD_GLOBAL);
            int (*run)(int, char **) = dlsym(python, "Py_BytesMain");
            return run(count - 1, words + 1);
        }""")
    library = python.prefix / "lib" / "libpython3.12.so"
    if not library.exists():
        unavailable("a shared libpython")
    program = workspace.compile(workspace / "late.c", "-ldl")
    home = {"PYTHONHOME": str(python.prefix)}
    recording = record(workspace, program, library, PROGRAMS / "objects.py", env=home)
    allocated = by_function(Heap(recording.raw).allocated)
    assert 0.5 < allocated["small"] / int(recording.stdout) < 1.6
    assert 0.99 < allocated["large"] / LARGE < 1.2
    assert "loads Python late" in recording.summary


HOLDER = """
import sys, threading
def hold():
    global BLOCK
    BLOCK = bytes(64 << 20)
thread = threading.Thread(target=hold)
thread.start()
thread.join()
print(flush=True)
sys.stdin.readline()
"""


def test_each_rotated_file_has_what_lives(workspace, python):
    command = ("rec", *MEMORY, "--rotate", "100ms", python, "-c", HOLDER)
    rec = workspace.start(*command, stdin=-1)
    rec.stdout.readline()
    count = len(list(workspace.path.glob("run.*.raw")))
    later = [workspace / f"run.{count + step:06}.raw" for step in (3, 4, 5)]
    wait_until(later[-1].exists, "more files")
    assert "for the run's, give conv all of them" in rec.communicate("\n")[1]
    blocks = [[c for c in Heap(raw).left if c.size >= LARGE] for raw in later[:2]]
    assert [[(block.kind, block.thread) for block in each] for each in blocks] == [
        [(KEPT, None)]
    ] * 2
    assert blocks[0][0].id == blocks[1][0].id
    assert by_function(blocks[1]).keys() == {"hold"}


def test_a_program_that_outlives_the_recording_has_not_ended(workspace):
    rec = workspace.start("rec", *MEMORY, "-d", "200ms", "cat", stdin=-1)
    assert any("wrote" in line for line in rec.stderr)
    assert Heap(workspace / "run.raw").ended == []
    assert rec.communicate("still here")[0] == "still here"


@pytest.mark.slow
def test_the_heap_of_a_command_ends_before_that_of_its_daemon(workspace):
    recording = record(workspace, "sh", "-c", "sleep 0.1; sleep 1 &", flags=["--wait-all"])
    commands = [process[4] for process in Heap(recording.raw).ended]
    assert commands[-1] == b"sleep 1", commands


def test_children_can_be_left_out(workspace):
    program = workspace.compile(PROGRAMS / "allocators.c", "-pthread")
    recording = record(workspace, program, flags=["--no-subprocesses"])
    *own, _ = (int(line.split()[0]) for line in recording.stdout.splitlines())
    assert large_sizes(Heap(recording.raw).allocated) == own
    assert "could not be recorded" not in recording.summary


@pytest.mark.parametrize(
    ("flags", "advice"),
    [
        (["-p", os.getpid()], "--memory has to start the program: type `rec --memory -- COMMAND`"),
        (["./static"], "which is linked statically: use a dynamically linked build"),
        (["./script"], "which is linked statically"),
        (["./privileged"], "which is set-user-id"),
    ],
    ids=["attach", "static", "script", "set-user-id"],
)
def test_refusals(workspace, flags, advice):
    (workspace / "ran.c").write_text('int puts(const char *); int main(void) { puts("ran"); }')
    if "./privileged" in flags:
        workspace.compile(workspace / "ran.c", output="privileged").chmod(0o4755)
    elif "-p" not in flags:
        static = workspace.compile(workspace / "ran.c", "-static", output="static")
        (workspace / "script").write_text(f"#!{static}\n")
        (workspace / "script").chmod(0o755)
    result = workspace.run("rec", *MEMORY, *flags, status=125)
    [line] = result.stderr.splitlines()
    assert advice in line
    assert "resident size" in line
    assert not result.stdout
    assert not (workspace / "run.raw").exists()


def test_a_missing_command_is_reported_as_usual(workspace):
    assert "cannot run" in workspace.run("rec", *MEMORY, "./missing", status=127).stderr


def test_the_constructors_of_libraries_are_sampled(workspace):
    (workspace / "early.c").write_text("""
        #include <stdlib.h>
        void *kept;
        __attribute__((constructor)) void prepare(void) { kept = malloc(64 << 20); }""")
    (workspace / "user.c").write_text("extern void *kept; int main(void) { return !kept; }")
    library = workspace.compile_library(workspace / "early.c")
    program = workspace.compile(workspace / "user.c", "-Wl,--no-as-needed", library)
    assert large_sizes(Heap(record(workspace, program).raw).left) == [LARGE]


def test_a_python_with_the_pid_of_another_process_does_not_end_its_heap(workspace):
    # The child is like a Python in another pid namespace.
    (workspace / "twin.c").write_text("""
        #include <stdlib.h>
        #include <sys/wait.h>
        #include <unistd.h>
        static volatile int is_initialized = 1, pid;
        static void *volatile kept;
        int Py_IsInitialized(void) { return is_initialized; }
        int getpid(void) { return pid ? pid : (pid = gettid()); }
        int main(void)
        {
            kept = malloc(64 << 20);
            if (fork() == 0) {
                is_initialized = 0;
                kept = malloc(64 << 20);
                _exit(0);
            }
            wait(NULL);
            kept = malloc(65 << 20);
        }""")
    program = workspace.compile(workspace / "twin.c", "-D_GNU_SOURCE", "-rdynamic")
    assert large_sizes(Heap(record(workspace, program).raw).left) == [LARGE, 65 * MIB]
