"""rec --memory and conv together, on programs whose heaps are known.

A figure's stated error holds 19 times in 20. So as not to fail by chance, tests allow twice that.
"""

import collections
import json
import math
import os
import re
import signal
import statistics

import pytest

from harness import TOOLS, WORKLOADS, Recording, require_tool, unavailable, wait_until

MB = 1_000_000
UNITS = {"": 1, "B": 1, "kB": 1e3, "MB": 1e6, "GB": 1e9}
SPIKE, REMEMBER = 300 * MB, 96 * MB
MEMORY = {"flags": ["--memory"], "rate": 100}


def parse(size):
    number, unit = re.fullmatch(r"([\d.]+)(\w*)", size).groups()
    return float(number) * UNITS[unit]


def estimates(recording, mode, *flags):
    """The total bytes of each Python function, and their error."""
    table = recording.convert("top", "--mode", mode, "--frames", "python", *flags).decode()
    rows = re.findall(r"^ *\S+ +\S+ +(\S+) .* \+-(\S+)  (\S+) \(", table, re.M)
    found = {name: (parse(total), parse(error)) for total, error, name in rows}
    return collections.defaultdict(lambda: (0, 0), found)


def assert_near(estimate, truth):
    total, error = estimate
    assert total > 0 and error < truth / 2, (estimate, truth)
    # The stated error grows with the root of the figure, so it is too small for a low figure and
    # too large for a high one. Halfway to the truth, it makes a miss as rare on either side.
    error_halfway = error * (1 + math.sqrt(truth / total)) / 2
    # The figure has three digits.
    assert abs(total - truth) <= 2 * error_halfway + truth / 200, (estimate, truth)


def test_the_spike_and_the_leak_are_told_from_churn(record, python):
    recording = record(python, WORKLOADS / "heap.py", **MEMORY)
    peak, leaks, allocated = (estimates(recording, m) for m in ("peak", "leaks", "allocated"))
    assert_near(peak["spike"], SPIKE)
    assert_near(peak["remember"], REMEMBER)
    assert_near(leaks["remember"], REMEMBER)
    assert allocated["churn"][0] > 5 * allocated["remember"][0]
    # Only the frames and the headers of lists that CPython keeps for reuse can be left there.
    assert leaks["spike"][0] <= leaks["spike"][1] < SPIKE / 20
    assert leaks["churn"][0] <= 2 * leaks["churn"][1]
    summary = recording.convert("summary").decode()
    assert re.search(r"Heap at its peak: .*\n.* heap.py:\d+  blocks = ", summary)
    assert re.search(r"Left at the end: .*\n.* heap.py:\d+  CACHE.append", summary)
    assert "rawprof-memory" not in recording.convert("folded").decode()


@pytest.mark.slow
def test_the_median_of_many_runs_is_within_15_percent(workspace, find_python):
    runs = [
        estimates(
            workspace.record(
                find_python("3.12"), WORKLOADS / "heap.py", output=f"{n}.raw", **MEMORY
            ),
            "peak",
        )
        for n in range(15)
    ]
    for name, truth in (("spike", SPIKE), ("remember", REMEMBER)):
        assert statistics.median(run[name][0] for run in runs) == pytest.approx(truth, rel=0.15)


@pytest.mark.slow
def test_go_tool_pprof_reads_the_heap(workspace, record, find_python):
    recording = record(find_python("3.12"), WORKLOADS / "heap.py", **MEMORY)
    (workspace / "run.pb.gz").write_bytes(recording.convert("pprof", "--mode", "peak"))
    env = {"GOCACHE": str(TOOLS / "go-cache"), "GOTOOLCHAIN": "local", "GOPROXY": "off"}
    for flags, mode, name in (((), "peak", "spike"), (("-alloc_space",), "allocated", "churn")):
        pprof = (require_tool("go"), "tool", "pprof", "-top", "-unit=B", *flags, "run.pb.gz")
        table = workspace.run(*pprof, env=env, timeout=600).stdout
        total = int(re.search(rf"(\d+)B +\S+% +{name}$", table, re.M)[1])
        assert total == recording.folded("--mode", mode).having(name).total


