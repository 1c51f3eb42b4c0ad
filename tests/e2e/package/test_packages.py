"""The wheel, the static rec, cmake --install and the .deb, each used outside the checkout."""

import re
import shutil
import subprocess
import zipfile
from pathlib import Path

import pytest

from harness import CHECKOUT
from harness.places import BIN
from installed import (
    BUILD_TIMEOUT,
    VERSION,
    check_commands,
    check_python_package,
    pip_install,
)
from sampled_heap import LARGE, Heap, large_sizes

MEGABYTE = 1_000_000
LIBRARY_PACKAGES = re.findall(
    r"^(?!libc6).*-dev$", (CHECKOUT / "tests/setup/apt-build.txt").read_text(), re.MULTILINE
)


@pytest.fixture(scope="module")
def scripts(packager, wheel):
    """The bin folder of an environment that has the wheel."""
    return pip_install(packager, packager / "my venv", wheel)


def test_wheel_serves_every_python_and_the_stated_glibc(wheel):
    glibc = re.search(r"glibc 2\.(\d+) or later", (CHECKOUT / "docs/install.md").read_text())[1]
    name = re.fullmatch(rf"rawprof-{VERSION}-py3-none-manylinux_2_(\d+)_x86_64.*\.whl", wheel.name)
    assert int(name[1]) <= int(glibc)
    assert wheel.stat().st_size < 6 * MEGABYTE


def test_wheel_has_the_terms_of_its_libraries(wheel):
    with zipfile.ZipFile(wheel) as archive:
        names = {Path(name).name for name in archive.namelist() if "/licenses/" in name}
    linked = {f"{package}.txt" for package in LIBRARY_PACKAGES if "curl" not in package}
    assert names >= {"LICENSE", "notices.md", "LGPL-2.1", "LGPL-3", "libc6-dev.txt", *linked}


def test_wheel_commands(outside, scripts):
    check_commands(outside, f"{scripts}/")


def test_wheel_commands_need_only_the_c_library(outside, scripts):
    for command in ("symb", "conv"):
        dynamic = outside.run("readelf", "--dynamic", scripts / command).stdout
        needed = set(re.findall(r"NEEDED.*\[(\w+)", dynamic))
        assert "libc" in needed
        assert needed <= {"libc", "libm", "ld"}


@pytest.mark.pythons("3.6", "3.14t", "system", only=True)
def test_wheel_package(outside, scripts, python):
    (packages,) = scripts.parent.glob("lib/*/site-packages")
    check_python_package(outside, python, scripts / "conv", env={"PYTHONPATH": str(packages)})


def test_static_rec(outside, scripts, capture):
    rec = scripts / "rec"
    assert "INTERP" not in outside.run("readelf", "--segments", rec).stdout
    assert rec.stat().st_size < 4 * MEGABYTE
    spin = "import time\nend = time.process_time() + 0.5\nwhile time.process_time() < end: pass"
    summary = outside.run(rec, "-v", "--capture", capture, "--", "python3", "-c", spin).stderr
    assert f"capture {capture}" in summary
    assert "<module>" in outside.run(scripts / "conv", "--to", "top").stdout


def test_static_rec_holds_the_library_for_memory(outside, scripts):
    alone = shutil.copy(scripts / "rec", outside.path)
    outside.run(alone, "--memory", "--", "python3", "-c", f"kept = bytes({LARGE})")
    assert len(large_sizes(Heap(outside / "run.raw").left)) == 1


@pytest.mark.slow
def test_pip_install_from_git(packager, outside):
    """This is the build with shared libraries. It takes the last commit, not the working tree."""
    pip = ("python", "-m", "pip", "install", "--no-index", "--no-build-isolation")
    url = f"git+{CHECKOUT.as_uri()}"
    packager.run(*pip, "--prefix", outside / "prefix", url, timeout=BUILD_TIMEOUT)
    check_commands(outside, f"{outside.path}/prefix/bin/")
    (packages,) = outside.path.glob("prefix/lib/*/site-packages")
    check_python_package(outside, "python3", "prefix/bin/conv", env={"PYTHONPATH": str(packages)})


def test_cmake_install(outside):
    prefix = outside / "my prefix"
    outside.run("cmake", "--install", BIN.parent, "--prefix", prefix)
    outside.env["PATH"] = f"{prefix}/bin:{outside.env['PATH']}"
    check_commands(outside)
    for name in ("rec", "symb", "conv", "rawprof-rec", "rawprof-symb", "rawprof-conv"):
        assert (prefix / f"share/man/man1/{name}.1").is_file()
        assert (prefix / f"share/bash-completion/completions/{name}").is_file()
    assert (prefix / "share/zsh/site-functions/_rawprof").is_file()


def test_deb(outside, deb):
    assert deb.name == f"rawprof_{VERSION}_amd64.deb"
    assert "libdw1" in outside.run("dpkg-deb", "--field", deb, "Depends").stdout
    outside.run("dpkg-deb", "--extract", deb, "root")
    files = [path for path in (outside / "root").rglob("*") if not path.is_dir()]
    assert not [path for path in files if "rawprof" not in str(path.relative_to(outside.path))]
    outside.env["PATH"] = f"{outside.path}/root/usr/bin:{outside.env['PATH']}"
    check_commands(outside, "rawprof-")
    packages = {"PYTHONPATH": "root/usr/lib/python3/dist-packages"}
    check_python_package(outside, "python3", "rawprof-conv", env=packages)


@pytest.fixture(scope="module")
def configure(module_workspace):
    """Configures again and again in one folder, which spares probing the compiler each time."""

    def run(*options):
        forget = ("-U*_INCLUDE_DIR", "-UPROTOC_C", "-UCMAKE_FIND_ROOT*", "-UCMAKE_IGNORE_PATH")
        result = module_workspace.run("cmake", CHECKOUT, *forget, *options, status=None)
        return " ".join((result.stdout + result.stderr).split())

    assert "Configuring done" in run()
    return run


@pytest.mark.parametrize("package", LIBRARY_PACKAGES)
def test_missing_library_is_named(workspace, configure, package):
    owned = subprocess.check_output(["dpkg", "--listfiles", package], text=True).splitlines()
    headers = workspace / "usr/include"
    headers.mkdir(parents=True)
    for entry in Path("/usr/include").iterdir():
        if str(entry) not in owned:
            (headers / entry.name).symlink_to(entry)
    only_there = (
        f"-DCMAKE_FIND_ROOT_PATH={workspace.path}",
        "-DCMAKE_FIND_ROOT_PATH_MODE_INCLUDE=ONLY",
    )
    assert re.search(f"install (the package )?{package}", configure(*only_there))


def test_missing_protoc_is_named(configure):
    assert "the package protobuf-c-compiler" in configure("-DCMAKE_IGNORE_PATH=/usr/bin;/bin")
