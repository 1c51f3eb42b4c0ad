"""The source text that symb saves: the lines that ran, and nothing else."""

import contextlib
import hashlib
import os
import signal
import sqlite3
import time

import pytest

from harness import WORKLOADS, Recording, require_tool
from harness.places import BIN, IS_ROOT, require_unshare
from raw_reader import read_chunks, write_chunks

SECRET = "hunter2"
SPIN = """\
import time

def spin(seconds):
    # Warm-up, caf\u00e9
    end = time.process_time() + seconds
    while time.process_time() < end: pass
"""
APP = f"""{SPIN}
def unused():
    return "{SECRET}"

if not spin:
    PASSWORD = "{SECRET}"


spin(0.15)
"""
HOT = "    while time.process_time() < end: pass"

# Runs the code in argv[1] under the file name in argv[2].
CLAIM = "import sys; exec(compile(sys.argv[1], sys.argv[2], 'exec'))"
TOP_LEVEL_SPIN = (
    "import time\nend = time.process_time() + 0.15\nwhile time.process_time() < end: pass"
)


def saved(recording, name):
    """Returns the problem, or else the text of each line by its number."""
    [(file, problem)] = recording.query(
        "SELECT id, problem FROM source_files WHERE file LIKE ?", f"%{name}"
    )
    lines = dict(recording.query("SELECT line, text FROM source_lines WHERE file_id = ?", file))
    assert not (problem and lines)
    return problem or lines


def write(workspace, name, text):
    path = workspace / name
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(text.encode() if isinstance(text, str) else text)
    return path


def record(workspace, *command):
    return workspace.record(*command, flags=["--no-native"])


def assert_keeps_secret(recording):
    assert SECRET.encode() not in recording.index.read_bytes()


@pytest.mark.pythons("3.8")
def test_sampled_functions_and_no_more(workspace, python, user):
    write(workspace, "app.py", APP)
    recording = record(workspace, python, "app.py")
    workspace.run("symb", recording.raw, cwd="/")
    lines = saved(recording, "app.py")
    assert [lines[number] for number in range(3, 7)] == SPIN.splitlines()[2:]
    assert lines[15] == "spin(0.15)"
    assert_keeps_secret(recording)
    paths = recording.query("SELECT path FROM source_files WHERE file LIKE '%app.py'")
    assert paths == [(str(workspace / "app.py"),)]


@pytest.mark.pythons("3.10")
def test_script_and_import_without_functions(workspace, python):
    write(workspace, "slow.py", TOP_LEVEL_SPIN)
    write(workspace, "app.py", "import slow\n")
    recording = record(workspace, python, "app.py")
    assert saved(recording, "app.py") == {1: "import slow"}
    assert saved(recording, "slow.py")[3] == HOT.strip()


SAVED_AS = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "tabs": lambda text: text.replace("    ", "\t").encode(),
    "feeds": lambda text: text.replace("\n\n", "\n\f\n").replace("\ndef", "\n\fdef").encode(),
    "separators": lambda text: text.replace("\n\n", "  # \u2028 \x85 \v \x1c\n\n", 1).encode(),
    "latin": lambda text: f"# coding: latin-1\n{text}".encode("latin-1"),
    "windows": lambda text: f"#!/bin/sh\n# -*- coding: cp1252 -*-\n{text}".encode("cp1252"),
    "japanese": lambda text: f"# vim: fileencoding=euc_jp\n{text}".encode("euc_jp"),
}


def test_files_as_people_save_them(workspace, python):
    for name, encode in SAVED_AS.items():
        write(workspace, f"as_{name}.py", encode(SPIN + "spin(0.15)"))
    recording = record(workspace, python, "-c", "import " + ", ".join(f"as_{n}" for n in SAVED_AS))
    for name in SAVED_AS:
        first = 3 + {"latin": 1, "japanese": 1, "windows": 2}.get(name, 0)
        expected = SPIN.replace("    ", " " * (8 if name == "tabs" else 4)).splitlines()[2:]
        lines = saved(recording, f"as_{name}.py")
        assert [lines[first + i] for i in range(4)] == expected, name


@pytest.mark.slow
def test_code_that_pytest_rewrote(workspace):
    test = "import time\n\ndef test_slow():\n    assert not time.sleep(0.1) and [1] == [1], 'no'\n"
    write(workspace, "test_slow.py", test)
    recording = record(workspace, require_tool("pytest"), "-p", "no:cacheprovider", "test_slow.py")
    assert saved(recording, "test_slow.py")[4] == test.splitlines()[3]
    assert not recording.query("SELECT file FROM source_files WHERE problem = 'misfit'")


