"""Measures rec beside its peers. Usage: recorder.py [--runs N] [--python PATH] [SECTION...]

The contestants of a section take turns, and each figure is the median of the runs. Those that need
root, or a peer that is not installed, are left out by name. Run it on an otherwise idle machine.
"""

import argparse
import contextlib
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


def rec(capture: str, rate: int, *flags: object) -> Command:
    return [BIN / "rec", "-q", "--capture", capture, "-r", rate, *flags]


def running_samples() -> int:
    run([BIN / "symb", "-q", "run.raw"])
    with contextlib.closing(sqlite3.connect("run.symraw")) as index:
        return int(index.execute("SELECT count(*) FROM samples WHERE state & 5 = 1").fetchone()[0])


def peak_megabytes(pid: int) -> float:
    """Of a process and its children."""
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    status = Path(f"/proc/{pid}/status").read_text().replace("\t", " ")
    own = number_after("VmHWM: *", status) / 1024
    return own + sum(peak_megabytes(int(child)) for child in children)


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
    def __init__(self, python: Path, runs: int) -> None:
        self.python = python
        self.runs = runs
        self.captures = ["stop", "bpf"] if os.geteuid() == 0 else ["stop"]
        self.perf = shutil.which("perf") if os.geteuid() == 0 else None
        self.py_spy = shutil.which("py-spy", path=f"{TOOLS}/tools/bin:{os.environ['PATH']}")
        self.newest_python = TOOLS / "python-3.15" / "bin" / "python"
        for name, found in [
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

    def each_capture(self, rate: int) -> dict[str, Command]:
        return {f"rec {name}": [*rec(name, rate), "--"] for name in self.captures}

    def other_cores_busy(self) -> contextlib.AbstractContextManager[object]:
        others = len(os.sched_getaffinity(0)) - 1
        return running(*[[self.python, "-c", "while True: pass"]] * others)

    def perf_record(self, *flags: str) -> Command:
        options = "record -q -o perf.data -e cpu-clock -F 1000 --call-graph dwarf"
        return [self.perf, *options.split(), *flags, "--"]

    def report_loss(self, title: str, python: Path, wrappers: Mapping[str, Command]) -> None:
        program = [WORKLOADS / "lost_time.py", 1.5, "./libnative.so"]

        def measure(wrapper: Command) -> float:
            # Python's own profiler is the interpreter, and py-spy may fail as its child exits.
            words = [*wrapper, *([] if python in wrapper else [python]), *program]
            output = subprocess.run(
                list(map(str, words)), check=False, capture_output=True, text=True
            )
            return number_after("lost_percent", output.stdout)

        lost = self.medians({"bare": [], **wrappers}, measure)
        print(f"\nPercentage points of its time that the program loses, {title}")
        print(f"  (bare, it loses {lost['bare']:.2f} %)")
        for name in wrappers:
            print(f"  {name:32} {lost[name] - lost['bare']:6.2f}")

    def loss_100(self) -> None:
        self.report_loss("at 100 Hz", self.python, self.each_capture(100))
        with self.other_cores_busy():
            self.report_loss("at 100 Hz with every core busy", self.python, self.each_capture(100))

    def loss_200(self) -> None:
        wrappers = self.each_capture(200)
        if self.py_spy:
            wrappers["py-spy --native"] = [self.py_spy, "record", "-n", "-r200", "-ospy.svg", "--"]
        self.report_loss("at 200 Hz", self.python, wrappers)

    def loss_1000(self) -> None:
        wrappers = {**self.each_capture(1000), "bare stop-and-copy loop": ["./floor", "stop", 1000]}
        if self.perf:
            wrappers["empty perf timer"] = ["./floor", "timer", 1000]
            wrappers["perf --call-graph dwarf"] = self.perf_record()
        self.report_loss("at 1000 Hz", self.python, wrappers)
        if self.newest_python.exists():
            sampling = [self.newest_python, "-mprofiling.sampling", "run", "--blocking", "-r1000"]
            wrappers = {**self.each_capture(1000), "profiling.sampling --blocking": sampling}
            self.report_loss("at 1000 Hz on Python 3.15", self.newest_python, wrappers)

    def report_slowdown(self, title: str, rate: int, depth: int, repeat: int) -> None:
        """A shared core changes speed by the second, so short runs are compared with neighbours."""
        job = [self.python, WORKLOADS / "fixed_job.py", 200, depth]
        wrappers: dict[str, Command] = {"bare": [], "bare again": [], **self.each_capture(rate)}
        rows = [
            {
                name: number_after("seconds", run([*wrappers[name], *job]))
                for name in random.sample(list(wrappers), len(wrappers))
            }
            for _ in range(self.runs * repeat)
        ]
        bare_ms = 1000 * statistics.median(row["bare"] for row in rows)
        print(f"\nSlowdown of a fixed job of {bare_ms:.0f} ms at {rate} Hz, {title}")
        for name in list(wrappers)[1:]:
            percents = [100 * (row[name] / row["bare"] - 1) for row in rows]
            low, middle, high = statistics.quantiles(percents)
            print(f"  {name:32} {middle:+6.1f} % (quartiles {low:+.1f} and {high:+.1f})")

    def slowdown(self) -> None:
        self.report_slowdown("alone", 100, depth=1, repeat=16)
        with self.other_cores_busy():
            self.report_slowdown("with every core busy", 100, depth=1, repeat=16)

    def depth(self) -> None:
        self.report_slowdown("900 frames deep", 100, depth=900, repeat=8)
        self.report_slowdown("5,000 frames deep", 1000, depth=5000, repeat=3)

    def attached_cost(self, wrapper: Command, sleepers: int) -> tuple[float, float]:
        """Percent of a core, and megabytes."""
        seconds = 4
        with running([self.python, WORKLOADS / "sleepers.py", 60, sleepers]) as (program,):
            assert program.stdout and program.stdout.readline()
            words = [str(word) for word in (*wrapper, "-d", seconds, "-p", program.pid)]
            pid = os.posix_spawn(words[0], words, os.environ)
            time.sleep(seconds - 0.3)
            megabytes = peak_megabytes(pid)
            usage = os.wait4(pid, 0)[2]
        return 100 * (usage.ru_utime + usage.ru_stime) / seconds, megabytes

    def own_cost(self) -> None:
        print("\nrec's own use of a core and of memory, attached for 4 s, start-up included")
        for rate, sleepers in [(1000, 0), (200, 500), (200, 5000)]:
            for name in self.captures:
                rows = [
                    self.attached_cost(rec(name, rate), sleepers) for _ in range(min(self.runs, 3))
                ]
                cpu, memory = (statistics.median(column) for column in zip(*rows, strict=True))
                print(
                    f"  {name:4} {rate:4} Hz, {sleepers:4} sleepers {cpu:9.1f} % {memory:6.1f} MB"
                )

    def rate(self) -> None:
        def measure(wrapper: Command) -> float:
            run([*wrapper, self.python, WORKLOADS / "lost_time.py", 2, "./libnative.so"])
            samples = running_samples()
            with contextlib.closing(sqlite3.connect("run.symraw")) as index:
                due = index.execute(
                    "SELECT 1.0 * duration_ns / period_ns FROM recording"
                ).fetchone()
            return float(100 * samples / due[0])

        print("\nShare of the samples due that were taken")
        for rate in (200, 1000, 10000):
            for name, share in self.medians(self.each_capture(rate), measure).items():
                print(f"  {name:8} {rate:6} Hz {share:20.1f} %")

    def start_up(self) -> None:
        wrappers = self.each_capture(100)
        taken = self.medians(
            {"bare": [], **wrappers}, lambda c: seconds_for([*c, self.python, "-c", "pass"]), 5
        )
        print(f"\nTime added to the {1000 * taken['bare']:.0f} ms of python -c pass")
        for name in wrappers:
            print(f"  {name:32} {1000 * (taken[name] - taken['bare']):6.1f} ms")

    def size(self) -> None:
        program = [self.python, WORKLOADS / "library_tour.py", 20]
        run([*rec("auto", 1000), "--", *program])
        size = Path("run.raw").stat().st_size
        print("\nA varied program, recorded once for 20 s at 1000 Hz")
        print(f"  rec  {size:10} bytes, {size / running_samples():.1f} a sample")
        readers: dict[str, Command] = {"conv": [BIN / "conv", "-q", "--to", "folded", "run.raw"]}
        if self.perf:
            run([*self.perf_record("-z"), *program])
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


SECTIONS = [
    "loss_100",
    "loss_200",
    "loss_1000",
    "slowdown",
    "depth",
    "own_cost",
    "rate",
    "start_up",
    "size",
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(SECTIONS))
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--python", type=Path, default=TOOLS / "tools" / "bin" / "python")
    options = parser.parse_args()
    if unknown := set(options.sections) - set(SECTIONS):
        parser.error(f"there is no section {min(unknown)}")
    python = options.python.absolute()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        print(run([python, "--version"]).strip(), "on", len(os.sched_getaffinity(0)), "cores")
        bench = Bench(python, options.runs)
        for section in options.sections or SECTIONS:
            getattr(bench, section)()


if __name__ == "__main__":
    main()
