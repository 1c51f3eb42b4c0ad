"""The suite `vm`. A test that takes `guest` runs as root and as nobody, unless it says which."""

import pytest

from harness.machine import Guest, Machine


@pytest.fixture(scope="module")
def machine(stage):
    """One for each file, since a test may change a setting that the kernel does not let it undo."""
    machine = Machine(stage)
    yield machine
    machine.close()


@pytest.fixture
def set_yama(machine):
    """Sets kernel.yama.ptrace_scope."""

    def set_scope(scope):
        result = machine.run_script(f"echo {scope} >/proc/sys/kernel/yama/ptrace_scope")
        assert result.returncode == 0, result.stderr

    return set_scope


@pytest.fixture(params=["root", "nobody"])
def guest(request, machine, workspace, set_yama):
    """A Guest under Yama's scope 1, as Ubuntu sets it."""
    set_yama(1)
    return Guest(machine, workspace, request.param)
