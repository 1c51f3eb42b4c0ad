"""Waiting tasks and greenlets: what rec records of them, and how conv shows it."""

import json
import re
import subprocess

import pytest

from harness import CHECKOUT, TOOLS, WORKLOADS, Recording, unavailable, wait_until
from harness.browser import Browser
from harness.report import Report
from pprof_reader import Pprof

TASKS = WORKLOADS / "tasks"
MODULE = {"PYTHONPATH": str(CHECKOUT / "recorder" / "module")}
PLAIN = ("--mode", "task", "--frames", "python", "--no-lines")
PARTS = ("quote", "reserve", "render")
READY = "[ready to run]"
asyncio_pythons = pytest.mark.pythons("3.12", since="3.8")


@pytest.fixture(scope="module")
def apps_python():
    python = TOOLS / "apps" / "bin" / "python"
    is_complete = (python.parent / "uvicorn").exists()
    return python if is_complete else unavailable("tests/setup/conda-apps.txt")


def shares_of(profile):
    times = {name: profile.having("serve", "request", name).total for name in PARTS}
    return {name: time / sum(times.values()) for name, time in times.items()}


def true_shares(output, seen_by_timer=None):
    """Under bpf, `render` may lack its waits for a core: it lies between CPU and wall time."""
    render_cpu, taken = map(json.loads, output.splitlines()[-2:])
    if seen_by_timer:
        seen = taken["quote"] * seen_by_timer["render"] / seen_by_timer["quote"]
        taken["render"] = min(max(seen, render_cpu), taken["render"])
    return {name: time / sum(taken.values()) for name, time in taken.items()}


def snapshot_of_joins(workspace, python, *arguments, flags=("--once",)):
    program = workspace.start(python, TASKS / "joins.py", *arguments, stdin=subprocess.PIPE)
    assert program.stdout.readline().startswith("ready")
    result = workspace.run("rec", *flags, "-p", program.pid, "-o", "run.raw")
    return Recording(workspace, workspace / "run.raw", result)


def chains_of(recording):
    """By the outermost function: what follows it."""
    chains = {}
    for stack in recording.folded(*PLAIN):
        chains.setdefault(stack.names[0], []).append(stack.names[1:])
    return chains


def assert_joined(chains, version):
    ways = [
        "task",
        "gather",
        "wait",
        "wait_for",
        "shield",
        "all_at_once",
        "second_callback",
        "subclass",
    ]
    ways += ["async_generator", "awaitable", "generator"] + ["group"] * (version >= (3, 11))
    for way in ways:
        assert [chain[-2:] for chain in chains[f"by_{way}"]] == [["leaf", "sleep"]], way
    assert chains["by_async_generator"] == [["rows", "leaf", "sleep"]]
    assert chains["by_awaitable"] == [["__await__", "leaf", "sleep"]]
    if version >= (3, 11):
        assert (chains["in_group_body"], chains["leaf"]) == ([["sleep"]], [["sleep"]])


@asyncio_pythons
def test_task_time_is_shared_as_it_was_spent(record, python, capture):
    recording = record(python, TASKS / "shop.py", 4, 20)
    shares = shares_of(recording.folded(*PLAIN))
    truth = true_shares(recording.stdout, shares if capture == "bpf" else None)
    assert shares == pytest.approx(truth, abs=0.03)


def test_a_running_task_has_its_native_frames(record, find_python):
    recording = record(find_python("3.12"), TASKS / "shop.py", 1.5, 20)
    running = recording.folded("--mode", "task").having("render")
    assert {stack.names[0] for stack in running} == {"serve"}
    assert running.where(lambda stack: "builtin_sum" in str(stack)).total > running.total / 2


def test_tasks_add_nothing_to_their_thread(record, find_python):
    recording = record(find_python("3.12"), TASKS / "shop.py", 1.5, 20)
    [(duration, wall)] = recording.query(
        "SELECT duration_ns, sum(wall_ns) FROM recording, thread_times"
    )
    assert wall <= duration * 1.01
    assert recording.folded(*PLAIN).having("parked").total > 19 * 1400


