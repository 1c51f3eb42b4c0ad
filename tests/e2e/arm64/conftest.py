"""The suite `arm64`. A test that takes `guest` runs as root and as nobody, unless it says which."""

import pytest

from harness import WORKLOADS, Workspace
from harness.machine import ARM64, ARM64_PYTHONS, Guest, Machine, compile_for_arm64


@pytest.fixture(scope="session")
def machine(stage):
    machine = Machine(stage, ARM64, [ARM64_PYTHONS] if ARM64_PYTHONS.exists() else [])
    yield machine
    machine.close()


@pytest.fixture(params=["root", "nobody"])
def guest(request, machine, workspace):
    return Guest(machine, workspace, request.param)


@pytest.fixture(params=["nobody-stop", "root-bpf"])
def record_mixed(request, machine, workspace):
    """Records a command in the guest, with each capture that yields native frames."""
    user, capture = request.param.split("-")
    guest = Guest(machine, workspace, user)
    return lambda *command: guest.record(*command, flags=("--capture", capture, "-r", 50))


@pytest.fixture(scope="session")
def libnative(stage):
    return compile_for_arm64(Workspace(stage), WORKLOADS / "native.c", "-shared", "-fPIC")
