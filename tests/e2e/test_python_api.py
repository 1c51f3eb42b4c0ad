"""The `rawprof` package, and what rec makes of it."""

import json
import subprocess
import textwrap

import pytest

from harness import CHECKOUT, WORKLOADS, Recording

pytestmark = pytest.mark.usefixtures("capture")

PACKAGE = {"PYTHONPATH": str(CHECKOUT / "recorder" / "module")}

PRELUDE = """
import os, sys, threading, time, rawprof
def spin(seconds=0.15):
    end = time.process_time() + seconds
    while time.process_time() < end: sum(range(500))
def before(): spin()
def inside(): spin()
def after(): spin()
def failure(action):
    try: action()
    except (rawprof.RecordingError, ValueError) as error: print(type(error).__name__, error)
"""

TAGS_BY_FUNCTION = """
WITH RECURSIVE up(leaf, stack) AS (
    SELECT DISTINCT stack_id, stack_id FROM samples
    UNION SELECT leaf, parent_id FROM up JOIN stacks ON id = stack)
SELECT DISTINCT functions.name,
    (SELECT json_group_object(key, value) FROM tags WHERE tag_set_id = samples.tag_set_id)
FROM samples JOIN up ON leaf = stack_id JOIN stacks ON stacks.id = stack
    JOIN frames USING (location_id) JOIN functions ON functions.id = function_id
WHERE kind = 'python' AND state & 4 = 0
"""


def tags_by_function(recording):
    found = {}
    for name, tags in recording.query(TAGS_BY_FUNCTION):
        if json.loads(tags) not in found.setdefault(name, []):
            found[name].append(json.loads(tags))
    return found


def run(workspace, python, script, env=None, **options):
    source = PRELUDE + textwrap.dedent(script)
    return workspace.run(python, "-W", "error", "-c", source, env=PACKAGE | (env or {}), **options)


@pytest.mark.pythons("3.6", "3.14t")
def test_samples_have_exactly_the_tags_in_force(workspace, python):
    recording = workspace.record(python, WORKLOADS / "tagged.py", 0.15, env=PACKAGE)
    found = tags_by_function(recording)
    expected = json.loads(recording.stdout)
    assert {name: found.get(name) for name in expected} == {n: [t] for n, t in expected.items()}
    assert "while_paused" not in found


def test_tags_are_found_by_a_recorder_that_comes_later(workspace, python):
    script = """
        def parked(): print(flush=True); sys.stdin.read()
        rawprof.add_tag("scope", "process")
        rawprof.add_tag("host", "a")
        rawprof.add_tag("scope", "thread", thread=True)
        with rawprof.tag(route="/"): parked()
    """
    source = PRELUDE + textwrap.dedent(script)
    program = workspace.start(python, "-c", source, env=PACKAGE, stdin=subprocess.PIPE)
    program.stdout.readline()
    workspace.run("rec", "-p", program.pid, "--once")
    found = tags_by_function(Recording(workspace, workspace / "run.raw"))
    assert found["parked"] == [{"scope": "thread", "host": "a", "route": "/"}]


def test_a_sleeper_follows_the_tags_and_pauses_of_its_process(workspace, python):
    script = """
        def parked(): threading.Event().wait()
        threading.Thread(target=parked, daemon=True, name="parked").start()
        spin()
        rawprof.add_tag("phase", "late")
        spin()
        rawprof.pause()
        start = time.monotonic()
        time.sleep(0.4)
        print(time.monotonic() - start)
        rawprof.resume()
        spin()
    """
    recording = workspace.record(python, "-c", PRELUDE + textwrap.dedent(script), env=PACKAGE)
    assert sorted(tags_by_function(recording)["parked"], key=len) == [{}, {"phase": "late"}]
    ((left_out_ns,),) = recording.query(
        "SELECT max(time_ns) - min(time_ns - wall_ns) - sum(wall_ns) FROM samples"
        " JOIN threads ON id = thread_id WHERE name = 'parked'"
    )
    assert left_out_ns / 1e9 == pytest.approx(float(recording.stdout), rel=0.5)


@pytest.mark.pythons("3.6")
def test_record_covers_its_block_and_nothing_else(workspace, python):
    script = """
        before()
        with rawprof.record("part.raw", rate=1000, tags={"run": 1}), rawprof.tag(step="in"):
            child = os.fork()
            if not child:
                failure(rawprof.stop)
                sys.exit()
            os.waitpid(child, 0)
            inside()
        after()
    """
    result = run(workspace, python, script)
    assert result.stdout == "RecordingError this process has started no recording\n"
    recording = Recording(workspace, workspace / "part.raw")
    found = tags_by_function(recording)
    assert found["inside"] == [{"run": "1", "step": "in"}]
    assert not {"before", "after"} & set(found)
    assert recording.query("SELECT finished FROM recording") == [(1,)]
    assert not recording.query("SELECT * FROM processes WHERE command LIKE '%--pid%'")


def test_a_recording_that_is_not_stopped_is_finished_at_exit(workspace, find_python, user):
    (workspace / "rawprof").mkdir()
    for module in (CHECKOUT / "recorder" / "module" / "rawprof").glob("*.py"):
        (workspace / "rawprof" / module.name).write_bytes(module.read_bytes())
    run(workspace, find_python("system"), "rawprof.start(rate=1000); inside()")
    recording = Recording(workspace, workspace / "run.raw")
    assert recording.query("SELECT finished FROM recording") == [(1,)]
    assert recording.folded().having("inside").total > 20


