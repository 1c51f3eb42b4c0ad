"""The packages, each built once. Their tests are the suites `package` and `fresh`."""

import os

import pytest

from harness import TOOLS, Workspace, unavailable
from harness.places import BIN
from installed import build_wheel, repair_wheel


@pytest.fixture(scope="session")
def packager(stage):
    """A Workspace whose `python` has the packaging tools."""
    tools = TOOLS / "packaging" / "bin"
    if not (tools / "auditwheel").exists():
        unavailable("scikit-build-core with auditwheel")
    workspace = Workspace(stage)
    # Only these two: the rest of that folder would hide the system's libraries from CMake.
    for name in ("python", "patchelf"):
        workspace.put_on_path(name, tools / name)
    workspace.env["CMAKE_BUILD_PARALLEL_LEVEL"] = str(os.cpu_count())
    yield workspace
    workspace.close()


@pytest.fixture(scope="session")
def wheel(packager):
    return repair_wheel(packager, build_wheel(packager))


@pytest.fixture(scope="session")
def deb(stage):
    workspace = Workspace(stage)
    workspace.run("cpack", "--config", BIN.parent / "CPackConfig.cmake")
    (package,) = workspace.path.glob("*.deb")
    return package


@pytest.fixture
def outside(workspace):
    """A Workspace in which only what the test installs is on PATH, with the system's programs."""
    workspace.env["PATH"] = os.defpath
    return workspace
