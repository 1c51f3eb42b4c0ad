"""What rec's processes keep of root's power, and what the command gets."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from harness import Recording, require_tool, wait_until
from harness.places import IS_ROOT, NOBODY, SUDO

pytestmark = pytest.mark.skipif(not IS_ROOT, reason="takes root")

UNUSED = 65530
BITS = {
    "chown": 0,
    "dac_override": 1,
    "dac_read_search": 2,
    "fowner": 3,
    "kill": 5,
    "sys_ptrace": 19,
    "sys_admin": 21,
    "perfmon": 38,
    "bpf": 39,
    "checkpoint_restore": 40,
}
TRACING = {"sys_ptrace", "dac_read_search", "checkpoint_restore", "kill"}
RIGHTS = ("grep", "-E", "^(Uid|Gid|Groups|Cap|NoNewPrivs)", "/proc/self/status")


def rights(task):
    """The real and effective user, and the capabilities, by name where they have one here."""
    status = dict(re.findall(r"(\w+):\s*(.*)", Path(f"/proc/{task}/status").read_text()))
    names = {bit: name for name, bit in BITS.items()}
    held = {names.get(bit, bit) for bit in range(64) if int(status["CapPrm"], 16) >> bit & 1}
    return (*map(int, status["Uid"].split()[:2]), held)


@pytest.fixture(autouse=True)
def _whole_root():
    if not rights("self")[2] >= set(BITS):
        pytest.skip("takes a root with all these capabilities")


def has_samples(path):
    try:
        return b"SMPL" in path.read_bytes()
    except FileNotFoundError:  # Rotation has just renamed it.
        return False


def while_recording(workspace, *flags, before=(), env=None):
    """The rights of each of rec's threads, once samples are being written."""
    rec = workspace.start(*before, "rec", *flags, "cat", stdin=subprocess.PIPE, env=env)
    wait_until(lambda: any(map(has_samples, workspace.path.glob("run.*"))), "data")
    (relay,) = set(os.listdir(f"/proc/{rec.pid}/task")) - {str(rec.pid)}
    found = {"writer": rights(rec.pid), "relay": rights(relay)}
    for child in Path(f"/proc/{rec.pid}/task/{rec.pid}/children").read_text().split():
        found[Path(f"/proc/{child}/comm").read_text().strip()] = rights(child)
    assert "cannot" not in rec.communicate()[1] and rec.returncode == 0
    return found


def test_each_process_keeps_only_what_it_needs(workspace, capture):
    kept = TRACING | ({"bpf", "perfmon"} if capture == "bpf" else set())
    paranoia = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())
    for_timers = {"sys_admin"} if capture == "bpf" and paranoia >= 3 else set()
    assert while_recording(workspace, "--capture", capture) == {
        "writer": (UNUSED, UNUSED, kept),
        "relay": (UNUSED, UNUSED, {"kill"}),
        "rawprof-sampler": (UNUSED, UNUSED, kept | for_timers),
        "rawprof-signals": (UNUSED, UNUSED, set()),
    }


@pytest.mark.parametrize(
    ("owner", "env", "writer"),
    [
        (0, {}, (0, 0, TRACING | {"dac_override", "fowner"})),
        (0, SUDO, (0, 0, TRACING | {"dac_override", "fowner", "chown"})),
        (NOBODY, SUDO, (UNUSED, NOBODY, TRACING)),
    ],
)
def test_a_writer_that_makes_more_files_keeps_the_right_to(workspace, owner, env, writer):
    os.chown(workspace.path, owner, owner)
    found = while_recording(workspace, "--capture", "stop", "--rotate", "100ms", env=env)
    assert found["writer"] == writer
    assert found["rawprof-sampler"] == (UNUSED, UNUSED, TRACING)


def test_the_command_gets_all_that_rec_was_given(workspace, capture):
    bare = workspace.run(*RIGHTS).stdout
    assert workspace.run("rec", "--capture", capture, *RIGHTS, env=SUDO).stdout == bare


@pytest.mark.parametrize(
    "missing", ["-sys_ptrace", "-kill", "-dac_read_search", "-dac_read_search,-dac_override"]
)
def test_a_root_with_fewer_capabilities_still_records(workspace, missing):
    """As in containers."""
    fewer = (require_tool("setpriv"), "--bounding-set", missing, "--inh-caps", missing)
    loop = "i=0; while [ $i -lt 30000 ]; do i=$((i + 1)); done"
    rec = workspace.run(*fewer, "rec", "--capture", "stop", "-r", 1000, "sh", "-c", loop)
    profile = Recording(workspace, workspace / "run.raw").folded("--frames", "all")
    assert "cannot" not in rec.stderr
    assert any("__libc_start_main" in frame.text for stack in profile for frame in stack.frames)


@pytest.mark.parametrize("command", ["rec", "symb", "conv"])
def test_the_commands_are_hardened(workspace, command):
    headers = workspace.run("readelf", "-W", "-l", "-d", "-s", workspace.bin / command).stdout
    for sign in ("GNU_RELRO", r"Flags:.* NOW .*PIE", r"GNU_STACK .* RW ", "__stack_chk_fail"):
        assert re.search(sign, headers), sign
