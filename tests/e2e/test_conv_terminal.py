"""conv in a real terminal: the pager, and the keys of the live table."""

import os
import re

import pytest

from harness.made_index import Row, make_index
from harness.workspace import wait_until

PHASES = """if 1:
    import ctypes, json, os
    ctypes.CDLL(None).prctl(0x59616D61, ctypes.c_long(-1), 0, 0, 0)
    def first():
        while not os.path.exists("next"): json.dumps(list(range(999)))
    def second():
        while not os.path.exists("end"): sum(range(9999))
    first()
    second()"""


def test_long_output_goes_through_the_pager_but_never_as_root(workspace, terminal, user):
    index = make_index(workspace / "run.symraw", [Row([f"f{n}"]) for n in range(50)])
    index.chmod(0o644)
    terminal.enter("export PAGER='sed s/^/paged:/'; conv --to tree --limit 3; echo short $?")
    assert "paged:" not in terminal.wait_for("short 0").split("\n", 2)[2]
    terminal.enter("clear; conv --to tree; echo long $?")
    screen = terminal.wait_for("long 0")
    assert "f49" in screen
    assert ("paged:" in screen) == (user == "nobody" or os.geteuid() != 0)
    terminal.enter("clear; PAGER=absent conv --to tree; echo without $?")
    assert "f49" in terminal.wait_for("without 0")


@pytest.mark.parametrize("rotation", [(), ("--rotate", "1s")])
def test_the_live_table_obeys_keys(workspace, terminal, find_python, rotation):
    program = workspace.start(find_python("3.12"), "-c", PHASES)
    workspace.start("rec", "-p", program.pid, *rotation)
    wait_until(lambda: list(workspace.path.glob("run*raw*")), "the recording")
    terminal.enter("conv --follow --frames python; echo status $?; stty | grep -c icanon")

    def wait_for_leader(name):
        pattern = rf"Now%.*\n.* {re.escape(name)} "
        wait_until(lambda: re.search(pattern, terminal.screen()), f"{name} to lead")

    wait_for_leader("JSONEncoder.iterencode")
    terminal.press("o")
    wait_for_leader("first")
    terminal.press("p")
    paused = terminal.wait_for("p resume")
    (workspace / "next").touch()
    size = sum(path.stat().st_size for path in workspace.path.glob("run.raw"))
    files = len(list(workspace.path.glob("run.*.raw")))
    wait_until(
        lambda: (
            sum(path.stat().st_size for path in workspace.path.glob("run.raw")) > size
            or len(list(workspace.path.glob("run.*.raw"))) > files + 1
        ),
        "more samples",
    )
    assert terminal.screen() == paused
    terminal.press("p")
    wait_for_leader("second")
    terminal.press("s")
    terminal.press("s")
    wait_for_leader("<module>")
    terminal.press("m")
    terminal.wait_for("of wall time in")
    terminal.press("q")
    # stty names only the settings that are unusual.
    last = terminal.wait_for("status 0\n0\n")
    assert "Now%" not in last and " first " in last and " second " in last
