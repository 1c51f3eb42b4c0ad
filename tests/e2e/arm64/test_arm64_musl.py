"""Programs that are linked with musl, whose code has no unwind tables."""

import pytest

from through_libc import MUSL_FOR_ARM64, SOURCE, check_stacks


@pytest.mark.parametrize("guest", ["root"], indirect=True)
def test_stacks_get_through_the_c_library(guest, workspace):
    program = workspace.compile(SOURCE, compiler=MUSL_FOR_ARM64)
    check_stacks(guest.record(program, 2, flags=("--capture", "bpf", "-r", 200)))
