#!/usr/bin/env python3
"""Measures symb beside llvm-symbolizer, on random addresses.

Needs a build, binutils, llvm and GNU time. Without BINARY arguments it
takes those that it can find of: a gcc libpython, libc, an LTO Python, a clang build and libstdc++.
"""

import argparse
import os
import random
import re
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
TOOLS = Path(os.environ.get("RAWPROF_TOOLS", "/opt/rawprof-tools"))
ADDRESSES = 20_000
Chain = list[tuple[str, str, int]]


def default_binaries() -> list[Path]:
    places = [
        (Path.home(), ".pyenv/versions/3.12*/lib/libpython3.12.so.1.0"),
        (Path("/usr/lib"), "*/libc.so.6"),
        (TOOLS, "python-3.14/bin/python3.14"),
        (CHECKOUT, "build-clang/bin/conv"),
        (TOOLS, "tools/lib/libstdc++.so.6"),
    ]
    return [path for folder, pattern in places for path in sorted(folder.glob(pattern))[:1]]


def random_addresses(binary: Path) -> list[int]:
    sections = subprocess.check_output(["readelf", "-SW", binary], text=True)
    text = re.search(r" \.text +\w+ +(\w+) \w+ (\w+)", sections)
    assert text, f"{binary} has no .text"
    start, size = int(text[1], 16), int(text[2], 16)
    return random.Random(1).choices(range(start, start + size), k=ADDRESSES)


def measure(command: list[str | Path], folder: Path) -> tuple[float, float, float]:
    """Runs with the folder's `in` and `out`. Returns wall seconds, CPU seconds and peak MB."""
    timed = ["time", "-f", "%M", "-o", folder / "time", *command]
    with (folder / "in").open() as source, (folder / "out").open("w") as sink:
        start = time.perf_counter()
        process = subprocess.Popen(timed, stdin=source, stdout=sink)
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - start
    process.returncode = status
    assert status == 0, f"{command} failed"
    kilobytes = (folder / "time").read_text()
    return wall, usage.ru_utime + usage.ru_stime, int(kilobytes) / 1000


def parse_chains(text: str) -> list[Chain]:
    """The outermost name is left out: llvm-symbolizer takes it from the symbol table."""
    chains = []
    for block in text.strip().split("\n\n"):
        lines = block.split("\n")
        chain = []
        for name, position in zip([*lines[:-2:2], ""], lines[1::2], strict=True):
            file, line, _ = position.rsplit(":", 2)
            bare_name = re.sub(r"^(__GI_)?_*", "", name)
            chain.append((bare_name, os.path.basename(file) if int(line) else "", int(line)))
        chains.append(chain)
    return chains


def compare(symb: Path, binary: Path, folder: Path, runs: int, shown: int) -> None:
    addresses = random_addresses(binary)
    (folder / "in").write_text("".join(f"{address:#x}\n" for address in addresses))
    commands: list[list[str | Path]] = [
        [symb, "--exe", binary],
        ["llvm-symbolizer", "--inlines", "--obj", binary],
    ]
    costs: list[list[tuple[float, float, float]]] = [[], []]
    answers = ["", ""]
    for _ in range(runs):
        for i, command in enumerate(commands):
            costs[i].append(measure(command, folder))
            answers[i] = (folder / "out").read_text()
    (_, cpu, peak), (_, llvm_cpu, llvm_peak) = (
        [statistics.median(column) for column in zip(*rows, strict=True)] for rows in costs
    )
    rows = list(zip(addresses, *map(parse_chains, answers), strict=True))
    differing = [row for row in rows if row[1] != row[2]]
    misplaced = sum([f[1:] for f in ours] != [f[1:] for f in theirs] for _, ours, theirs in rows)
    print(
        f"{binary.name:22} lines {sum(row[2][0][2] > 0 for row in rows) / ADDRESSES:6.1%}"
        f"  same places {1 - misplaced / ADDRESSES:7.2%}"
        f"  and names {1 - len(differing) / ADDRESSES:7.2%}"
        f"  CPU {cpu * 1000:4.0f} ms ({cpu / llvm_cpu:.2f} of llvm)"
        f"  {peak:4.0f} MB ({peak / llvm_peak:.2f})"
    )
    for address, ours, theirs in differing[:shown]:
        print(f"  {address:#x}\n    symb {ours}\n    llvm {theirs}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binaries", nargs="*", type=Path, metavar="BINARY")
    parser.add_argument("--bin", type=Path, default=CHECKOUT / "build/bin")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--show", type=int, default=0, help="print this many disagreements")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for binary in options.binaries or default_binaries():
            compare(options.bin / "symb", binary, Path(folder), options.runs, options.show)


if __name__ == "__main__":
    main()
