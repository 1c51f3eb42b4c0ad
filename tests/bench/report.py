"""Measures the HTML report in Chromium: a million samples, 100,000 stacks and 200 threads."""

import contextlib
import importlib
import random
import sqlite3
import statistics
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from symbolizer import CHECKOUT

sys.path.append(str(CHECKOUT / "tests/e2e"))
harness, browsers, made_index, reports, stages = (
    importlib.import_module(f"harness{name}")
    for name in ("", ".browser", ".made_index", ".report", ".stage")
)

SAMPLES, STACKS, THREADS, FUNCTIONS = 1_000_000, 100_000, 200, 3000
RUNS = 5
VIEWS = ["view=summary", "view=timeline", "view=flame", "view=flame&graph=inverted"]
VIEWS += ["view=flame&graph=time", "view=functions&function=9", "view=source"]
# The part of each selection that changes, so that nothing drawn earlier can be used again.
SELECTIONS = {"range": "from=0.{}", "search": "search=f{}", "threads": "threads=1{}.20.30"}

# From the change of the address until the frame that shows it has been drawn.
REDRAW = """new Promise((done) => {
    const start = performance.now();
    location.hash = "%s";
    requestAnimationFrame(() => setTimeout(() => done(performance.now() - start)));
})"""


def random_stacks(chance: random.Random) -> Iterator[list[Any]]:
    """Each branches off an earlier one, and they are about 25 frames deep."""
    files = [f"/srv/app/part{n}.py" for n in range(20)]
    files += [f"/venv/lib/python3.12/site-packages/lib{n % 9}/part{n}.py" for n in range(80)]
    frames = [
        made_index.Code(f"f{n}", n + line, files[n % len(files)])
        for n in range(FUNCTIONS)
        for line in range(1, 5)
    ]
    stacks = [chance.sample(frames, 8)]
    while len(stacks) < STACKS:
        trunk = chance.choice(stacks)
        stacks.append(trunk[: len(trunk) - chance.randrange(3)] + chance.sample(frames, 3))
    yield from stacks


def make_long_index(path: Path) -> None:
    """Every sample takes any stack at random, and its times jitter: little can be compressed."""
    chance = random.Random(1)
    rows = (
        made_index.Row(stack, thread=(100 + n % THREADS // 25, 100 + n % THREADS, "worker"))
        for n, stack in enumerate(random_stacks(chance))
    )
    made_index.make_index(path, rows)
    with contextlib.closing(sqlite3.connect(path)) as index, index:
        stacks = [stack for (stack,) in index.execute("SELECT stack_id FROM samples")]
        index.execute("DELETE FROM samples")
        clocks = [0] * THREADS
        for n in range(SAMPLES):
            wall = chance.randrange(9800, 10200) * 1000
            clocks[n % THREADS] += wall
            stack = stacks[n] if n < STACKS else chance.choice(stacks)
            cpu, state = (wall - chance.randrange(200) * 1000, 3) if stack % 5 else (0, 0)
            values = (n % THREADS + 1, clocks[n % THREADS], wall, cpu, state, stack)
            index.execute("INSERT INTO samples VALUES (?, ?, ?, ?, ?, ?, 0)", values)
        index.execute("UPDATE recording SET duration_ns = ?", (max(clocks),))


def measure(browser: Any, path: Path) -> None:
    def show() -> float:
        reports.Report(browser, path)
        return float(browser.evaluate(REDRAW % "" + ".then(() => performance.now())"))

    print(f"shown after {statistics.median(show() for _ in range(RUNS)):.0f} ms")
    print(f"{'redrawn after, in ms':28}" + "".join(f"{name:>9}" for name in SELECTIONS))
    for view in VIEWS:
        print(f"{view:28}", end="")
        for selection in SELECTIONS.values():
            fragments = [f"{view}&{selection.format(n + 1)}" for n in range(RUNS)]
            times = [browser.evaluate(REDRAW % fragment) for fragment in fragments]
            print(f"{statistics.median(times):9.0f}", end="", flush=True)
        print()
    assert not browser.errors, browser.errors


def main() -> None:
    stage = stages.Stage()
    workspace = harness.Workspace(stage)
    try:
        make_long_index(workspace / "run.symraw")
        start = time.monotonic()
        workspace.run("conv", "-o", "run.html")
        size = (workspace / "run.html").stat().st_size / 1e6
        print(f"conv wrote {size:.1f} MB in {time.monotonic() - start:.1f} s")
        measure(browsers.Browser(workspace), workspace / "run.html")
    finally:
        workspace.close()
        stage.remove()


if __name__ == "__main__":
    main()
