"""What a raw file says of the heap, for the tests of rec --memory."""

import collections

from harness import WORKLOADS, require_tool
from raw_reader import ALLOCATED, ENDED, FREED, MARKER, PYTHON, RawFile, read_chunks

PROGRAMS = WORKLOADS / "memory"
MIB = 1 << 20
LARGE = 64 * MIB


def function_of(change):
    """The innermost Python function."""
    names = [frame.owner[2].decode() for frame in change.frames if frame.kind == PYTHON]
    return names[-1] if names else None


def by_function(changes):
    totals = collections.Counter()
    for change in changes:
        totals[function_of(change)] += change.weight
    return totals


def large_sizes(changes, least=LARGE):
    return sorted(change.size for change in changes if change.size >= least)


class Heap:
    """Of a file with one epoch. `left` has what was never freed, and `ended` has processes."""

    def __init__(self, raw):
        self.changes = RawFile(read_chunks(raw.read_bytes(), require_tool("zstd"))).heap_changes
        freed = {change.id for change in self.changes if change.kind == FREED}
        self.allocated = [change for change in self.changes if change.kind == ALLOCATED]
        self.left = [change for change in self.changes if change.size and change.id not in freed]
        self.ended = [change.process for change in self.changes if change.kind == ENDED]

    def check_stacks_are_whole(self):
        assert not [f for change in self.allocated for f in change.frames if f.kind == MARKER]


def check_allocators(recording):
    """For a recording of allocators.c."""
    heap = Heap(recording.raw)
    fates = {int(size): fate for size, fate in map(str.split, recording.stdout.splitlines())}
    assert large_sizes(heap.allocated) == sorted(fates)
    kept = [size for size, fate in fates.items() if fate == "kept"]
    assert large_sizes(heap.left, 20 * MIB) == [20 * MIB, 40 * MIB, *kept]
    assert len({change.thread[1] for change in heap.allocated if change.size in fates}) == 3
    assert len(heap.ended) == 2
    heap.check_stacks_are_whole()


def check_objects(recording):
    """For a recording of objects.py. Each bound is over five standard errors away."""
    heap = Heap(recording.raw)
    left = by_function(heap.left)
    assert 0.5 < left["small"] / int(recording.stdout) < 1.6, left
    for name in ("large", "grown", "mapped"):
        assert 0.99 < left[name] / LARGE < 1.2, left
    assert left["passing"] + left["by_name"] < 4 * MIB, left
    assert by_function(heap.allocated)["passing"] > LARGE
    return heap
