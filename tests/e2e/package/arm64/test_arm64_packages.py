"""The wheel, the .deb and a rec with musl for arm64: cross-built, then run in the guest."""

import re
import shutil

import pytest

from harness import CHECKOUT, TOOLS
from harness.machine import ARM64, Guest, Machine
from harness.places import BIN
from installed import (
    BUILD_TIMEOUT,
    VERSION,
    build_wheel,
    check_commands,
    check_python_package,
    needed_libraries,
    repair_wheel,
)
from through_libc import MUSL_FOR_ARM64, SLEEPERS, SOURCE, check_chains, check_stacks

pytestmark = pytest.mark.timeout(BUILD_TIMEOUT)

GLIBC = int(re.search(r"glibc 2\.(\d+) or later", (CHECKOUT / "docs/install.md").read_text())[1])


class Installation:
    """The guest as root, with nothing of rawprof but what the test installs."""

    def __init__(self, machine, workspace):
        self.path = workspace.path
        self._guest = Guest(machine, workspace, "root")

    def run(self, *command, env=None, **options):
        settings = (f"{name}={value}" for name, value in (env or {}).items())
        clean = ("env", "--unset=PYTHONPATH", "PATH=/usr/bin:/usr/sbin", *settings)
        return self._guest.run(*clean, *command, **options)


@pytest.fixture(scope="module")
def machine(stage):
    machine = Machine(stage, ARM64)
    yield machine
    machine.close()


@pytest.fixture
def guest(machine, workspace):
    return Installation(machine, workspace)


def test_manylinux_wheel(packager, workspace, guest):
    toolchain = CHECKOUT / "tests" / "arm64" / "toolchain.cmake"
    settings = {"CMAKE_TOOLCHAIN_FILE": toolchain, "RAWPROF_ARM64_ROOT": ARM64.root}
    wheel = repair_wheel(packager, build_wheel(packager, "linux-aarch64", **settings))
    name = re.fullmatch(rf"rawprof-{VERSION}-py3-none-manylinux_2_(\d+)_aarch64.*\.whl", wheel.name)
    assert int(name[1]) <= GLIBC

    (pip,) = TOOLS.glob("packaging/lib/python3.??/site-packages/pip")
    shutil.copytree(pip, workspace / "pip")
    # The guest's Python is the same release, and would take long over this.
    workspace.run("/usr/bin/python3", "-m", "compileall", "-qq", "pip")
    guest.run("python3", "-m", "venv", "--without-pip", "/tmp/venv")
    options = ("--disable-pip-version-check", "--no-index", "--no-compile")
    guest.run("/tmp/venv/bin/python", "-m", "pip", "install", *options, wheel)
    check_commands(guest, "/tmp/venv/bin/")
    check_python_package(guest, "/tmp/venv/bin/python", "/tmp/venv/bin/conv")

    guest.run("cp", "/tmp/venv/bin/rec", ".")
    assert "INTERP" not in workspace.run("readelf", "--segments", "rec").stdout


def test_deb(workspace, guest):
    deb = shutil.copy(ARM64.bin.parent / f"rawprof_{VERSION}_arm64.deb", workspace.path)
    assert workspace.run("dpkg-deb", "--field", deb, "Depends").stdout == f"libc6 (>= 2.{GLIBC})\n"
    for command in ("symb", "conv"):
        versions = workspace.run("readelf", "--version-info", ARM64.bin / command).stdout
        assert max(map(int, re.findall(r"GLIBC_2\.(\d+)", versions))) <= GLIBC
        needed = needed_libraries(workspace, ARM64.bin / command)
        assert needed <= {"libc.so.6", "libm.so.6", "ld-linux-aarch64.so.1"}

    # The guest's own /usr is read-only, and has no record of its packages.
    guest.run("mkdir", "-p", "/tmp/root/var/lib/dpkg")
    options = ("--root=/tmp/root", "--log=/dev/null", "--force-depends,bad-path")
    guest.run("dpkg", *options, "--install", deb)
    check_commands(guest, "/tmp/root/usr/bin/rawprof-")
    packages = {
        "PYTHONPATH": "/tmp/root/usr/lib/python3/dist-packages",
        "PATH": "/tmp/root/usr/bin:/usr/bin",
    }
    check_python_package(guest, "python3", "/tmp/root/usr/bin/rawprof-conv", env=packages)


def test_static_rec_with_musl(machine, workspace):
    rec = shutil.copy(BIN.parent / "arm64-musl" / "bin" / "rec", workspace.path)
    assert "INTERP" not in workspace.run("readelf", "--segments", rec).stdout
    program = workspace.compile(SOURCE, compiler=MUSL_FOR_ARM64)

    def record(user, capture):
        guest = Guest(machine, workspace, user)
        command = ("/tmp/rec", "--capture", capture, "-r", 200, "--", program, 2)
        guest.run("rm", "-f", "run.raw")
        return guest.recording(guest.run(*command))

    Guest(machine, workspace, "root").run("cp", rec, "/tmp/rec")
    # Emulated stops are so slow that they are rationed, and can miss a phase.
    check_chains(record("nobody", "stop"), SLEEPERS)
    check_stacks(record("root", "bpf"))
