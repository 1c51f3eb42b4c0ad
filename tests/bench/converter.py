"""Measures symb and conv on long recordings and on many, beside a release.

Needs a build with -DRAWPROF_TESTS=ON, GNU time, and 8 GB in the temporary folder.
"""

import argparse
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from symbolizer import CHECKOUT, measure

BIN = CHECKOUT / "build/bin"
WORKLOADS = CHECKOUT / "tests/workloads"
FORMATS = ("top", "summary", "folded", "pprof")
DEFAULT_ROWS = ("symb", *FORMATS, "fleet")
ROWS = (*DEFAULT_ROWS, "stacks", "flamegraph", "speedscope", "gecko")
KINDS = ("real", "scattered")
# A run of more samples is long enough to be timed once.
MOST_REPEATED_SAMPLES = 1_000_000
# Of more files, only this build's first merge is timed.
MOST_COMPARED_FILES = 1440
# At 1000 Hz, this gives the samples of one busy minute at the default rate.
RECORDED_SECONDS = "6"


class Bench:
    def __init__(self, folder: Path, released: Path | None, runs: int | None) -> None:
        self.folder = folder
        self.programs = [BIN, released] if released else [BIN]
        self.runs = runs
        (folder / "in").touch()

    def record(self, workload: str) -> Path:
        raw = self.folder / f"{workload}.raw"
        if not raw.exists():
            program = [sys.executable, str(WORKLOADS / workload), RECORDED_SECONDS]
            rec = [str(BIN / "rec"), "-q", "-r", "1000", "-o", str(raw), "--", *program]
            subprocess.run(rec, stdout=subprocess.DEVNULL, check=True)
        return raw

    def compare(self, title: str, commands: list[list[str | Path]], runs: int) -> None:
        """The commands are this build's and maybe the release's. They take turns."""
        rounds = [[measure(each, self.folder) for each in commands] for _ in range(runs)]
        costs = [
            [statistics.median(column) for column in zip(*own, strict=True)]
            for own in zip(*rounds, strict=True)
        ]
        cells = [f"{wall:7.3f} s, CPU {cpu:7.3f} s, {peak:3.0f} MB" for wall, cpu, peak in costs]
        if len(costs) > 1:
            cells.append(f"{costs[0][0] / costs[1][0]:.3f}, CPU {costs[0][1] / costs[1][1]:.3f}")
        print(f"{title:36}", " | ".join(cells), flush=True)

    def long_recording(self, kind: str, samples: int, rows: list[str]) -> None:
        raw = self.folder / "run.raw"
        maker: list[str | Path] = [BIN / "make_recording"]
        if kind == "real":
            maker = [BIN / "multiply_recording", self.record("library_tour.py"), "--samples"]
        with raw.open("wb") as out:
            subprocess.run([*maker, str(samples)], stdout=out, check=True)
        runs = self.runs or (1 if samples > MOST_REPEATED_SAMPLES else 3)
        pairs = [(each, self.folder / f"{n}.symraw") for n, each in enumerate(self.programs)]
        indexers: list[list[str | Path]] = [
            [each / "symb", "-q", raw, "--symbols", index] for each, index in pairs
        ]
        self.compare(f"{kind}, {samples:,}: symb", indexers, runs if "symb" in rows else 1)
        for to in (row for row in rows if row != "symb"):
            # The release has no summary. Its first screen is top.
            words = (to, "top" if to == "summary" else to)
            converters: list[list[str | Path]] = [
                [each / "conv", "-q", "--to", word, index]
                for (each, index), word in zip(pairs, words, strict=False)
            ]
            self.compare(f"{kind}, {samples:,}: {to}", converters, runs)
        for _, index in pairs:
            index.unlink()

    def fleet(self, count: int) -> None:
        """The first merge has to make the indexes, and the second finds them."""
        original = self.record("shares.py")
        commands: list[list[str | Path]] = []
        for each in self.programs[: 1 if count > MOST_COMPARED_FILES else None]:
            files = self.folder / "fleet" / str(len(commands))
            files.mkdir(parents=True)
            maker: list[str | Path] = [BIN / "multiply_recording", original, "--files", str(count)]
            subprocess.run(maker, cwd=files, check=True)
            commands.append([each / "conv", "-q", "--to", "pprof", *files.iterdir()])
        self.compare(f"fleet, {count:,} raw files", commands, 1)
        if count <= MOST_COMPARED_FILES:
            self.compare(f"fleet, {count:,} already indexed", commands, 1)
        shutil.rmtree(self.folder / "fleet")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=", ".join(ROWS))
    parser.add_argument("--released", type=Path, metavar="DIR", help="has a release's programs")
    parser.add_argument("--runs", type=int, help="default: 3 up to a million samples, else 1")
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS)
    parser.add_argument("--samples", nargs="+", type=int, default=(700_000, 10_000_000))
    parser.add_argument("--files", nargs="+", type=int, default=(1440, 14_400))
    options = parser.parse_args()
    rows = options.rows or DEFAULT_ROWS
    if not set(rows) <= set(ROWS):
        parser.error(f"the rows are {', '.join(ROWS)}")
    long_rows = [row for row in rows if row != "fleet"]
    print(f"{'':36} Now{' | Release | Now, of the release' if options.released else ''}")
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder), options.released, options.runs)
        for kind in options.kinds if long_rows else ():
            for samples in options.samples:
                bench.long_recording(kind, samples, long_rows)
        for count in options.files if "fleet" in rows else ():
            bench.fleet(count)


if __name__ == "__main__":
    main()