def test_file_changed_after_recording(workspace, python):
    app = write(workspace, "app.py", APP)
    recording = record(workspace, python, "app.py")
    before = app.stat()
    app.write_text(APP.replace("<", ">"))
    os.utime(app, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert saved(recording, "app.py") == "changed"


def edit_in_place(app):
    app.write_text(app.read_text().replace("<", ">"))
    os.utime(app, (0, 0))


def switch_release(app):
    app.unlink()
    app.symlink_to("old.py")


@pytest.mark.parametrize("change", [edit_in_place, switch_release])
def test_file_changed_before_a_fork_and_the_recording(workspace, python, change):
    """The new text has the same shape, and is older than the process that is recorded."""
    server = f"""{SPIN}
import os
print(flush=True), input()
if os.fork(): os.wait()
else: print(os.getpid(), flush=True), spin(100)
"""
    app = write(workspace, "app.py", server)
    write(workspace, "old.py", server.replace("<", ">"))
    master = workspace.start(python, "app.py", stdin=-1)
    master.stdout.readline()
    time.sleep(0.03)
    change(app)
    time.sleep(0.03)
    print(file=master.stdin, flush=True)
    worker = int(master.stdout.readline())
    workspace.run("rec", "--once", "-p", worker, "-o", "run.raw")
    os.kill(worker, signal.SIGKILL)
    assert saved(Recording(workspace, workspace / "run.raw"), "app.py") == "changed"


PRIVATE_FILES = {
    "key": f"{SECRET}\n" * 20,
    "settings.py": f'KEY = "{SECRET}"\n' * 20,
    "library.py": f'import os\n\ndef f():\n    a = "{SECRET}"\n    b = 1\n    c = 2\nf()\n',
}


@pytest.mark.pythons("3.10", "3.12")
def test_claimed_file_names_bring_no_text(workspace, python):
    claims = ["import sys"]
    for name, text in PRIVATE_FILES.items():
        for kind, code in {"function": SPIN + "spin(0.15)", "module": TOP_LEVEL_SPIN}.items():
            path = write(workspace, f"{kind}-{name}", text)
            claims.append(f"exec(compile({code!r}, {str(path)!r}, 'exec'))")
    os.mkfifo(workspace / "pipe.py")
    for path in ("pipe.py", "/dev/zero", "/proc/self/environ"):
        claims.append(f"exec(compile({TOP_LEVEL_SPIN!r}, {path!r}, 'exec'))")
    recording = record(workspace, python, "-c", "\n".join(claims))
    for name in PRIVATE_FILES:
        assert saved(recording, f"function-{name}") == "misfit"
        assert saved(recording, f"module-{name}") in ("misfit", "unproven")
    for name in ("pipe.py", "zero", "environ"):
        assert saved(recording, name) == "unseen"
    assert_keeps_secret(recording)


@pytest.mark.skipif(not IS_ROOT, reason="takes two users")
@pytest.mark.parametrize(
    ("name", "is_readable"),
    [("open.py", True), ("closed.py", False), ("closed/in.py", False), ("link.py", False)],
)
def test_root_reads_only_what_the_process_could(workspace, find_python, name, is_readable):
    """Even code that fits perfectly does not get a file beyond its process's rights."""
    code = SPIN + "spin(0.15)"
    for path in ("open.py", "closed.py", "closed/in.py"):
        write(workspace, path, code)
    (workspace / "link.py").symlink_to("closed/in.py")
    workspace.path.chmod(0o755)
    (workspace / "closed.py").chmod(0o600)
    (workspace / "closed").chmod(0o700)
    program = f"import os; os.setgroups([]); os.setgid(65534); os.setuid(65534); {CLAIM}"
    result = saved(record(workspace, find_python("system"), "-c", program, code, name), name)
    assert result[6] == HOT if is_readable else result == "unseen"


def test_file_that_is_named_by_its_content_may_be_new(workspace, python):
    code = SPIN + "spin(0.15)"
    name = f"cell-{hashlib.sha256(code.encode()).hexdigest()[:16]}.py"
    program = f"""import sys, time
time.sleep(0.03)
for name in sys.argv[1:]:
    with open(name, "wb") as file: file.write({code.encode()!r})
    exec(compile({code!a}, name, "exec"))
"""
    recording = record(workspace, python, "-c", program, name, "cell-0123456789abcdef.py")
    assert saved(recording, name)[6] == HOT
    assert saved(recording, "cell-0123456789abcdef.py") == "changed"


@pytest.mark.slow
def test_moved_checkout_is_found_with_search(workspace, python):
    write(workspace, "shop/app.py", APP)
    recording = record(workspace, python, "shop/app.py")
    (workspace / "elsewhere").mkdir()
    (workspace / "shop").rename(workspace / "elsewhere/shop")
    assert saved(recording, "app.py") == "missing"
    workspace.run("symb", "--search", "elsewhere")
    assert saved(recording, "app.py")[6] == HOT


def test_container_gives_its_own_file(workspace, python):
    """The same path holds another file outside."""
    write(workspace, "inside/app.py", SPIN + "print(flush=True), spin(100)")
    write(workspace, "app/app.py", SPIN.replace("<", ">") + "print(flush=True), spin(100)")
    unshare = require_unshare("--mount", *(() if IS_ROOT else ("--map-root-user",)))
    script = 'mount --bind inside app && exec "$0" "$PWD/app/app.py"'
    server = workspace.start(*unshare, "sh", "-c", script, python)
    server.stdout.readline()
    workspace.run("rec", "-d", "0.1", "-p", server.pid, "-o", "run.raw")
    assert saved(Recording(workspace, workspace / "run.raw"), "app.py")[6] == HOT


def test_no_source(workspace, python):
    write(workspace, "app.py", APP)
    recording = record(workspace, python, "app.py")
    recording.symb_flags = ["--no-source"]
    assert saved(recording, "app.py") == "omitted"
    assert not recording.query("SELECT * FROM source_lines")


@pytest.mark.slow
def test_all_code_of_the_standard_library_fits(workspace, python):
    program = BIN / "fit_python_code"
    *misfits, count = workspace.run(
        python, WORKLOADS / "fit_library.py", program
    ).stdout.splitlines()
    assert misfits == []
    assert int(count) > 10000


def shown(workspace, *arguments):
    return workspace.run("conv", "--to", "lines", *arguments).stdout


def test_conv_shows_source_only_when_it_is_wanted(workspace, python):
    write(workspace, "app.py", APP)
    record(workspace, python, "app.py")
    assert HOT not in shown(workspace, "--no-source")
    assert HOT.encode() not in (workspace / "run.symraw").read_bytes()
    assert "made with --no-source" in shown(workspace, "run.symraw")
    assert HOT in shown(workspace)
    assert HOT.encode() not in (workspace / "run.symraw").read_bytes()
    workspace.run("symb")
    assert HOT in shown(workspace, "run.symraw")
    assert HOT not in shown(workspace, "run.symraw", "--no-source")


def test_conv_adds_context_only_from_the_same_file(workspace, python):
    app = write(workspace, "app.py", f"{SPIN}nearby = 1\nspin(0.15)\n")
    index = record(workspace, python, "app.py").index
    assert b"nearby" not in index.read_bytes()
    assert "nearby" in shown(workspace, index)
    app.write_text(app.read_text() + "\n")
    text = shown(workspace, index)
    assert HOT in text
    assert "nearby" not in text


@pytest.mark.parametrize(
    "forgery",
    [
        "UPDATE source_files SET found_path = :other, path = :other",
        "UPDATE source_lines SET line = 11 WHERE line = 15;"
        "UPDATE frames SET line = 11 WHERE line = 15",
    ],
    ids=["other file", "other lines"],
)
def test_forged_index_brings_no_text(workspace, python, forgery):
    write(workspace, "app.py", APP)
    other = write(workspace, "other.py", f"{SECRET}\n" * 20)
    index = record(workspace, python, "app.py").index
    with contextlib.closing(sqlite3.connect(index, isolation_level=None)) as database:
        database.execute("DELETE FROM source_lines WHERE line = 11")
        for statement in forgery.split(";"):
            assert database.execute(statement, {"other": str(other)}).rowcount
    text = shown(workspace, index)
    assert HOT in text
    assert SECRET not in text


@pytest.mark.parametrize(("old", "new"), [(b"app.py", b"own.py"), (b"spin", b"hide")])
def test_forged_recording_brings_no_text(workspace, python, old, new):
    """A proof holds for one file and one function."""
    hidden = SPIN.replace("Warm-up", SECRET)
    write(workspace, "own.py", hidden + "spin(0.15)")
    write(workspace, "app.py", SPIN + "spin(0.15)")
    raw = record(workspace, python, "app.py").raw
    zstd = require_tool("zstd")
    chunks = list(read_chunks(raw.read_bytes(), zstd))
    forged = (chunk._replace(payload=chunk.payload.replace(old, new)) for chunk in chunks)
    raw.write_bytes(write_chunks(forged, zstd))
    recording = Recording(workspace, raw)
    assert saved(recording, "own.py" if new == b"own.py" else "app.py") == "changed"
    assert_keeps_secret(recording)
