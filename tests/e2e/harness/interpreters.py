"""The real interpreters that tests run, from the distribution, pyenv and conda-forge."""

import functools
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

from .places import TOOLS, unavailable

# "system" is the distribution's: on Debian and Ubuntu, stripped and with libpython linked in.
NAMES = ("system", *(f"3.{minor}" for minor in range(6, 16)), "3.13t", "3.14t")


@dataclass(frozen=True)
class Interpreter:
    """Stands for its executable in a command."""

    name: str
    executable: Path
    version: tuple

    @property
    def prefix(self):
        return self.executable.parents[1]

    def __fspath__(self):
        return str(self.executable)


def parse_version(name):
    return tuple(int(part) for part in name.rstrip("t").split("."))


def _candidates(name):
    if name == "system":
        return [Path("/usr/bin/python3")]
    if name == "musl":
        return [TOOLS / "musl" / "python" / "bin" / "python"]
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    return [
        *sorted(pyenv.glob(f"versions/{name}.*[0-9]/bin/python")),
        TOOLS / f"python-{name}" / "bin" / "python",
    ]


@functools.cache
def _look_up(name):
    for path in _candidates(name):
        if path.exists():
            script = "import sys; print('%d.%d' % sys.version_info[:2])"
            version = subprocess.check_output([path, "-c", script], text=True)
            return Interpreter(name, path, parse_version(version.strip()))
    return None


def find(name):
    """Returns the interpreter called `name`, or skips the test."""
    return _look_up(name) or unavailable(f"Python {name}")


def version_of(name):
    """Returns (major, minor) without needing the interpreter, unless its name does not tell."""
    if name[0].isdigit():
        return parse_version(name)
    found = _look_up(name)
    return found.version if found else (3, 11)
