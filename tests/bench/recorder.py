"""Measures rec beside its peers, a release, and the least that its way of sampling can cost.

The contestants of a row take turns, and each figure is the median of the runs. Those that need
root, or a peer that is not installed, are left out by name. Run it on an otherwise idle machine.
It prints the rows of docs/performance.md. Those that `main` stands for take about six minutes.
"""

import argparse
import contextlib
import functools
import os
import random
import re
import shutil
import sqlite3
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
WORKLOADS = CHECKOUT / "tests" / "workloads"
BIN = Path(os.environ.get("RAWPROF_BIN", CHECKOUT / "build" / "bin")).resolve()
TOOLS = Path(os.environ.get("RAWPROF_TOOLS", "/opt/rawprof-tools"))

Command = Sequence[object]

NOW, RELEASE = "Now", "Release"


def run(command: Command) -> str:
    words = [str(word) for word in command]
    return subprocess.run(words, check=True, capture_output=True, text=True).stdout


def number_after(name: str, text: str) -> float:
    found = re.search(rf"{name} ([\d.]+)", text)
    if not found:
        raise RuntimeError(f"no {name} in: {text}")
    return float(found[1])


def seconds_for(command: Command) -> float:
    start = time.perf_counter()
    subprocess.run([str(word) for word in command], check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def rec(capture: str, rate: int, folder: Path = BIN) -> Command:
    return [folder / "rec", "-q", "--capture", capture, "-r", rate]


def print_row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


@functools.cache
def print_head(title: str, *columns: str) -> None:
    """Prints each once, for all the rows that share it."""
    print(f"\n{title}\n")
    print_row("", *columns)
    print("|---" * (1 + len(columns)) + "|")


def print_contest(case: str, figures: Mapping[str, str], *groups: Sequence[str]) -> None:
    """A row with rec's two figures, and then a cell for each group of other contestants."""
    others = ("; ".join(f"{n} {figures[n]}" for n in group if n in figures) for group in groups)
    print_row(case, figures[NOW], figures.get(RELEASE, ""), *others)


def running_samples() -> int:
    run([BIN / "symb", "-q", "run.raw"])
    with contextlib.closing(sqlite3.connect("run.symraw")) as index:
        return int(index.execute("SELECT count(*) FROM samples WHERE state & 5 = 1").fetchone()[0])


def family(pid: int) -> list[int]:
    """A process and its children."""
    return [pid, *map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split())]


def peak_megabytes(pid: int) -> float:
    status = Path(f"/proc/{pid}/status").read_text().replace("\t", " ")
    return number_after("VmHWM: *", status) / 1024


def percent_of_a_core(pids: Sequence[int], seconds: float) -> float:
    """What these processes, of one thread each, use from now on."""

    def cpu_ns() -> int:
        return sum(int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) for pid in pids)

    start_ns, before_ns = time.monotonic_ns(), cpu_ns()
    time.sleep(seconds)
    return 100 * (cpu_ns() - before_ns) / (time.monotonic_ns() - start_ns)


@contextlib.contextmanager
def running(*commands: Command) -> Iterator[list[subprocess.Popen[bytes]]]:
    processes = [subprocess.Popen(list(map(str, c)), stdout=subprocess.PIPE) for c in commands]
    try:
        yield processes
    finally:
        for process in processes:
            process.kill()
            process.communicate()


