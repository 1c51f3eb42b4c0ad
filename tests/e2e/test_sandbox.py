"""Without /proc/PID/schedstat and /proc/PID/syscall, rec records what it can and says so."""

import pytest

from harness import WORKLOADS, Recording, unavailable
from harness.places import require_tool


@pytest.fixture
def env(workspace):
    return {
        "LD_PRELOAD": str(workspace.compile_library(WORKLOADS / "sandbox.c")),
        "ASAN_OPTIONS": workspace.env.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0",
    }


@pytest.mark.pythons("system", only=True)
def test_work_and_sleep_are_recorded(workspace, python, env):
    script = (
        "import time\n"
        "def work():\n"
        "    while time.thread_time() < 0.3: sum(range(2000))\n"
        "def doze(): time.sleep(0.3)\n"
        "work(); doze()\n"
    )
    recording = workspace.record(python, "-c", script, env=env)
    assert "this system lacks /proc/PID/schedstat" in recording.summary
    assert "capture peek" in recording.summary
    assert recording.folded().having("work").total == pytest.approx(280, abs=50)
    assert recording.folded("--mode", "wall").having("doze").total >= 250
    assert recording.folded().having("doze").total < 50


def test_no_thread_is_stopped(workspace, env):
    refused = workspace.run("rec", "--capture", "stop", "--", "true", env=env, status=125)
    assert "use --capture peek" in refused.stderr


@pytest.mark.slow
@pytest.mark.pythons("system", only=True)
def test_under_gvisor(workspace, python):
    flags = ("--root", workspace / "state", "--network=none", "--ignore-cgroups")
    sandbox = (require_tool("runsc"), *flags, "do")
    if workspace.run(*sandbox, "rec", "--version", status=None).returncode:
        unavailable("a system and a build that gVisor can run")
    script = "import time\ndef doze(): time.sleep(10)\ndoze()\n"
    with open(workspace / "run.raw", "wb") as raw:
        result = workspace.run(*sandbox, "rec", "-o", "-", "--", python, "-c", script, stdout=raw)
    assert "this system lacks /proc/PID/schedstat" in result.stderr
    assert Recording(workspace, workspace / "run.raw").folded("--mode", "wall").share("doze") > 0.3
