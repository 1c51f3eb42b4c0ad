"""A Python shaped like Alpine's: linked with musl, stripped, with its evaluator in two parts."""

import re

import pytest

from harness import WORKLOADS

pytestmark = pytest.mark.pythons("musl", only=True)

EVALUATOR = "_PyEval_EvalFrameDefault"


@pytest.fixture
def cold_part(workspace, python):
    """Its addresses, from the copy of libpython that is not stripped."""
    (library,) = python.prefix.glob("debug/libpython*")
    symbols = workspace.run("nm", "--print-size", library).stdout
    start, size = re.search(rf"(\w+) (\w+) t {EVALUATOR}\.cold", symbols).groups()
    return range(int(start, 16), int(start, 16) + int(size, 16))


def test_it_has_that_shape(workspace, python, cold_part):
    (library,) = python.prefix.glob("lib/libpython*.so.1.0")
    assert "ld-musl" in workspace.run("readelf", "--segments", python).stdout
    assert ".symtab" not in workspace.run("readelf", "--sections", library).stdout
    assert len(cold_part) > 10_000


def test_stacks_are_whole_and_hide_the_cold_part(workspace, capture, python, cold_part):
    def is_cold(frame):
        module, _, offset = frame.name.partition("+")
        return module.startswith("libpython") and int(offset, 16) in cold_part

    def in_cold_part(profile):
        return profile.where(lambda stack: any(map(is_cold, stack.frames)))

    recording = workspace.record(python, WORKLOADS / "library_tour.py", 1)
    profile = recording.folded("--frames", "all", "--no-lines").under_python("<module>")
    assert in_cold_part(profile).total >= 10
    broken = profile.where(lambda stack: any(name.startswith("[") for name in stack.names))
    assert broken.total <= 0.01 * profile.total, broken
    shown = in_cold_part(recording.folded("--no-lines"))
    assert not shown, shown