class Bench:
    def __init__(self, python: Path, released: Path | None, runs: int, varied: Path) -> None:
        self.varied = varied
        self.python = python
        self.released = released
        self.runs = runs
        self.captures = ["stop", "bpf"] if os.geteuid() == 0 else ["stop"]
        self.perf = shutil.which("perf") if os.geteuid() == 0 else None
        self.py_spy = shutil.which("py-spy", path=f"{TOOLS}/tools/bin:{os.environ['PATH']}")
        self.newest_python = TOOLS / "python-3.15" / "bin" / "python"
        for name, found in [
            ("a release", released),
            ("bpf", "bpf" in self.captures),
            ("perf", self.perf),
            ("py-spy", self.py_spy),
            ("Python 3.15", self.newest_python.exists()),
        ]:
            if not found:
                print(f"Left out: {name}")
        cc = ["cc", "-O2", "-g", "-D_GNU_SOURCE"]
        run([*cc, "-shared", "-fPIC", WORKLOADS / "native.c", "-o", "libnative.so"])
        run([*cc, Path(__file__).with_name("floor.c"), "-o", "floor"])

    def medians(
        self,
        contestants: Mapping[str, Command],
        measure: Callable[[Command], float],
        repeat: int = 1,
    ) -> dict[str, float]:
        rows = [[measure(c) for c in contestants.values()] for _ in range(self.runs * repeat)]
        return {
            name: statistics.median(row[i] for row in rows) for i, name in enumerate(contestants)
        }

    def recs(self, capture: str, rate: int) -> dict[str, Command]:
        folders = {NOW: BIN, RELEASE: self.released}
        return {name: rec(capture, rate, folder) for name, folder in folders.items() if folder}

    def other_cores_busy(self) -> contextlib.AbstractContextManager[object]:
        others = len(os.sched_getaffinity(0)) - 1
        return running(*[[self.python, "-c", "while True: pass"]] * others)

    def perf_record(self, rate: int, *flags: str) -> Command:
        options = f"record -q -o perf.data -e cpu-clock -F {rate} --call-graph dwarf"
        return [self.perf, *options.split(), *flags, "--"]

    def floors(self, capture: str, rate: int) -> dict[str, Command]:
        if capture == "bpf":
            return {"empty timer": ["./floor", "timer", rate]}
        return {"bare loop": ["./floor", "stop", rate], "checking loop": ["./floor", "check", rate]}

    def report_loss(
        self,
        case: str,
        capture: str,
        rate: int,
        peers: Mapping[str, Command],
        python: Path | None = None,
    ) -> None:
        python = python or self.python
        program = [WORKLOADS / "lost_time.py", 0.8, "./libnative.so"]

        def measure(wrapper: Command) -> float:
            # Python's own profiler is the interpreter, and py-spy may fail as its child exits.
            words = [*wrapper, *([] if python in wrapper else [python]), *program]
            output = subprocess.run(
                list(map(str, words)), check=False, capture_output=True, text=True
            )
            return number_after("lost_percent", output.stdout)

        if capture not in self.captures:
            return
        print_head("Points of its time that the program loses", NOW, RELEASE, "Peer", "Floor")
        recs = {name: [*command, "--"] for name, command in self.recs(capture, rate).items()}
        floors = self.floors(capture, rate)
        lost = self.medians({"bare": [], **recs, **peers, **floors}, measure)
        figures = {name: f"{percent - lost['bare']:.1f}" for name, percent in lost.items()}
        print_contest(f"`{capture}`, {rate} Hz{case}", figures, list(peers), list(floors))

    def default(self) -> None:
        for capture in self.captures:
            self.report_loss("", capture, 100, {})

    def busy(self) -> None:
        with self.other_cores_busy():
            for capture in self.captures:
                self.report_loss(", every core busy", capture, 100, {})

    def spy(self) -> None:
        spy = [self.py_spy, "record", "-n", "-r200", "-ospy.svg", "--"]
        self.report_loss("", "stop", 200, {"`py-spy --native`": spy} if self.py_spy else {})

    def stop(self) -> None:
        if self.newest_python.exists():
            sampling = [self.newest_python, "-mprofiling.sampling", "run", "--blocking", "-r1000"]
            peers = {"`profiling.sampling --blocking`": sampling}
            self.report_loss(", Python 3.15", "stop", 1000, peers, self.newest_python)
        else:
            self.report_loss("", "stop", 1000, {})

    def bpf(self) -> None:
        perf = {"`perf record --call-graph dwarf`": self.perf_record(5000)} if self.perf else {}
        self.report_loss("", "bpf", 5000, perf)

    def report_slowdown(self, capture: str, rate: int, depth: int) -> None:
        """A shared core changes speed by the second, so short runs are compared with neighbours."""
        print_head("Slowdown of a fixed job", NOW, RELEASE, "Noise")
        job = [self.python, WORKLOADS / "fixed_job.py", 600, depth]
        recs = {name: [*command, "--"] for name, command in self.recs(capture, rate).items()}
        wrappers: dict[str, Command] = {"bare": [], "bare again": [], **recs}
        rows = [
            {
                name: number_after("seconds", run([*wrappers[name], *job]))
                for name in random.sample(list(wrappers), len(wrappers))
            }
            for _ in range(self.runs * 2)
        ]
        figures = {
            name: f"{statistics.median(100 * (row[name] / row['bare'] - 1) for row in rows):+.0f} %"
            for name in wrappers
        }
        print_contest(f"`{capture}`, {rate} Hz, {depth:,} frames deep", figures, ["bare again"])

    def deep(self) -> None:
        for capture in self.captures:
            self.report_slowdown(capture, 100, 900)

    def deepest(self) -> None:
        for capture in self.captures:
            self.report_slowdown(capture, 1000, 5000)

    def report_own_cost(self, capture: str, rate: int, sleepers: int) -> None:
        print_head("rec's own share of a core, and its memory", NOW, RELEASE, "Floor")
        program = [self.python, WORKLOADS / "sleepers.py", 3600, sleepers]
        settling, seconds = (3, 5) if sleepers else (0.5, 1.5)
        recs = self.recs(capture, rate)
        floors = self.floors(capture, rate) if capture == "stop" and not sleepers else {}
        percents: dict[str, list[float]] = {name: [] for name in (*recs, *floors)}
        megabytes = {}
        runs = min(self.runs, 2 if sleepers else 3)
        with running(program) as (target,):
            assert target.stdout and target.stdout.readline()
            for name, command in [*recs.items()] * runs:
                with running([*command, "-p", target.pid]) as (writer,):
                    time.sleep(settling)
                    percents[name].append(percent_of_a_core(family(writer.pid), seconds))
                    megabytes[name] = sum(map(peak_megabytes, family(writer.pid)))
                    writer.terminate()
                    writer.wait()
        for name, command in [*floors.items()] * runs:
            with running([*command, *program]) as (loop,):
                time.sleep(settling)
                percents[name].append(percent_of_a_core([loop.pid], seconds))
        figures = {name: f"{statistics.median(values):.1f} %" for name, values in percents.items()}
        for name, size in megabytes.items():
            figures[name] += f", {size:.0f} MB"
        case = f"`{capture}`, {rate} Hz" + (f", {sleepers:,} sleepers" if sleepers else "")
        print_contest(case, figures, list(floors))

    def own(self) -> None:
        for capture in self.captures:
            self.report_own_cost(capture, 200, 0)

    def sleepers(self) -> None:
        for capture in self.captures:
            self.report_own_cost(capture, 200, 5000)

    def pace(self) -> None:
        def share_taken(wrapper: Command) -> float:
            run([*wrapper, self.python, WORKLOADS / "lost_time.py", 2, "./libnative.so"])
            samples = running_samples()
            with contextlib.closing(sqlite3.connect("run.symraw")) as index:
                due = index.execute(
                    "SELECT 1.0 * duration_ns / period_ns FROM recording"
                ).fetchone()
            return float(100 * samples / due[0])

        print_head("Pace", *(f"`{capture}`" for capture in self.captures))
        for rate in (200, 1000, 10000):
            shares = (share_taken([*rec(capture, rate), "--"]) for capture in self.captures)
            print_row(f"Samples taken of those due at {rate:,} Hz", *(f"{s:.1f} %" for s in shares))
        wrappers = {capture: [*rec(capture, 100), "--"] for capture in self.captures}
        taken = self.medians(
            {"bare": [], **wrappers}, lambda c: seconds_for([*c, self.python, "-c", "pass"]), 5
        )
        added = (f"{1000 * (taken[capture] - taken['bare']):.0f} ms" for capture in wrappers)
        print_row("Time added to `python -c pass`", *added)

    def size(self) -> None:
        print_head("Bytes a sample", NOW, RELEASE)
        figures = {}
        for name, command in self.recs(self.captures[-1], 1000).items():
            run([*command, "--", self.python, self.varied, 20])
            figures[name] = f"{Path('run.raw').stat().st_size / running_samples():.1f}"
        print_contest(f"`{self.captures[-1]}`, 1000 Hz, {self.varied.name} for 20 s", figures)

    def perf_files(self) -> None:
        program = [self.python, self.varied, 20]
        run([*rec("auto", 1000), "--", *program])
        size = Path("run.raw").stat().st_size
        print("\nA varied program, recorded once for 20 s at 1000 Hz")
        print(f"  rec  {size:10} bytes, {size / running_samples():.1f} a sample")
        readers: dict[str, Command] = {"conv": [BIN / "conv", "-q", "--to", "folded", "run.raw"]}
        if self.perf:
            run([*self.perf_record(1000, "-z"), *program])
            other = Path("perf.data").stat().st_size
            print(f"  perf {other:10} bytes, {other / size:.1f} times as many")
            readers["perf script"] = [self.perf, "script", "-i", "perf.data"]
            readers["perf script --no-inline"] = [
                self.perf,
                "script",
                "-i",
                "perf.data",
                "--no-inline",
            ]

        def measure(reader: Command) -> float:
            Path("run.symraw").unlink(missing_ok=True)
            return seconds_for(reader)

        self.runs = min(self.runs, 3)
        for name, seconds in self.medians(readers, measure).items():
            print(f"  to stacks as text with {name:24} {seconds:6.2f} s")


