"""The musllinux wheel, installed by pip under a Python that is linked with musl."""

import zipfile
from pathlib import Path

import pytest

from harness import CHECKOUT, TOOLS
from installed import (
    BUILD_TIMEOUT,
    VERSION,
    build_wheel,
    check_commands,
    check_python_package,
    needed_libraries,
    pip_install,
)

pytestmark = pytest.mark.timeout(BUILD_TIMEOUT)


@pytest.fixture(scope="module")
def wheel(packager):
    return build_wheel(
        packager,
        "musllinux_1_2_x86_64",
        CMAKE_TOOLCHAIN_FILE=CHECKOUT / "tests" / "musl" / "toolchain.cmake",
        RAWPROF_MUSL=TOOLS / "musl" / "x86_64",
    )


@pytest.fixture(scope="module")
def scripts(packager, wheel, find_python):
    return pip_install(packager, packager / "musl venv", wheel, find_python("musl"))


def test_it_has_musls_tag_and_terms(wheel):
    assert wheel.name == f"rawprof-{VERSION}-py3-none-musllinux_1_2_x86_64.whl"
    with zipfile.ZipFile(wheel) as archive:
        names = {Path(name).name for name in archive.namelist() if "/licenses/" in name}
    assert "musl-dev.txt" in names
    assert "libc6-dev.txt" not in names


def test_commands_and_package(outside, scripts):
    check_commands(outside, f"{scripts}/", scripts / "python")
    check_python_package(outside, scripts / "python", scripts / "conv")


def test_symb_and_conv_need_only_musl(outside, scripts):
    for command in ("symb", "conv"):
        assert needed_libraries(outside, scripts / command) == {"libc.so"}
        assert "/lib/ld-musl-x86_64.so.1" in outside.run("readelf", "-l", scripts / command).stdout


def test_rec_is_static_and_records_programs_with_glibc_too(outside, scripts):
    assert "INTERP" not in outside.run("readelf", "-l", scripts / "rec").stdout
    check_commands(outside, f"{scripts}/", "/usr/bin/python3")
