"""Programs that are linked with musl, whose code has no unwind tables."""

import pytest

from through_libc import SOURCE, check_stacks


@pytest.mark.parametrize("linking", ["-pie", "-static"])
def test_stacks_get_through_the_c_library(workspace, capture, linking):
    program = workspace.compile(SOURCE, linking, compiler="musl-gcc")
    check_stacks(workspace.record(program, 1.2))


def test_symb_does_not_offer_glibcs_symbols_for_it(workspace):
    program = workspace.compile(SOURCE, compiler="musl-gcc")
    messages = workspace.run("symb", workspace.record(program, 0.2).raw).stderr
    assert "libc.so" in messages
    assert "libc6-dbg" not in messages
