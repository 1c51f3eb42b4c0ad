"""The packages and the README's commands in a new Debian system, as a user who is not root."""

import os
import shutil
import uuid
from pathlib import Path

import pytest

from harness import CHECKOUT, TOOLS, Workspace, require_tool
from harness.places import IS_ROOT
from installed import BUILD_TIMEOUT, check_commands, check_python_package

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not IS_ROOT, reason="debootstrap takes root")]

# The mounts are private, so they vanish with the command. sudo needs the root to be one.
ENTER = """
mount --bind "$0" "$0" && mount --rbind /dev "$0/dev" && mount --rbind /sys "$0/sys" &&
mount -t proc proc "$0/proc" && exec chroot "$0" "$@"
"""
HOME = "/home/user"


class System:
    """A copy of the new system. `run` acts in the home folder, `path`, of a user who may sudo."""

    def __init__(self, workspace, original):
        self._workspace = workspace
        self.root = workspace / "root"
        self.path = self.root / HOME[1:]
        workspace.run("cp", "--archive", original, self.root, timeout=BUILD_TIMEOUT)
        for name in ("etc/hosts", "etc/resolv.conf"):
            shutil.copy(Path("/", name), self.root / name)
        (self.root / "etc/sudoers.d/user").write_text("user ALL=(ALL) NOPASSWD: ALL\n")
        self._enter("useradd", "--create-home", "user")

    def _enter(self, *command, **options):
        enter = ("unshare", "--mount", "sh", "-c", ENTER, self.root)
        return self._workspace.run(*enter, *command, timeout=BUILD_TIMEOUT, **options)

    def run(self, *command, **options):
        become = ("setpriv", "--reuid=user", "--regid=user", "--init-groups", "--reset-env")
        return self._enter(*become, "env", "--chdir", HOME, *command, **options)

    def apt_install(self, *packages):
        self.run("sudo", "apt-get", "install", "-qq", "--no-install-recommends", *packages)


@pytest.fixture(scope="module")
def original(stage):
    """The smallest system of this machine's release, from its own mirror. It is kept."""
    root = TOOLS / "fresh-system"
    if not root.exists():
        workspace = Workspace(stage)
        release = workspace.run(
            "sh", "-c", ". /etc/os-release; echo $VERSION_CODENAME"
        ).stdout.strip()
        find = ("apt-get", "indextargets", "--format", "$(REPO_URI)", f"Codename: {release}")
        mirror = workspace.run(*find).stdout.split()[0]
        # debootstrap cannot go on from what an interrupted run has left.
        unfinished = f"{root}.{uuid.uuid4().hex}"
        options = ("--variant=minbase", "--include=sudo", release, unfinished, mirror)
        workspace.run(require_tool("debootstrap"), *options, timeout=BUILD_TIMEOUT)
        os.rename(unfinished, root)
    return root


@pytest.fixture
def system(workspace, original):
    return System(workspace, original)


def test_wheel(system, wheel):
    system.apt_install("python3-venv")
    for library in ("bpf", "dw", "dwarf", "elf", "protobuf-c"):
        assert not list(system.root.glob(f"usr/lib/*/lib{library}.so*"))
    shutil.copy(wheel, system.path)
    system.run("python3", "-m", "venv", "venv")
    system.run("venv/bin/pip", "install", "--no-index", wheel.name)
    check_commands(system, "venv/bin/")
    check_python_package(system, "venv/bin/python", "venv/bin/conv")


def test_deb_beside_sox(system, deb):
    shutil.copy(deb, system.path)
    system.apt_install("python3", "sox", f"./{deb.name}")
    assert system.run("realpath", "/usr/bin/rec").stdout == "/usr/bin/sox\n"
    check_commands(system, "rawprof-")
    check_commands(system, "/usr/libexec/rawprof/")
    check_python_package(system, "python3", "rawprof-conv")


def test_readme(workspace, system):
    workspace.run("git", "clone", CHECKOUT, system.path / "my checkout")
    system.run("sudo", "chown", "--recursive", "user:", "my checkout")
    assert "run.speedscope.json" in system.run("my checkout/samples/demo.sh").stdout
    tests = system.run("my checkout/tests/run.sh", status=None)
    assert tests.returncode == 0, tests.stdout[-20_000:] + tests.stderr[-2_000:]