def test_a_program_that_is_killed_with_rec_still_shows_its_peak(workspace, find_python, user):
    command = (find_python("system"), WORKLOADS / "heap.py", "hang")
    rec = workspace.start("rec", "-q", "--memory", "--", *command)
    pid = int(rec.stdout.readline())

    def has_peak():
        table = workspace.run("conv", "--mode", "peak", "--to", "folded", status=None).stdout
        return sum(int(row.split()[-1]) for row in table.splitlines() if "spike" in row) > 200 * MB

    # How soon growth is written is the writer's unit test. This one must hold on a busy machine.
    wait_until(has_peak, "the peak to be written")
    os.killpg(rec.pid, signal.SIGKILL)
    os.kill(pid, signal.SIGKILL)
    rec.wait()
    recording = Recording(workspace, workspace / "run.raw")
    assert recording.query("SELECT finished FROM recording") == [(0,)]
    for mode in ("peak", "leaks"):
        assert estimates(recording, mode)["spike"][0] > 200 * MB
        assert_near(estimates(recording, mode)["remember"], REMEMBER)


SERVER = """
import time
def warm_up(): return [bytes(5000) for _ in range(20000)]
def session(): return bytes(20000000)
def leak(): return bytes(10000000)
cache, lost = warm_up(), []
for _ in range(40):
    current = session()
    lost.append(leak())
    time.sleep(0.1)
"""


@pytest.mark.slow
def test_a_leak_is_found_in_any_part_of_a_rotated_recording(workspace, find_python):
    workspace.record(find_python("3.12"), "-c", SERVER, flags=["--memory", "--rotate", "1s"])
    files = [Recording(workspace, raw) for raw in sorted(workspace.path.glob("run.0*.raw"))]
    first, *middle, last = files
    assert_near(estimates(last, "peak")["warm_up"], 100 * MB)
    assert_near(estimates(last, "leaks")["leak"], 400 * MB)
    late = estimates(middle[-1], "leaks", "--from", "0")
    assert "warm_up" not in late and 0 < late["leak"][0] < 400 * MB
    assert late["session"][0] <= 41 * MB
    whole = {
        mode: estimates(first, mode, *(file.index for file in files[1:]))
        for mode in ("leaks", "allocated")
    }
    assert whole["leaks"] == estimates(last, "leaks")
    assert_near(whole["allocated"]["session"], 800 * MB)


MEMRAY_PEAK = """
import collections, json, memray
sizes = collections.Counter()
for record in memray.FileReader("memray.bin").get_high_watermark_allocation_records():
    for name in {name for name, file, _ in record.stack_trace() if file.endswith("pandas_job.py")}:
        sizes[name] += record.size
print(json.dumps(sizes))
"""


@pytest.mark.slow
@pytest.mark.parametrize("peer", ["tracemalloc", "memray"])
def test_a_pandas_job_agrees_with_tools_that_trace_every_allocation(workspace, record, peer):
    # With fewer rows, the error of the smallest part is about half of it, which proves little.
    python, job = TOOLS / "apps" / "bin" / "python", (WORKLOADS / "pandas_job.py", 600_000)
    if not python.with_name("memray").exists():
        unavailable("tests/setup/conda-apps.txt")
    if peer == "memray":
        trace = ("run", "--trace-python-allocators", "--aggregate", "-o", "memray.bin")
        workspace.run(python, "-m", "memray", *trace, *job, timeout=600)
        mode, told = "peak", workspace.run(python, "-c", MEMRAY_PEAK).stdout
    else:
        mode, told = "leaks", workspace.run(python, *job, "tracemalloc", timeout=600).stdout
    found = estimates(record(python, *job, **MEMORY), mode)
    for name in ("load", "enrich", "summarize"):
        assert_near(found[name], json.loads(told)[name])
