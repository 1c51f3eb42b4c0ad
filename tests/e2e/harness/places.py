"""Where the sources, the built commands and the extra tools are."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).resolve().parents[3]
SAMPLES = CHECKOUT / "samples"
WORKLOADS = CHECKOUT / "tests" / "workloads"
BIN = Path(os.environ.get("RAWPROF_BIN", CHECKOUT / "build" / "bin")).resolve()

IS_ROOT = os.geteuid() == 0
NOBODY = 65534
# What sudo adds to the environment, if that user runs it.
SUDO = {"SUDO_UID": str(NOBODY), "SUDO_GID": str(NOBODY), "SUDO_USER": "nobody"}
_CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
# tests/setup/common.sh fills this folder, and has the same default.
TOOLS = Path(os.environ.get("RAWPROF_TOOLS", Path("/opt" if IS_ROOT else _CACHE) / "rawprof-tools"))


def unavailable(name):
    """Skips the test for want of `name`. In CI, which installs everything, fails it."""
    message = f"needs {name}"
    if os.environ.get("CI") == "true":
        pytest.fail(message, pytrace=False)
    pytest.skip(message)


def require_unshare(*options):
    """Returns the command. Containers and some distributions do not allow new namespaces."""
    command = (require_tool("unshare"), *options)
    if subprocess.run([*command, "true"], check=False, capture_output=True).returncode:
        unavailable("a system that allows namespaces")
    return command


def require_tool(name):
    """Returns the path of a program that the set-up installed or that is on PATH."""
    found = shutil.which(name, path=TOOLS / "tools" / "bin") or shutil.which(name)
    if not found:
        unavailable(name)
    return Path(found)
