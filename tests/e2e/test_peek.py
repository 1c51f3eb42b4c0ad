"""rec --capture peek gives true stacks of a program that it never stops."""

import pytest

from harness import WORKLOADS

each_design = pytest.mark.pythons("3.9", "3.15")
PEEK = ("--capture", "peek")


@each_design
@pytest.mark.parametrize(
    ("workload", "chains"),
    [
        ("ladders.py", [[f"{side}_{n}" for n in range(1, 6)] for side in ("left", "right")]),
        ("callbacks.py", [["__init__", "ranked", "rank", "negate"]]),
    ],
    ids=["ladders", "callbacks"],
)
def test_stacks_are_possible_and_kept(workspace, python, workload, chains):
    recording = workspace.record(python, WORKLOADS / workload, 0.5, rate=5000, flags=PEEK)
    possible = {tuple(chain[:depth]) for chain in chains for depth in range(len(chain) + 1)}
    stacks = recording.folded().under_python("main")
    impossible = stacks.where(lambda stack: tuple(stack.python_below("main")) not in possible)
    # The promised bound, and a few more for the luck of a short run.
    assert impossible.total <= stacks.total * 0.001 + 5, impossible
    # Free-threaded builds confirm next to none of a generator's briefest runs: see the next test.
    if not (python.name.endswith("t") and workload == "callbacks.py"):
        for chain in chains:
            assert stacks.share(*chain[:2]) > 0.02, stacks

    counters = dict(recording.query("SELECT name, value FROM counters"))
    ((kept,),) = recording.query("SELECT count(*) FROM samples WHERE state & 5 = 1")
    assert counters["torn"] < 0.1 * kept


@pytest.mark.slow
@pytest.mark.pythons("3.13t", "3.14t", only=True)
def test_longer_runs_of_a_generator_are_kept_without_a_gil(workspace, python):
    recording = workspace.record(python, WORKLOADS / "callbacks.py", 0.5, 20000, flags=PEEK)
    assert recording.folded().under_python("main").share("__init__", "ranked") > 0.5


def test_shares_are_not_skewed(workspace, python):
    profile = workspace.record(python, WORKLOADS / "shares.py", 3, flags=PEEK).folded()
    under_main = profile.under_python("main")
    for name, share in ("share_60", 0.6), ("share_30", 0.3), ("share_10", 0.1):
        assert under_main.share(name) == pytest.approx(share, abs=0.05), profile
