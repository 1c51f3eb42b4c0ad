"""The suite `windows`. Its tests take `wine`, and `exe` for each CPython in turn."""

import ctypes
import subprocess

import pytest

from harness import WORKLOADS, Workspace, require_tool
from wine import Wine, find_python

QUICK = ("3.6", "3.10", "3.12", "3.14", "3.14t")
SLOW = ("3.7", "3.8", "3.9", "3.11", "3.13", "3.13t")
ADDR_NO_RANDOMIZE = 0x40000


@pytest.fixture(params=[*QUICK, *(pytest.param(name, marks=pytest.mark.slow) for name in SLOW)])
def exe(request):
    return find_python(request.param)


@pytest.fixture(scope="session")
def prefix(stage):
    """A new Wine prefix, in which nothing is ever installed."""
    # Debian's Wine reserves no addresses. One process in some hundreds would fail to start, its
    # randomly placed heap lying where Windows wants something else. Children inherit this.
    ctypes.CDLL(None).personality(ADDR_NO_RANDOMIZE)
    workspace = Workspace(stage)
    Wine(workspace, workspace.path)
    # Wine's services would hold a pipe open.
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    workspace.run(require_tool("wineserver"), "--persistent=600", **quiet)
    workspace.run("wine", "wineboot", "--init", timeout=600, **quiet)
    workspace.run("wine", "winecfg", "-v", "win10", **quiet)
    yield workspace.path
    workspace.run("wineserver", "--kill", status=None)


@pytest.fixture
def wine(workspace, prefix):
    return Wine(workspace, prefix)


@pytest.fixture(scope="session")
def native_dll(stage, prefix):
    # Long calls: under Wine each way in and out of ctypes can wait for the server.
    flags = ("-DROUNDS=200000000", "-shared", "-static", "-lwinpthread")
    return Wine(Workspace(stage), prefix).compile(
        WORKLOADS / "native.c", *flags, output="native.dll"
    )
