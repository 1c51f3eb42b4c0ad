"""What rec --memory costs a program, beside memray when that sees the same allocations.

The contestants take turns, and each figure is the median of the runs, by the program's own clock.
memray, which is slow, runs once. The floor is empty_hooks.c. Run it on an otherwise idle machine.
"""

import argparse
import statistics
import tempfile
from pathlib import Path

from recorder import BIN, TOOLS, WORKLOADS, Command, number_after, print_head, print_row, run

JOBS = ("library", "pandas", "objects", "tightest")
MEMRAY = ("-m", "memray", "run", "--quiet", "--force", "--native", "--trace-python-allocators")


def build_empty_hooks(folder: Path) -> Path:
    source = Path(__file__).resolve().with_name("empty_hooks.c")
    hooks = folder / "empty_hooks.so"
    run(["cc", "-O2", "-shared", "-fPIC", "-I", source.parents[2], source, "-o", hooks])
    return hooks


def measure(job: str, python: Path, runs: int, hooks: Path, folder: Path) -> None:
    def seconds(*prefix: object) -> float:
        return number_after("seconds", run([*prefix, WORKLOADS / "memory" / "jobs.py", job]))

    def megabytes(name: str) -> str:
        return f"{(folder / name).stat().st_size / 1e6:.2f} MB"

    rec = (BIN / "rec", "-q", "-o")
    contestants: list[Command] = [
        [python],
        [*rec, folder / "time.raw", python],
        [*rec, folder / "memory.raw", "--memory", python],
        ["env", f"LD_PRELOAD={hooks}", python],
    ]
    turns = [[seconds(*command) for command in contestants] for _ in range(runs)]
    bare, *others = (statistics.median(column) for column in zip(*turns, strict=True))
    others.append(seconds(python, *MEMRAY, "-o", folder / "memray.bin"))
    losses = (f"{100 * (taken / bare - 1):+.1f} %" for taken in others)
    print_row(job, f"{bare:.2f} s", *losses, megabytes("memory.raw"), megabytes("memray.bin"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=JOBS, help=f"of {JOBS}, or Python scripts")
    parser.add_argument("--runs", type=int, default=7)
    parser.add_argument("--python", type=Path, default=TOOLS / "apps" / "bin" / "python")
    arguments = parser.parse_args()
    columns = ("Bare", "`rec`", "`rec --memory`", "Floor", "memray", "Our file", "memray's file")
    print_head("Sampling allocations", *columns)
    with tempfile.TemporaryDirectory() as folder:
        hooks = build_empty_hooks(Path(folder))
        for job in arguments.jobs:
            measure(job, arguments.python, arguments.runs, hooks, Path(folder))


if __name__ == "__main__":
    main()