def test_the_summary_names_the_slowest_awaits_and_no_idle_task(record, find_python):
    summary = record(find_python("3.12"), TASKS / "shop.py", 1.5, 20).convert("summary").decode()
    awaits = summary.split("\nSlowest awaits")[1].split("\n\n")[0]
    assert re.findall(r"shop.py:\d+  (.*)", awaits)[:2] == [
        "await asyncio.sleep(0.12)",
        "await asyncio.sleep(0.06)",
    ]
    assert "closing.wait" not in summary
    assert "waiting in the event loop" not in summary
    assert len(summary.splitlines()) <= 22


def test_every_format_shows_tasks(record, find_python):
    recording = record(find_python("3.12"), TASKS / "shop.py", 1.5, 20)
    for name in ("summary", "lines", "tree", "callers", "top", "flamegraph", "speedscope", "gecko"):
        assert b"quote" in recording.convert(name, "--mode", "task"), name
    tracks = json.loads(recording.convert("speedscope", "--mode", "task"))["profiles"]
    assert "task: Task-1" in [track["name"] for track in tracks]
    tids = [track["tid"] for track in json.loads(recording.convert("gecko", "--tasks"))["threads"]]
    assert len(set(tids)) == len(tids) > 20
    assert "task: Task-2" in Pprof(recording.convert("pprof", "--tasks")).strings


def test_the_report_has_the_awaits_and_a_track_for_each_task(record, find_python, workspace):
    recording = record(find_python("3.12"), TASKS / "shop.py", 1.5, 20)
    workspace.run("conv", recording.index, "-o", "run.html")
    browser = Browser(workspace)
    report = Report(browser, workspace / "run.html")
    assert "await asyncio.sleep(0.12)" in report.texts('[aria-label="Slowest awaits"] > li')[0]
    report.click("nav a", "Timeline")
    names = report.texts(".tasks .track-name")
    assert {"Task-1", "Task-22", "Task-23"} <= set(names)
    assert len(report.texts(".tracks:not(.tasks) .track-name")) == 1

    workspace.run("conv", recording.index, "--mode", "task", "-o", "tasks.html")
    report = Report(browser, workspace / "tasks.html")
    assert "await asyncio.sleep(0.12)" in report.texts('[aria-label="Longest waits"] > li')[0]
    assert "of task time" in report.texts('[role="status"]')[0]
    assert browser.errors == []


@pytest.mark.slow
def test_the_report_has_the_awaits_of_a_loop_that_never_ran(workspace, find_python):
    """The loop's thread has no own code, so it is idle."""
    (workspace / "stuck.py").write_text(
        "import asyncio, threading\n"
        "async def stuck():\n"
        "    lock = asyncio.Lock()\n"
        "    await lock.acquire()\n"
        "    print(flush=True)\n"
        "    await lock.acquire()  # for ever\n"
        "threading.Thread(target=asyncio.run, args=(stuck(),), name='loop').start()\n"
    )
    program = workspace.start(find_python("3.12"), "stuck.py")
    assert program.stdout.readline() == "\n"
    workspace.run("rec", "-p", program.pid, "-d", 2)
    workspace.run("conv", "--thread", "loop", "--from", 1, "-o", "run.html")
    report = Report(Browser(workspace), workspace / "run.html")
    assert "# for ever" in report.text('[aria-label="Slowest awaits"] > li')


