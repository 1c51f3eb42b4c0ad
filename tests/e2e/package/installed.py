"""What every way of installing rawprof must give."""

import re
import shutil

from harness import CHECKOUT, WORKLOADS, Workspace

BUILD_TIMEOUT = 1800
VERSION = re.search(r"project\(rawprof VERSION (\S+)", (CHECKOUT / "CMakeLists.txt").read_text())[1]

RECORD_FROM_INSIDE = """
import rawprof, time
def spin():
    end = time.process_time() + 0.5
    while time.process_time() < end:
        pass
with rawprof.record("inside.raw"):
    spin()
"""


def check_commands(place, prefix="", python="python3"):
    """Profiles a program by the commands PREFIXrec and so on. `place` is like a Workspace."""
    rec, symb, conv = (f"{prefix}{name}" for name in ("rec", "symb", "conv"))
    for command in (rec, symb, conv):
        assert place.run(command, "--version").stdout.split()[-1] == VERSION
    shutil.copy(WORKLOADS / "shares.py", place.path / "my app.py")
    summary = place.run(rec, "-o", "my run.raw", "--", python, "my app.py", "1").stderr
    assert re.search(r"next: (rawprof-)?conv", summary)[1] == (prefix.rpartition("/")[2] or None)
    # There is no index yet, so conv has to find symb.
    folded = place.run(conv, "--to", "folded", "--frames", "all", "my run.raw").stdout
    assert re.search(r"Py_BytesMain .*;share_60 \(my app\.py:\d+\)", folded), folded
    place.run(symb, "my run.raw", "--symbols", "my index.symraw")
    assert "share_60" in place.run(conv, "--to", "top", "my index.symraw").stdout


def check_python_package(place, python, conv, **options):
    place.run(python, "-c", RECORD_FROM_INSIDE, **options)
    assert "spin (<string>" in place.run(conv, "--to", "folded", "inside.raw").stdout


def build_wheel(packager: Workspace, platform=None, **settings):
    """As docs/install.md says. `build` makes an sdist first, and the wheel from that."""
    folder = packager / (platform or "native")
    settings["RAWPROF_STATIC"] = "ON"
    defines = (f"-Ccmake.define.{name}={value}" for name, value in settings.items())
    build = ("python", "-m", "build", "--no-isolation", *defines, "--outdir", folder, CHECKOUT)
    env = {"_PYTHON_HOST_PLATFORM": platform} if platform else {}
    packager.run(*build, env=env, timeout=BUILD_TIMEOUT)
    (wheel,) = folder.glob("*.whl")
    return wheel


def repair_wheel(packager: Workspace, wheel):
    """Returns it with the manylinux tag that auditwheel finds it to deserve."""
    packager.run("python", "-m", "auditwheel", "repair", wheel, cwd=wheel.parent)
    (repaired,) = wheel.parent.glob("wheelhouse/*.whl")
    return repaired


def needed_libraries(workspace, program):
    dynamic = workspace.run("readelf", "--dynamic", program).stdout
    return set(re.findall(r"NEEDED.*\[(.*)\]", dynamic))


def pip_install(packager: Workspace, folder, source, python="/usr/bin/python3"):
    """Makes a virtual environment of that Python, with rawprof in it."""
    packager.run(python, "-m", "venv", "--without-pip", folder)
    pip = ("python", "-m", "pip", "--disable-pip-version-check")
    packager.run(*pip, "--python", folder / "bin" / "python", "install", "--no-index", source)
    return folder / "bin"
