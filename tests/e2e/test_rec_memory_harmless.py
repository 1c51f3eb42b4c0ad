"""A program under rec --memory, and each of its descendants, runs as it would bare."""

import os
import re
import signal
from pathlib import Path

import pytest

from harness import CHECKOUT, is_running, wait_until
from harness.places import IS_ROOT
from sampled_heap import LARGE, MIB, PROGRAMS, Heap, large_sizes

REC = ("rec", "--memory", "--quiet")

# Prints what a child can see of the library.
TRACES = "import os; print(os.environ.get('LD_PRELOAD'), os.listdir('/proc/self/fd'))"


def same_as_bare(workspace, *command, **options):
    """Returns what rec says."""
    bare = workspace.run(*command, **options)
    recorded = workspace.run(*REC, *command, **options)
    assert recorded.stdout == bare.stdout
    assert re.sub(r"(?m)^rec: .*\n", "", recorded.stderr) == bare.stderr
    return recorded.stderr


def test_nothing_is_loaded_without_the_flag(workspace):
    assert "rawprof" not in workspace.run("rec", "cat", "/proc/self/maps").stdout
    assert "/memfd:rawprof-memory" in workspace.run(*REC, "cat", "/proc/self/maps").stdout


@pytest.mark.parametrize("compiler", ["cc", "musl-gcc"])
def test_every_way_of_starting_a_program(workspace, user, compiler):
    program = workspace.compile(PROGRAMS / "launches.c", compiler=compiler)
    assert not same_as_bare(workspace, program)
    assert large_sizes(Heap(workspace / "run.raw").left) == [LARGE + way for way in range(12)]


@pytest.mark.pythons("3.12", "3.13")
def test_children_without_descriptors_or_environment(workspace, python):
    child = f"{TRACES}; kept = bytes({LARGE})"
    script = f"""if True:
        import os, subprocess, sys
        os.closerange(3, 4096)
        command = [sys.executable, "-c", {child!r}]
        subprocess.run(command, check=True)
        subprocess.run(command, check=True, env={{}})"""
    assert not same_as_bare(workspace, python, "-c", script)
    assert len(large_sizes(Heap(workspace / "run.raw").left)) == 2


@pytest.mark.parametrize("compiler", ["cc", "musl-gcc"])
def test_a_spawned_child_gets_the_descriptor_that_was_meant_for_it(workspace, compiler):
    (workspace / "spawner.c").write_text("""
        #include <fcntl.h>
        #include <spawn.h>
        #include <stdio.h>
        #include <sys/wait.h>
        int main(int count, char **words, char **environment)
        {
            if (count > 1)
                return printf("%d\\n", fcntl(217, F_GETFD)) < 0;
            for (int way = 0; way < 2; way++) {
                posix_spawn_file_actions_t actions;
                posix_spawn_file_actions_init(&actions);
                if (way)
                    posix_spawn_file_actions_addopen(&actions, 217, "/dev/null", O_RDONLY, 0);
                else
                    posix_spawn_file_actions_adddup2(&actions, 1, 217);
                pid_t pid;
                posix_spawn(&pid, *words, &actions, NULL, (char *[]){"", "", NULL}, environment);
                wait(NULL);
            }
        }""")
    program = workspace.compile(workspace / "spawner.c", compiler=compiler)
    assert workspace.run(*REC, program).stdout == "0\n0\n"


def test_floating_point_flags_are_kept(workspace):
    (workspace / "flags.c").write_text("""
        #include <fenv.h>
        #include <stdlib.h>
        void *volatile kept;
        int main(void)
        {
            feclearexcept(FE_ALL_EXCEPT);
            kept = malloc(64 << 20);
            return fetestexcept(FE_ALL_EXCEPT);
        }""")
    workspace.run(*REC, workspace.compile(workspace / "flags.c", "-Wl,--no-as-needed", "-lm"))


def test_the_users_own_preload_is_kept(workspace):
    (workspace / "own.c").write_text("int puts(const char *); void greet(void) { puts(__func__); }")
    library = workspace.compile_library(workspace / "own.c", "-Wl,-init,greet")
    command = ("sh", "-c", "printenv LD_PRELOAD")
    # The sanitizers' runtime, in rec, wants to come first.
    options = f"{workspace.env['ASAN_OPTIONS']}:verify_asan_link_order=0"
    environment = {"LD_PRELOAD": str(library), "ASAN_OPTIONS": options}
    output = workspace.run(*REC, *command, env=environment).stdout.splitlines()
    assert set(output) == {"greet", str(library)}