def test_tasks_are_selected_by_name(record, find_python, workspace):
    recording = record(find_python("3.12"), TASKS / "shop.py", 1.5, 20)
    one = recording.folded("--task", "Task-2", "--tasks", "--frames", "python")
    assert {tuple(stack.names[:2]) for stack in one if stack.names[1] != "serve"} == {
        ("task: Task-2", "parked")
    }
    # A task stands for those that it awaits.
    assert recording.folded("--task", "Task-1").having("serve", "request", "quote").total > 500
    refusal = workspace.run("conv", recording.index, "--task", "nobody", status=1).stderr
    assert re.search(r'no sample matches --task; the recorded tasks are "Task-\d+"', refusal)
    refusal = workspace.run("conv", recording.index, "--tasks", "--mode", "cpu", status=2).stderr
    assert "--tasks works with --mode task" in refusal


def test_no_tasks(workspace, find_python):
    recording = workspace.record(find_python("3.12"), TASKS / "shop.py", 0.1, flags=["--no-tasks"])
    assert recording.query("SELECT count(*) FROM task_samples") == [(0,)]
    assert "has no tasks" in workspace.run("conv", recording.index, "--mode", "task").stderr


def test_a_program_without_tasks_has_none_read(workspace, find_python):
    recording = workspace.record(find_python("3.12"), "-c", "import asyncio; sum(range(10**6))")
    assert recording.query("SELECT value FROM counters WHERE name = 'task_readings'") == [(0,)]


@pytest.mark.pythons("3.9", "3.14", since="3.8")
def test_every_way_of_awaiting_is_joined(workspace, python):
    recording = snapshot_of_joins(workspace, python, flags=("-d", "0.1"))
    assert_joined(chains_of(recording), python.version)
    other = recording.folded(*PLAIN, "--thread", "other")
    assert [stack.names for stack in other] == [["on_other_thread", "leaf", "sleep"]]


def test_uvloop(workspace, apps_python):
    recording = snapshot_of_joins(workspace, apps_python, "uvloop", flags=("-d", "0.1"))
    assert_joined(chains_of(recording), (3, 12))
    assert recording.folded(*PLAIN, "--thread", "other").share("on_other_thread", "leaf") == 1


def test_stacks_show_the_tree_of_tasks(workspace, find_python, user):
    text = snapshot_of_joins(workspace, find_python("system")).convert("stacks").decode()
    text = re.sub(r"Task-\d+", "Task-N", re.sub(r" \(.*\)", "", text))
    assert (
        '\nTask, waiting: "by_gather"\n'
        "    by_gather\n"
        '    awaits 5 tasks, waiting: "Task-N", "Task-N", "Task-N" and 2 more\n'
        "        sleep\n"
        "        leaf\n"
    ) in text
    assert '    by_task\n    awaits task, waiting: "child of by_task"\n' in text


@pytest.mark.parametrize("loop", [(), pytest.param(("uvloop",), marks=pytest.mark.slow)])
def test_a_blocked_loop_keeps_ready_tasks_from_running(workspace, apps_python, loop):
    recording = workspace.record(apps_python, TASKS / "blocked_loop.py", *loop, env=MODULE)
    profile = recording.folded(*PLAIN)
    assert profile.having("main", "woken", READY).total > 600
    assert profile.having("main", "overdue", READY).total > 600
    assert profile.having("reader").share(READY) < 0.2
    assert profile.where(lambda stack: stack.names[-2:] == ["main", "hog"]).total > 700
    for role in ("woken", "reader", "hog"):
        tagged = recording.folded(*PLAIN, "--tag", f"role={role}")
        assert tagged.total > 700
        assert tagged.share(role) == 1
    assert b"ready to run, while other code keeps their loop busy" in recording.convert("summary")


def impossible_chains(profile):
    levels = ["family", "child", "grandchild", "leaf"]
    for stack in profile:
        members = [frame.name.split("_") for frame in stack.frames if frame.place == "families.py"]
        first = levels.index(members[0][0]) if members else 0
        if members != [[level, members[0][1]] for level in levels[first:][: len(members)]]:
            yield stack