ROWS = [
    "default",
    "busy",
    "spy",
    "stop",
    "bpf",
    "deep",
    "deepest",
    "own",
    "sleepers",
    "pace",
    "size",
    "perf_files",
]
MAIN_ROWS = ["busy", "stop", "bpf", "deepest", "own", "sleepers", "size"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"main, or any of {', '.join(ROWS)}")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--python", type=Path, default=TOOLS / "tools" / "bin" / "python")
    parser.add_argument("--released", type=Path, metavar="DIR", help="has a release's rec")
    parser.add_argument(
        "--varied",
        type=Path,
        default=WORKLOADS / "library_tour.py",
        metavar="SCRIPT",
        help="for the size of files; its argument is its length in seconds",
    )
    options = parser.parse_args()
    wanted = MAIN_ROWS if options.rows == ["main"] else options.rows or ROWS
    if unknown := set(wanted) - set(ROWS):
        parser.error(f"there is no row {min(unknown)}")
    python, varied = options.python.absolute(), options.varied.absolute()
    released = options.released and options.released.absolute()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        print(run([python, "--version"]).strip(), "on", len(os.sched_getaffinity(0)), "cores")
        bench = Bench(python, released, options.runs, varied)
        for row in sorted(set(wanted), key=ROWS.index):
            getattr(bench, row)()


if __name__ == "__main__":
    main()
