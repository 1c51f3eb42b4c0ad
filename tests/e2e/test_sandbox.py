"""Without /proc/PID/schedstat and /proc/PID/syscall, rec records what it can and says so."""

import pytest

from harness import WORKLOADS


@pytest.mark.pythons("system", only=True)
@pytest.mark.parametrize(
    ("asked", "taken"), [("auto", "peek"), pytest.param("stop", "stop", marks=pytest.mark.slow)]
)
def test_work_and_sleep_are_recorded(workspace, python, asked, taken):
    env = {
        "LD_PRELOAD": str(workspace.compile_library(WORKLOADS / "sandbox.c")),
        "ASAN_OPTIONS": workspace.env.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0",
    }
    script = (
        "import time\n"
        "def work():\n"
        "    while time.thread_time() < 0.3: sum(range(2000))\n"
        "def doze(): time.sleep(0.3)\n"
        "work(); doze()\n"
    )
    workspace.capture = asked
    recording = workspace.record(python, "-c", script, env=env)
    assert "this system lacks /proc/PID/schedstat" in recording.summary
    assert f"capture {taken}" in recording.summary
    assert recording.folded().having("work").total == pytest.approx(280, abs=50)
    assert recording.folded("--mode", "wall").having("doze").total >= 250
    assert recording.folded().having("doze").total < 50