@asyncio_pythons
def test_a_storm_gives_no_impossible_chain(workspace, python, capture):
    recording = workspace.record(python, TASKS / "storm.py", 1)
    profile = recording.folded("--mode", "task", "--frames", "python")
    assert not list(impossible_chains(profile))
    assert profile.having("main", "worker", "family_0", "child_0", "grandchild_0", "leaf_0")
    counters = dict(recording.query("SELECT name, value FROM counters"))
    assert 0 <= counters["torn_tasks"] < counters["task_readings"]


@pytest.mark.slow
def test_idle_tasks_cost_the_file_nothing_while_they_wait(workspace, find_python):
    python = find_python("3.12")
    recording = workspace.record(python, TASKS / "shop.py", 5, 10000, rate=100)
    [(rows,)] = recording.query("SELECT count(*) FROM task_samples")
    assert 10000 < rows < 35000
    assert recording.raw.stat().st_size < 400_000
    shares = shares_of(recording.folded(*PLAIN, "--from", "2.5"))
    assert shares["quote"] == pytest.approx(0.6, abs=0.1)


@pytest.mark.slow
def test_rec_says_when_it_looks_less_often(workspace, find_python):
    script = (
        "import asyncio, os, time\n"
        "async def main():\n"
        "    crowd = [asyncio.create_task(asyncio.sleep(999)) for _ in range(50000)]\n"
        "    await asyncio.sleep(0)\n"
        "    while not os.path.exists('end'): await asyncio.sleep(0.002)\n"
        "    os._exit(0)\n"
        "asyncio.run(main())"
    )
    recorder = workspace.start("rec", "-q", "--", find_python("3.12"), "-c", script)
    assert "tasks, so some are looked at only every" in recorder.stderr.readline()
    (workspace / "end").touch()
    assert recorder.communicate()[1] == ""


@pytest.mark.slow
def test_waits_go_on_across_rotated_files(workspace, find_python):
    program = workspace.start(find_python("3.12"), TASKS / "joins.py", stdin=subprocess.PIPE)
    assert program.stdout.readline().startswith("ready")
    workspace.run("rec", "-p", program.pid, "-d", 3.5, "--rotate", "1s", "-o", "run.raw")
    files = sorted(workspace.path.glob("run*.raw"))
    assert len(files) >= 3
    middle = Recording(workspace, files[1])
    assert_joined(chains_of(middle), (3, 12))
    [(duration,)] = middle.query("SELECT duration_ns FROM recording")
    assert middle.folded(*PLAIN).having("by_task").total == pytest.approx(duration / 1e7, rel=0.25)


@pytest.mark.slow
def test_a_killed_recorder_leaves_the_tasks(workspace, find_python):
    program = workspace.start(find_python("3.12"), TASKS / "joins.py", stdin=subprocess.PIPE)
    assert program.stdout.readline().startswith("ready")
    recorder = workspace.start("rec", "-p", program.pid, "-o", "run.raw")
    raw = workspace / "run.raw"
    wait_until(lambda: raw.exists() and raw.read_bytes().count(b"chkTASK") > 1, "two flushes")
    recorder.kill()
    recorder.wait()
    assert_joined(chains_of(Recording(workspace, raw)), (3, 12))


@asyncio_pythons
def test_tasks_of_a_loop_that_does_not_run_wait_for_nothing(workspace, python):
    recording = workspace.record(python, TASKS / "stranded.py")
    seconds = {who: float(time) for who, time in map(str.split, recording.stdout.splitlines())}
    [(in_parent,), *in_child] = recording.query(
        "SELECT sum(wall_ns) / 1e9 FROM task_samples JOIN tasks ON tasks.id = task_id"
        " WHERE name = 'left behind' GROUP BY thread_id ORDER BY thread_id"
    )
    assert in_parent == pytest.approx(seconds["parent"], abs=0.15)
    assert sum(time for (time,) in in_child) < seconds["child"] + 0.15


