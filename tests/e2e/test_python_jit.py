"""Code from CPython's JIT is its Python function, on the true line or on none."""

import collections

import pytest

from harness import WORKLOADS, unavailable
from test_python_or_native import native_shares

SCRIPT = WORKLOADS / "hot_line.py"
HOT_LINES = [n for n, line in enumerate(SCRIPT.read_text().splitlines(), 1) if "# hot" in line]
LOOPS = dict(zip(("arithmetic", "sorting", "calling_back"), HOT_LINES, strict=True))

pytestmark = pytest.mark.pythons("3.15", since="3.14")


def record_jitted(workspace, python, *flags):
    if python.name.endswith("t"):
        pytest.skip("a free-threaded build has no JIT")
    recording = workspace.record(python, SCRIPT, 2.4, flags=flags, env={"PYTHON_JIT": "1"})
    if recording.stdout != "True\n":
        unavailable(f"A JIT in Python {python.name}")
    return recording


def shares_by_line(profile, function):
    """The key None has the time without a line."""
    stacks = profile.having(function)
    shares = collections.Counter()
    for stack in stacks:
        shares[stack.frames[stack.names.index(function)].line] += stack.count / stacks.total
    return shares


def test_time_goes_to_the_true_line(workspace, capture, python):
    recording = record_jitted(workspace, python)
    profile = recording.folded("--frames", "all")
    assert profile.share("[jit]") < 0.01, profile
    for function, line in LOOPS.items():
        shares = shares_by_line(profile, function)
        assert shares[line] > 0.7 and shares[line] + shares[None] > 0.85, (function, shares)
    native = native_shares(recording)
    assert native["arithmetic"] < 0.05 and native["sorting"] > 0.9, native


@pytest.mark.slow
def test_without_native_frames_there_is_no_wrong_line(workspace, python):
    profile = record_jitted(workspace, python, "--capture", "peek").folded()
    shares = shares_by_line(profile, "arithmetic")
    assert shares[LOOPS["arithmetic"]] + shares[None] > 0.95, shares
