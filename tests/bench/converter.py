"""Measures conv on long recordings and on many. Needs a build with -DRAWPROF_TESTS=ON."""

import statistics
import subprocess
import tempfile
from pathlib import Path

from symbolizer import CHECKOUT, measure

BIN = CHECKOUT / "build/bin"
FORMATS = ("top", "stacks", "folded", "pprof", "flamegraph", "speedscope", "gecko")
RUNS = 3


def make_index(folder: Path, samples: int, stacks: int) -> Path:
    with (folder / "run.raw").open("wb") as raw:
        subprocess.run([BIN / "make_recording", str(samples), str(stacks)], stdout=raw, check=True)
    subprocess.run([BIN / "symb", "-q", folder / "run.raw"], check=True)
    return folder / "run.symraw"


def report(title: str, to: str, inputs: list[Path], folder: Path) -> None:
    runs = [measure([BIN / "conv", "--to", to, *inputs], folder) for _ in range(RUNS)]
    wall, _, peak = (statistics.median(column) for column in zip(*runs, strict=True))
    size = (folder / "out").stat().st_size / 1e6
    print(f"{title:24} {to:11} {wall:5.2f} s {peak:4.0f} MB, writing {size:6.1f} MB")


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "in").touch()
        index = make_index(folder, 10_000_000, 100_000)
        for to in FORMATS:
            report("10,000,000 samples", to, [index], folder)
        index = make_index(folder, 6000, 2000)
        copies = [folder / f"{number}.symraw" for number in range(1000)]
        for copy in copies:
            copy.hardlink_to(index)
        for count in (100, 1000):
            report(f"{count:,} files of 6,000", "pprof", copies[:count], folder)


if __name__ == "__main__":
    main()