def test_an_unknown_layout_is_said_once_and_not_guessed(workspace, find_python):
    script = (
        "import asyncio, ctypes\n"
        "size = ctypes.c_ssize_t.from_address(id(asyncio.Task) + 32)\n"
        "assert size.value == asyncio.Task.__basicsize__\n"
        "size.value += 16\n"
        "async def main():\n"
        "    print(flush=True)\n"
        "    while True: await asyncio.sleep(0.01)\n"
        "asyncio.run(main())"
    )
    program = workspace.start(find_python("3.12"), "-c", script)
    assert program.stdout.readline() == "\n"
    messages = workspace.run("rec", "-p", program.pid, "-d", 0.2).stderr
    assert messages.count("asyncio has a layout that rec does not know") == 1
    assert not Recording(workspace, workspace / "run.raw").query("SELECT * FROM tasks")


def test_tasks_of_another_class_are_said_once(workspace, find_python):
    script = (
        "import asyncio\n"
        "async def main():\n"
        "    await asyncio.gather(*(asyncio.tasks._PyTask(asyncio.sleep(0.3)) for _ in range(9)))\n"
        "asyncio.run(main())"
    )
    recording = workspace.record(find_python("3.12"), "-c", script)
    assert recording.summary.count("do not extend asyncio's C class Task") == 1


@pytest.mark.slow
def test_shares_agree_with_the_sampler_of_python_3_15(workspace, find_python):
    python = find_python("3.15")
    sampler = "-m profiling.sampling run --async-aware --async-mode all --collapsed -o theirs.txt"
    workspace.run(python, *sampler.split(), TASKS / "shop.py", 4)
    theirs = dict.fromkeys(PARTS, 0)
    for line in (workspace / "theirs.txt").read_text().splitlines():
        # It shows a running task down to a coroutine, and not the plain function that runs.
        name = next((name for name in PARTS if f":{name}:" in line), "render")
        theirs[name] += int(line.split()[-1]) * (":serve:" in line)
    recording = workspace.record(python, TASKS / "shop.py", 4, flags=("--capture", "stop"))
    ours = shares_of(recording.folded(*PLAIN))
    assert ours == pytest.approx({k: v / sum(theirs.values()) for k, v in theirs.items()}, abs=0.03)


def test_a_greenlet_waits_in_its_own_frames_and_starts_at_its_entry(workspace, apps_python):
    recording = workspace.record(apps_python, TASKS / "switching.py", 0.4)
    tasks = recording.folded(*PLAIN)
    assert [stack.names for stack in tasks.having("waiter")] == [["waiter", "outer", "inner"]]
    assert tasks.having("waiter").total > 250
    assert tasks.having("spinner").total > 250
    running = recording.folded("--frames", "all").having("spinner")
    rooted = running.where(lambda stack: "greenlet" in stack.frames[0].text.lower())
    assert rooted.total > 0.95 * running.total


@pytest.mark.slow
def test_sqlalchemy_shows_the_plain_code_in_its_greenlets(workspace, apps_python):
    recording = workspace.record(apps_python, TASKS / "orm.py", rate=100)
    waits = recording.folded(*PLAIN).having("report", "greenlet_spawn", "slow_totals", "execute")
    assert waits.total > 80
    assert b"return connection.execute(" in recording.convert("summary").split(b"Slowest")[1]


@pytest.mark.slow
def test_trio(workspace, apps_python):
    recording = workspace.record(apps_python, TASKS / "nursery.py", rate=100)
    for name, seconds in json.loads(recording.stdout).items():
        waited = recording.folded(*PLAIN).having("main", name, "sleep").total / 100
        assert waited == pytest.approx(seconds, rel=0.25)


@asyncio_pythons
def test_tasks_are_found_after_a_look_in_the_middle_of_importing_asyncio(workspace, python):
    recording = workspace.record(python, TASKS / "slow_import.py", 0.4)
    assert recording.stdout.startswith("lingered")
    assert recording.folded(*PLAIN).having("serve", "request", "quote")
