"""rec --memory on Arm, where it gets native frames without stopping a thread."""

import pytest

from harness.machine import compile_for_arm64
from sampled_heap import LARGE, PROGRAMS, Heap, check_allocators, check_objects, large_sizes
from through_libc import MUSL_FOR_ARM64

as_nobody = pytest.mark.parametrize("guest", ["nobody"], indirect=True)


def record(guest, *command):
    """Emulated on a busy host, rec can be slower than a thread will wait. It then says so."""
    for _ in range(3):
        recording = guest.record(*command, flags=("--memory",))
        if "could not be recorded, beside" not in recording.summary:
            return recording
    pytest.fail(recording.summary)


def test_each_block_counts_once(guest, workspace):
    program = compile_for_arm64(workspace, PROGRAMS / "allocators.c", "-pthread")
    check_allocators(record(guest, program))


@as_nobody
def test_with_musl(guest, workspace):
    program = workspace.compile(PROGRAMS / "allocators.c", compiler=MUSL_FOR_ARM64)
    check_allocators(record(guest, program))


@pytest.mark.slow
@as_nobody
def test_python_objects(guest):
    check_objects(record(guest, "python3", PROGRAMS / "objects.py"))


@pytest.mark.slow
@as_nobody
def test_every_way_of_starting_a_program(guest, workspace):
    program = compile_for_arm64(workspace, PROGRAMS / "launches.c")
    recording = record(guest, program)
    assert large_sizes(Heap(recording.raw).left) == [LARGE + way for way in range(12)]
