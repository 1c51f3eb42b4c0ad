"""What symb makes of the chunks RSIZ and HEAP, in raw files that are written here."""

import pytest

from harness import Recording, require_tool
from raw_reader import Chunk, write_chunks

FREED, ALLOCATED, KEPT, ENDED = range(4)
COLUMNS = "size, allocated_ns / 1000, start_ns / 1000, end_ns / 1000, birth, fate"


def varint(number):
    return bytes([number & 127 | 128]) + varint(number >> 7) if number > 127 else bytes([number])


def field(number, value):
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    return varint(number << 3 | 2) + varint(len(value)) + value


def message(*values):
    """Its fields are numbered from 1."""
    return b"".join(field(number, value) for number, value in enumerate(values, 1))


def listing(*entries):
    return b"".join(field(1, entry) for entry in entries)


def change(kind, time, block=0, thread=1, stack=1, age=0):
    """A block's size is its id."""
    return message(kind, time, block, 1, thread, stack, 0, block, 10 * block, 0, age)


def epoch(number, *changes, sizes=()):
    """It has one process, one thread, and one stack of one Python frame."""
    payloads = {
        "HEAD": message(b"0123456789abcdef", 10**18, 10**7),
        "PROC": listing(message(1, 77, 1, b"python app.py")),
        "THRD": listing(message(1, 1, 77, b"MainThread")),
        "FNCI": listing(message(1, b"work", b"app.py", 3)),
        "RSIZ": listing(*(message(*size) for size in sizes)),
        "SMPL": bytes([1, 1, 1, 1, 0, 2, 1, 0, 1, 1]),
        "HEAP": listing(*changes),
    }
    return [Chunk(tag, number, payload) for tag, payload in payloads.items() if payload]


@pytest.fixture
def index(workspace):
    def write(*epochs):
        chunks = [chunk for chunks in epochs for chunk in chunks]
        (workspace / "run.raw").write_bytes(write_chunks(chunks, require_tool("zstd")))
        return Recording(workspace, workspace / "run.raw")

    return write


def allocations(recording):
    return recording.query(f"SELECT {COLUMNS} FROM allocations ORDER BY size")


def test_an_allocation_is_one_row_across_epochs(index):
    born = [change(ALLOCATED, 10 * block, block) for block in (1, 2, 3, 4)]
    kept = [change(KEPT, 100, block, age=100 - 10 * block) for block in (2, 3, 4)]
    shrunk = [change(FREED, 120, 3), change(KEPT, 120, 5, age=90)]
    recording = index(
        epoch(1, *born, change(FREED, 50, 1)),
        epoch(2, *kept, change(FREED, 110, 2), *shrunk, change(ENDED, 130)),
    )
    assert allocations(recording) == [
        (1, 10, 10, 50, 0, 0),
        (2, 20, 20, 110, 0, 0),
        (3, 30, 30, 120, 0, 0),
        (4, 40, 40, 130, 0, 1),
        (5, 30, 120, 130, 2, 1),
    ]
    totals = [recording.folded("--mode", mode).total for mode in ("peak", "leaks", "allocated")]
    assert totals == [100, 90, 100]


def test_a_rotated_file_takes_over_what_ended_threads_left(index):
    recording = index(epoch(7, change(KEPT, 5, 1, thread=0, age=1005), change(ALLOCATED, 20, 2)))
    assert allocations(recording) == [(1, -1000, 0, None, 1, 2), (2, 20, 20, None, 0, 2)]
    stacks = recording.folded("--mode", "peak", "--threads")
    assert {stack.frames[0].text: stack.count for stack in stacks} == {
        "thread (77): MainThread": 20,
        "thread (0): [ended threads]": 10,
    }


def test_a_lost_free_is_no_leak_and_a_lost_stack_is_counted(index):
    recording = index(
        epoch(1, change(ALLOCATED, 10, 1), change(ALLOCATED, 20, 2)),
        epoch(3, change(KEPT, 200, 2, age=180), change(ALLOCATED, 210, 3, stack=9)),
    )
    assert allocations(recording) == [(1, 10, 10, 200, 0, 0), (2, 20, 20, None, 0, 2)]
    assert any("left out 1 samples" in row[0] for row in recording.query("SELECT * FROM warnings"))


def test_resident_sizes_are_those_of_known_processes(index):
    recording = index(epoch(1, change(ALLOCATED, 1, 1), sizes=[(1, 5, 4), (9, 6, 4), (1, 8, 0)]))
    assert recording.query("SELECT * FROM resident_sizes") == [(1, 5000, 4096), (1, 8000, 0)]


def test_an_impossible_size_is_damage(index):
    recording = index(epoch(1, change(ALLOCATED, 1, 1), sizes=[(1, 5, 2**60)]))
    assert recording.query("SELECT * FROM resident_sizes") == []
    assert "skipped the RSIZ chunk" in recording.query("SELECT * FROM warnings")[0][0]
