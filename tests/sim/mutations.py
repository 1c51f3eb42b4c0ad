"""Shows that the simulation can fail: puts back races that the sampler once had, one at a time.

Usage: mutations.py FOLDER
It works on a copy of the sources in FOLDER. When the code that a mutation names has changed, give
it the new text that does the same job.
"""

import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

CHECKOUT = Path(__file__).resolve().parents[2]
RUNS = (("sweep",), ("random", "0", "30000"))


class Mutation(NamedTuple):
    fixed_by: str  # The commit.
    race: str
    file: str
    right: str
    wrong: str


MUTATIONS = [
    Mutation(
        "8f948c5",
        "a thread that is killed while it is held is forgotten, though exec waits for its reaping",
        "recorder/linux/tracer.c",
        "? TRACEE_FREE : TRACEE_STOPPING;",
        "? TRACEE_FREE : TRACEE_FREE;",
    ),
    Mutation(
        "12fe8de",
        "a traced first thread vanishes in another's exec, and stays listed",
        "recorder/linux/thread.c",
        "thread->tid == thread->process->pid && !tracer_check(tracer, tracee);",
        "false;",
    ),
    Mutation(
        "12fe8de",
        "a round falls between the first thread's end and the exchange of ids in exec",
        "recorder/sampler/roster.c",
        "else\n        add_thread(",
        "else if (false)\n        add_thread(",
    ),
    Mutation(
        "cd87e07",
        "a thread is interrupted just as it begins to dump core",
        "recorder/linux/tracer.c",
        "is_dying ? traced_state(tid) : kernel_interrupt(tid)",
        "kernel_interrupt(tid)",
    ),
    Mutation(
        "4e2d37b",
        "under --once, a thread that is done is sampled again while others are still awaited",
        "recorder/core/core.c",
        "thread->state = thread_moves[thread->state][ON_FINISHED].next;",
        ";",
    ),
    Mutation(
        "b4beef9",
        "a seize is cut off, but gets its thread at the end of that thread's exec",
        "recorder/linux/thread.c",
        "was_cut_off |= cause == EAGAIN;",
        "was_cut_off |= false;",
    ),
]


def copy_sources(copy: Path) -> None:
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    for name in subprocess.check_output(listing, cwd=CHECKOUT, text=True).split("\0"):
        source, target = CHECKOUT / name, copy / name
        if source.is_file() and not (
            target.exists() and target.read_bytes() == source.read_bytes()
        ):
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, target)


def first_failure(build: Path) -> str:
    """Builds the simulation and runs it. Returns what it says first, or "" if all passed."""
    quiet = ["cmake", "--build", str(build), "--parallel", "2", "--target", "simulate"]
    subprocess.run(quiet, check=True, stdout=subprocess.DEVNULL)
    for run in RUNS:
        command = ["tests/sim/simulate", *run]
        result = subprocess.run(command, cwd=build, check=False, capture_output=True, text=True)
        if result.returncode:
            failure, replay = result.stdout.splitlines()[:2]
            return f"{failure}\n{replay}"
    return ""


def is_caught(mutation: Mutation, copy: Path, build: Path) -> bool:
    file = copy / mutation.file
    original = file.read_text()
    if original.count(mutation.right) != 1:
        sys.exit(f"{mutation.file} does not hold this exactly once: {mutation.right}")
    file.write_text(original.replace(mutation.right, mutation.wrong))
    try:
        failure = first_failure(build)
    finally:
        file.write_text(original)
    print(f"Before {mutation.fixed_by}: {mutation.race}\n    {failure or 'NOT CAUGHT'}", flush=True)
    return bool(failure)


def main(folder: Path) -> int:
    copy, build = folder / "sources", folder / "build"
    copy_sources(copy)
    options = ["-DRAWPROF_TESTS=ON", "-DCMAKE_C_FLAGS=-w", "--log-level=WARNING"]
    subprocess.run(["cmake", "-S", copy, "-B", build, *options], check=True)
    if failure := first_failure(build):
        sys.exit(f"The simulation fails without any mutation:\n{failure}")
    missed = [mutation for mutation in MUTATIONS if not is_caught(mutation, copy, build)]
    print(f"{len(MUTATIONS) - len(missed)} of {len(MUTATIONS)} were caught")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).resolve()))
