"""Real kills for lack of memory, at the limit of a control group in the virtual machine."""

import re

import pytest

LIMIT = 150_000_000
# With memory.oom.group, as Kubernetes sets it, the kernel kills every process of the group.
IN_GROUP = f"""
[ -e /sys/fs/cgroup/cgroup.procs ] || /busybox mount -t cgroup2 none /sys/fs/cgroup
echo +memory >/sys/fs/cgroup/cgroup.subtree_control
group=/sys/fs/cgroup/$$
mkdir $group
echo {LIMIT} >$group/memory.max
echo "$0" >$group/memory.oom.group
echo $$ >$group/cgroup.procs
exec "$@"
"""
HOG = """
def hoard(kept):
    while True: kept.append(b"x" * 1000000)
hoard([])
"""

pytestmark = pytest.mark.parametrize("guest", ["root"], indirect=True)


def run_until_killed(guest, kills_all, *flags):
    rec = ("rec", "--capture", "stop", *flags, "--", "python3", "-c", HOG)
    return guest.recording(guest.run("sh", "-c", IN_GROUP, int(kills_all), *rec, status=137))


def test_the_summary_says_that_the_program_was_killed(guest):
    summary = run_until_killed(guest, False).convert("summary").decode()
    assert "It was killed for lack of memory: rec --memory shows why." in summary


def test_the_peak_survives_a_kill_that_takes_rec_too(guest):
    recording = run_until_killed(guest, True, "--memory")
    assert recording.query("SELECT finished FROM recording") == [(0,)]
    # rec and the interpreter have their share of the limit.
    assert recording.folded("--mode", "peak").having("hoard").total > LIMIT / 2
    summary = recording.convert("summary", "--mode", "peak").decode()
    assert re.search(r"% of it in hoard", summary)