def test_failures_are_clear_and_leave_nothing_behind(workspace, python):
    script = """
        failure(rawprof.stop)
        failure(lambda: rawprof.start("no/such/folder.raw"))
        failure(lambda: rawprof.start(rate=0))
        with rawprof.record(): failure(rawprof.start)
        failure(lambda: rawprof.tag(key="a\\0b"))
        failure(lambda: rawprof.add_tag("", "value"))
        failure(rawprof.tag(key="x" * 20000).__enter__)
        failure(rawprof.tag(**{str(n): n for n in range(300)}).__enter__)
        os.environ["RAWPROF_REC"] = "/no/such/rec"
        failure(rawprof.start)
    """
    expected = ["no recording", "no/such/folder.raw", "rate", "already", "NUL", "empty", "16384"]
    expected += ["256", "/no/such/rec"]
    messages = run(workspace, python, script).stdout.replace("\nTry", " Try").splitlines()
    for message, part in zip(messages, expected, strict=True):
        assert part in message


def test_another_program_called_rec_is_passed_over(workspace, python):
    (workspace / "sox").mkdir()
    other = workspace / "sox" / "rec"
    other.write_text('#!/bin/sh\necho "$*" >> calls; echo "$0:      SoX v14.4.2"\n')
    other.chmod(0o755)
    script = "failure(rawprof.start)"
    assert "cannot find" in run(workspace, python, script, {"PATH": str(other.parent)}).stdout
    assert not run(workspace, python, script, {"PATH": f"{other.parent}:{workspace.bin}"}).stdout
    assert set((workspace / "calls").read_text().splitlines()) == {"--version"}


def test_another_version_of_the_protocol_is_reported(workspace, python):
    script = """
import sys, time, types
sys.modules["rawprof._protocol"] = module = types.ModuleType("later")
module.SHARED = ["rawprof protocol 2", True, True, True, True]
def spin():
    end = time.process_time() + 0.15
    while time.process_time() < end: pass
spin()
"""
    recording = workspace.record(python, "-c", script)
    assert recording.summary.count("another version") == 1
    assert recording.folded().having("spin").total > 20


@pytest.mark.pythons("3.6", "3.12")
def test_tags_unwind_and_wrappers_are_transparent(workspace, python):
    script = """
        import asyncio, inspect
        from rawprof._tags import _get
        shared = rawprof.tag(a=1)
        def nest(depth):
            with shared:
                assert len(_get()) < 1000
                if depth: nest(depth - 1)
        nest(600)

        @shared
        def echo():
            "Documented."
            try: received = yield 1
            except KeyError: received = "caught"
            yield received
            return 3
        @shared
        async def stream():
            yield (yield _get())
        async def drain():
            items = stream()
            return [await items.asend(None), _get(), await items.asend(5), await items.aclose()]
        one, two = echo(), echo()
        assert [next(one), one.send(2), next(two), two.throw(KeyError)] == [1, 2, 1, "caught"]
        try: next(one)
        except StopIteration as end: print(end.value)
        two.close()
        loop = asyncio.new_event_loop()
        print(loop.run_until_complete(drain()), [_get()], echo.__doc__, inspect.isgenerator(one))
        loop.close()
    """
    assert run(workspace, python, script).stdout == (
        "3\n['\\x01a\\x001\\x00', '\\x01', 5, None] ['\\x01'] Documented. True\n"
    )


@pytest.mark.pythons("3.8", "3.12", since="3.7")
def test_the_event_loop_closes_a_tagged_generator_once(workspace, python):
    script = """
        import asyncio
        @rawprof.tag(a=1)
        async def rows():
            try: yield 1
            finally:
                await asyncio.sleep(0.001)
                print("cleaned")
        unfinished = [rows() for _ in range(4)]
        async def main():
            for generator in unfinished: await generator.__anext__()
        asyncio.run(main())
    """
    result = run(workspace, python, script)
    assert (result.stdout, result.stderr) == ("cleaned\n" * 4, "")


@pytest.mark.pythons("3.12", since="3.7")
def test_a_shared_tag_and_every_kind_of_function(workspace, python):
    script = """
        import asyncio, types
        from rawprof import _tags
        resets, reset = [], _tags._reset
        _tags._reset = lambda token: (resets.append(token), reset(token))
        shared = rawprof.tag(a=1)
        async def request():
            with shared: await asyncio.sleep(0)
            assert _tags._get() == "\\x01"
        async def serve(): await asyncio.gather(*[request() for _ in range(300)])
        asyncio.run(serve())
        print(len(resets), len(shared._tokens))

        def suspended():
            with rawprof.tag(b=2): yield
        left_open = suspended()
        with shared: next(left_open)
        print([_tags._get()], len(shared._tokens))

        class Shop:
            @shared
            @staticmethod
            def one(x): return x
            @shared
            @classmethod
            def two(cls): return cls.__name__
        @shared
        @types.coroutine
        def old_style():
            yield
            return 3
        async def main(): print(Shop().one(1), Shop.two(), await old_style())
        asyncio.run(main())
    """
    assert run(workspace, python, script).stdout == "300 0\n['\\x01'] 0\n1 Shop 3\n"
