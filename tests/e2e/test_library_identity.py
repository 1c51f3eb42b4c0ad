"""A library that is unloaded never lends its names to the next one at its address."""

import pytest

from harness import WORKLOADS


@pytest.mark.pythons("system", only=True)
@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_two_libraries_loaded_in_turn(workspace, python, capture, build_id):
    libraries = [
        workspace.compile_library(
            WORKLOADS / "swapped_library.c",
            f"-DWORK=work_in_{side}",
            f"-Wl,--build-id={build_id}",
            output=f"lib{side}.so",
        )
        for side in "ab"
    ]
    recording = workspace.record(python, WORKLOADS / "swapping.py", 1, *libraries)
    assert int(recording.stdout) <= 3, "the libraries did not share an address"
    profile = recording.folded("--mode", "wall", "--frames", "all")
    for own, other in ("ab", "ba"):
        stacks = profile.having(f"use_{own}")
        assert stacks.having(f"work_in_{own}").total >= 20, stacks
        for stack in stacks:
            assert f"work_in_{other}" not in stack.names
            assert f"lib{other}.so" not in repr(stack)
