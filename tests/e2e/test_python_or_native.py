"""Time is split into Python and native in the same way on every interpreter."""

import pytest

from harness import WORKLOADS

# On a busy machine one sample can stand for 20 ms, so each of the six phases gets half a second.
SPLIT = (WORKLOADS / "python_and_native.py", 3)


def native_shares(recording):
    """Returns the native fraction of the CPU time under each Python function, as conv shows it.

    The kernel's time is left out: only bpf tells it apart, and a loaded machine has more of it.
    """
    shares = {}
    profile = recording.folded("--frames", "all")
    for line in recording.convert("top", "--frames", "python").decode().splitlines():
        words = line.split()
        if len(words) == 9 and ".py:" in words[8] and "site.py" not in words[8]:
            python, native = map(seconds, words[4:6])
            stacks = profile.under_python(words[7])
            in_kernel = stacks.where(lambda stack: stack.frames[-1].place == "[kernel]")
            kernel = (python + native) * in_kernel.total / (stacks.total or 1)
            shares[words[7]] = (native - kernel) / (python + native - kernel or 1)
    return shares


def seconds(text):
    units = {"ms": 1e-3, "us": 1e-6, "s": 1, "": 0}
    number = text.rstrip("mus")
    return float(number) * units[text[len(number) :]]


def assert_split_is_true(recording):
    shares = native_shares(recording)
    assert shares["main"] == pytest.approx(1 / 3, abs=0.05), shares
    for phase in ("arithmetic", "containers", "calls", "objects"):
        assert shares[f"python_{phase}"] < 0.1, shares
    for phase in ("sorting", "parsing"):
        assert shares[f"native_{phase}"] > 0.85, shares


@pytest.mark.pythons("system")
def test_one_program_splits_alike_on_every_interpreter(workspace, python):
    assert_split_is_true(workspace.record(python, *SPLIT))


@pytest.mark.slow
@pytest.mark.pythons("3.14", "3.15", only=True)
def test_it_splits_alike_under_the_jit(workspace, capture, python):
    assert_split_is_true(workspace.record(python, *SPLIT, env={"PYTHON_JIT": "1"}))


@pytest.mark.slow
@pytest.mark.pythons("3.8", "system", only=True)
def test_it_splits_alike_with_each_capture(workspace, capture, python):
    assert_split_is_true(workspace.record(python, *SPLIT))


@pytest.mark.pythons("3.12", only=True)
def test_an_operator_that_leads_into_a_library_is_native(workspace, python, libnative):
    code = """if 1:
        import ctypes, functools, sys
        pause = functools.partial(ctypes.CDLL(sys.argv[1]).c_time_lost_ns, 200_000_000)
        Vector = type("Vector", (), {"__neg__": staticmethod(pause)})
        def negate(): -Vector()
        negate()"""
    (workspace / "operator_call.py").write_text(code)
    assert native_shares(workspace.record(python, "operator_call.py", libnative))["negate"] > 0.9