@pytest.mark.parametrize(
    ("compiler", "flag"),
    [("musl-gcc", "-pie"), ("cc", "-static"), ("cc", "-fsanitize=address")],
)
def test_children_of_other_kinds(workspace, compiler, flag):
    program = workspace.compile(PROGRAMS / "launches.c", flag, compiler=compiler)
    # LeakSanitizer does its work by ptrace, which fails while rec holds a thread.
    environment = {"ASAN_OPTIONS": f"{workspace.env['ASAN_OPTIONS']}:detect_leaks=0"}
    same_as_bare(workspace, "sh", "-c", f"{program} 5; true", env=environment)
    sampled = [] if flag == "-static" else [LARGE + 5]
    assert large_sizes(Heap(workspace / "run.raw").allocated) == sampled


@pytest.mark.skipif(not IS_ROOT, reason="changing user takes root")
@pytest.mark.pythons("system", only=True)
def test_a_child_that_changes_user(workspace, python):
    workspace.path.chmod(0o755)
    child = f"{TRACES}; import time; time.sleep(0.5)"
    script = f"""if True:
        import os, sys
        os.setuid(65534)
        kept = bytes({LARGE})
        os.execv(sys.executable, ["python", "-c", {child!r}])"""
    messages = same_as_bare(workspace, python, "-c", script)
    assert re.search("the allocations of .*python.* are not sampled", messages)
    assert len(large_sizes(Heap(workspace / "run.raw").left)) == 1


def test_a_rec_inside_brings_its_own_library(workspace):
    program = workspace.compile(PROGRAMS / "launches.c")
    workspace.run(*REC, "--capture", "peek", *REC, "-o", "inner.raw", program, 5)
    assert large_sizes(Heap(workspace / "inner.raw").left) == [LARGE + 5]


# More frees than the shared memory holds, of blocks that were sampled; then a child.
SURVIVOR = f"""if True:
    import mmap, os, subprocess, sys
    kept = mmap.mmap(-1, {LARGE})
    print(os.getppid(), flush=True)
    sys.stdin.readline()
    for _ in range(5000):
        mmap.mmap(-1, {LARGE}).close()
    subprocess.run([sys.executable, "-c", {TRACES!r}], check=True)
    sys.stdin.readline()
    kept = bytes({2 * LARGE})"""


@pytest.mark.parametrize("victim", ["rec", "sampler"])
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "suspended"])
def test_the_program_runs_on_without_rec(workspace, python, victim, number):
    # A sampler that is suspended while it holds a thread would keep it stopped.
    rec = workspace.start(*REC, "--capture", "peek", python, "-c", SURVIVOR, stdin=-1)
    sampler = int(rec.stdout.readline())
    assert Path(f"/proc/{sampler}/comm").read_text() == "rawprof-sampler\n"
    pid = rec.pid if victim == "rec" else sampler
    os.kill(pid, number)
    try:
        if number == signal.SIGKILL:
            wait_until(lambda: not is_running(sampler), "the sampler to end")
        print(file=rec.stdin, flush=True)
        assert rec.stdout.readline() == "None ['0', '1', '2', '3']\n"
    finally:
        if number == signal.SIGSTOP:
            os.kill(pid, signal.SIGCONT)
    messages = rec.communicate("\n")[1]
    assert all(line.startswith("rec: ") for line in messages.splitlines())
    if number == signal.SIGSTOP:
        assert rec.returncode == 0
        assert ("could not be recorded" in messages) == (victim == "sampler")


@pytest.mark.parametrize(
    ("compiler", "seconds"),
    [("cc", 1), *(pytest.param(name, 20, marks=pytest.mark.slow) for name in ("cc", "musl-gcc"))],
)
def test_storm(workspace, capture, compiler, seconds):
    program = workspace.compile(PROGRAMS / "storm.c", "-pthread", compiler=compiler)
    recording = workspace.record(program, seconds, flags=["--memory"])
    assert re.fullmatch(r"\d+ signals, \d+ forks\n", recording.stdout)
    heap = Heap(recording.raw)
    assert len(large_sizes(heap.allocated, 16 * MIB)) > 100
    assert not heap.left or max(change.size for change in heap.left) < 16 * MIB


def test_rec_survives_a_program_that_overwrites_the_shared_memory(workspace):
    program = workspace.compile(PROGRAMS / "scribbler.c", "-I", CHECKOUT)
    recording = workspace.record(program, flags=["--memory"])
    assert "could not be recorded" in recording.summary
    assert len(Heap(recording.raw).allocated) > 10
    assert recording.index.exists()
