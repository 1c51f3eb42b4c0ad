"""Indexes with exactly the samples that a test wants, written to schema/index.sql."""

import contextlib
import sqlite3
import time
from dataclasses import dataclass, field

from .places import CHECKOUT

MS = 1_000_000
WAITING, RUNNING, HOLDS_GIL = 0, 1, 2
MALLOC, PYTHON, MMAP = range(3)


@dataclass(frozen=True)
class Code:
    """One frame. Text may be bytes."""

    name: str | bytes
    line: int | None = 1
    file: str | bytes | None = "/srv/app.py"
    kind: str = "python"


def native(name, kind="native"):
    return Code(name, None, None, kind)


@dataclass
class Row:
    """A sample. `stack` goes from the root to the leaf; a string stands for a Python frame."""

    stack: list
    ms: float = 10
    state: int = RUNNING | HOLDS_GIL
    thread: tuple = (100, 100, "MainThread")
    tags: dict = field(default_factory=dict)
    cpu_ms: float | None = None  # By default, all of `ms` if it is running.
    gap_ms: float = 0  # Between it and the sample before.


@dataclass
class Block:
    """A sampled allocation. Without an end it is alive when the file ends."""

    stack: list
    bytes: int
    start_ms: float
    end_ms: float | None = None
    size: int | None = None  # By default `bytes`, so that it adds no error.
    thread: tuple = (100, 100, "MainThread")
    tags: dict = field(default_factory=dict)
    allocator: int = PYTHON
    exits: bool = False  # Its end is its process's.

    def columns(self):
        """Those of `allocations`, from `allocator` on. One from before 0 is carried over."""
        start = round(self.start_ms * MS)
        end, fate = (None, 2) if self.end_ms is None else (round(self.end_ms * MS), self.exits)
        sizes = (self.size or self.bytes, self.bytes)
        return self.allocator, *sizes, start, max(start, 0), end, start < 0, fate


class _Ids(dict):
    """Numbers keys from 1, and has `add` store each new one."""

    def __init__(self, add):
        self._add = add

    def __missing__(self, key):
        self[key] = number = len(self) + 1
        self._add(number, key)
        return number


def make_index(
    path,
    rows,
    period_ms=10,
    start_s=None,
    host="alpha",
    command="python app.py",
    source=None,
    blocks=(),
    resident=(),
    counters=(),
):
    """Each thread's samples follow each other from time 0. `start_s` is Unix time.

    `source` has the text of /srv/app.py, by line. `resident` has a pid, a time in ms and bytes
    for each size, and `counters` pairs of a name and a value.
    """
    with contextlib.closing(sqlite3.connect(path)) as database, database:
        database.executescript(
            "PRAGMA synchronous = OFF;" + (CHECKOUT / "schema/index.sql").read_text()
        )

        def insert(table, *values):
            database.execute(f"INSERT INTO {table} VALUES ({','.join('?' * len(values))})", values)

        def add_location(number, code):
            module = None if code.kind == "python" else 1
            function = functions[code.kind, code.name, None, code.file, 1, module]
            insert("locations", number, module, number, 0)
            insert("frames", number, 0, function, code.file, code.line)

        def add_tags(number, pairs):
            for pair in pairs:
                insert("tags", number, *pair)

        processes = _Ids(lambda n, pid: insert("processes", n, pid, 1, command, "3.12.0"))
        threads = _Ids(lambda n, key: insert("threads", n, processes[key[0]], *key[1:]))
        functions = _Ids(lambda n, key: insert("functions", n, *key))
        stacks = _Ids(lambda n, key: insert("stacks", n, *key))
        locations, tag_sets = _Ids(add_location), _Ids(add_tags)
        insert("modules", 1, "elf", "/usr/lib/libwork.so", None, 0, 0, 0, 1 << 30, 0)

        if source:
            insert("source_files", 1, Code.file, 1, Code.file, None, None, None)
            for line, text in source.items():
                insert("source_lines", 1, line, text)

        def stack_of(row):
            stack = None
            for frame in row.stack:
                stack = stacks[stack, locations[frame if isinstance(frame, Code) else Code(frame)]]
            return stack

        def tags_of(row):
            return tag_sets[tuple(row.tags.items())] if row.tags else 0

        clocks = {}
        for row in rows:
            stack = stack_of(row)
            ns = round(row.ms * MS)
            clocks[row.thread] = now = clocks.get(row.thread, 0) + round(row.gap_ms * MS) + ns
            cpu = ns if row.state & RUNNING else 0
            cpu = cpu if row.cpu_ms is None else round(row.cpu_ms * MS)
            insert("samples", threads[row.thread], now, ns, cpu, row.state, stack, tags_of(row))
        for block in blocks:
            site = (threads[block.thread], stack_of(block), tags_of(block))
            insert("allocations", *site, *block.columns())
        for pid, ms, size in resident:
            insert("resident_sizes", processes[pid], round(ms * MS), size)
        for counter in counters:
            insert("counters", *counter)
        start = int((time.time() - 60 if start_s is None else start_s) * 1e9)
        duration = max(clocks.values(), default=0)
        system = ("stop", "linux", "x86_64", host, command, "0")
        insert("recording", path.stem, 0, 1, start, duration, period_ms * MS, *system)
    return path
