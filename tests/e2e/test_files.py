"""No tool loses a user's file: overwriting, links, owners, full disks and bad inputs."""

import os
import sqlite3
import stat
import subprocess

import pytest

from harness import Workspace, until_exists, wait_until
from harness.made_index import Row, make_index
from harness.places import IS_ROOT, NOBODY, SUDO, require_unshare

needs_root = pytest.mark.skipif(not IS_ROOT, reason="takes root")

WALL = ("--to", "folded", "--mode", "wall")
WRITERS = {
    "rec": lambda path: ("rec", "-q", "--capture", "stop", "-o", path, "true"),
    "symb": lambda path: ("symb", "-q", "in.raw", "--symbols", path),
    "conv": lambda path: ("conv", "-q", *WALL, "in.symraw", "-o", path),
}


@pytest.fixture(scope="module")
def samples(module_workspace):
    """The bytes of each kind of file."""
    recording = module_workspace.record("sleep", 0.3, flags=("--no-native",))
    with sqlite3.connect(module_workspace / "app.db") as database:
        database.execute("CREATE TABLE orders (id)")
    database.close()
    return {
        "recording": recording.raw.read_bytes(),
        "damaged recording": b"x" + recording.raw.read_bytes()[1:],
        "index": recording.index.read_bytes(),
        "script": b"print(1)\n",
        "database": (module_workspace / "app.db").read_bytes(),
        "empty": b"",
    }


@pytest.fixture
def place(workspace, samples):
    """A workspace with an input for each tool."""
    (workspace / "in.raw").write_bytes(samples["recording"])
    (workspace / "in.symraw").write_bytes(samples["index"])
    return workspace


def contents(workspace):
    return {path: path.read_bytes() for path in workspace.path.rglob("*") if path.is_file()}


def refusal(workspace, *command, **options):
    """Returns the one line of a command that failed and changed nothing."""
    before = contents(workspace)
    result = workspace.run(*command, status=125 if command[0] == "rec" else 1, **options)
    assert contents(workspace) == before
    (line,) = result.stderr.splitlines()
    return line


@pytest.mark.parametrize(
    ("kind", "replaced_by"),
    [
        ("recording", {"rec"}),
        ("damaged recording", {"rec"}),
        ("index", {"symb"}),
        ("script", {"conv"}),
        ("database", {"conv"}),
        ("empty", {"rec", "symb", "conv"}),
    ],
)
def test_who_may_replace_what(place, samples, kind, replaced_by):
    for tool, writer in WRITERS.items():
        (place / tool).write_bytes(samples[kind])
        before = (place / tool).stat()
        if tool in replaced_by:
            place.run(*writer(tool))
            after = (place / tool).stat()
            assert after.st_size and (after.st_ino != before.st_ino or kind == "empty")
        else:
            assert "choose another name" in refusal(place, *writer(tool))


def test_the_old_name_is_guarded_too(place):
    (place / "in.raw.old").write_text("notes")
    assert "in.raw.old, which is not a recording" in refusal(place, *WRITERS["rec"]("in.raw"))


def test_conv_does_not_replace_the_index_that_it_has_just_made(place):
    (place / "in.symraw").unlink()
    place.run("conv", *WALL, "in.raw", "-o", "in.symraw", status=1)
    assert (place / "in.symraw").read_bytes().startswith(b"SQLite")


def test_a_live_recording_is_not_replaced(workspace):
    first = workspace.start("rec", "-q", "cat", stdin=subprocess.PIPE)
    raw = workspace / "run.raw"
    wait_until(lambda: raw.exists() and raw.stat().st_size, "the recording")
    for _ in range(2):
        second = workspace.run("rec", "touch", "ran", status=125)
        assert "another recorder is writing run.raw: choose another name" in second.stderr
    first.communicate()
    assert list(workspace.path.iterdir()) == [raw] and b"DONE" in raw.read_bytes()


def test_of_recorders_that_start_together_one_writes(place, samples):
    command = ("rec", "-q", "--capture", "stop", "-o", "in.raw", "cat")
    recorders = [place.start(*command, stdin=subprocess.PIPE) for _ in range(4)]
    for recorder in recorders:
        os.set_blocking(recorder.stderr.fileno(), False)
    refused = set()

    def all_but_one_are_refused():
        refused.update(rec for rec in recorders if "another recorder" in rec.stderr.readline())
        return len(refused) == len(recorders) - 1

    wait_until(all_but_one_are_refused, "the refusals")
    for recorder in recorders:
        recorder.stdin.close()
    assert sorted(recorder.wait() for recorder in recorders) == [0, 125, 125, 125]
    assert (place / "in.raw.old").read_bytes() == samples["recording"]
    assert b"DONE" in (place / "in.raw").read_bytes()


@pytest.mark.parametrize("redirection", [">&-", "1</dev/null"])
def test_recording_to_an_output_that_takes_nothing(workspace, redirection):
    result = workspace.run("sh", "-c", f"rec -o - touch ran {redirection}", status=125)
    assert "standard output is closed" in result.stderr and not (workspace / "ran").exists()


@pytest.mark.parametrize("tool", WRITERS)
def test_devices_pipes_and_descriptors_take_anything(place, tool):
    place.run(*WRITERS[tool]("/dev/null"))
    os.mkfifo(place / "pipe")
    reader = place.start("wc", "-c", "pipe")
    place.run(*WRITERS[tool]("pipe"))
    assert int(reader.communicate()[0].split()[0])
    place.run("sh", "-c", '"$@" 5>out', "sh", *WRITERS[tool]("/dev/fd/5"))
    assert (place / "out").stat().st_size


def plant(link, target):
    link.symlink_to(target)
    os.chown(link, NOBODY, NOBODY, follow_symlinks=False)


@pytest.fixture
def theirs(place):
    """A folder of another user's, beside one of root's."""
    (place / "roots").mkdir()
    (place / "roots/victim").touch()
    (place / "theirs").mkdir()
    os.chown(place / "theirs", NOBODY, NOBODY)
    return place / "theirs"


@needs_root
@pytest.mark.parametrize("tool", WRITERS)
def test_root_does_not_write_through_a_planted_link(place, theirs, tool):
    plant(theirs / "file", place / "roots/victim")
    plant(theirs / "dangling", "../roots/new")
    plant(theirs / "folder", "../roots")
    (place / "own").symlink_to("theirs/file")
    (place / "closed").mkdir(0o700)
    (place / "closed/open").mkdir()
    (place / "closed/open").chmod(0o777)
    plant(theirs / "hidden", "../closed/open")
    for path in ("theirs/file", "theirs/dangling", "theirs/folder/x", "own", "theirs/hidden/x"):
        assert f"belongs to user {NOBODY}" in refusal(place, *WRITERS[tool](path))


@needs_root
@pytest.mark.parametrize(
    "flags",
    [("--rotate", "1s", "-o", "theirs/folder/r.raw"), ("--save-binaries", "theirs/folder/a/b")],
)
def test_nor_does_it_make_a_series_or_a_store_there(place, theirs, flags):
    plant(theirs / "folder", "../roots")
    assert "symbolic link theirs/folder" in refusal(place, "rec", *flags, "true")
    assert os.listdir(place / "roots") == ["victim"]


@needs_root
@pytest.mark.parametrize("tool", WRITERS)
def test_a_link_to_where_its_owner_could_write_is_followed(place, theirs, tool):
    (theirs / "data").mkdir()
    os.chown(theirs / "data", NOBODY, NOBODY)
    plant(theirs / "out", "data/out")
    plant(theirs / "null", "/dev/null")
    for path in ("theirs/out", "theirs/out", "theirs/null"):
        place.run(*WRITERS[tool](path))
    assert (theirs / "out").is_symlink() and (theirs / "data/out").stat().st_size


@pytest.mark.parametrize("tool", WRITERS)
def test_a_loop_of_links_is_an_error(place, tool):
    (place / "loop").symlink_to("loop")
    assert "Too many levels" in refusal(place, *WRITERS[tool]("loop"))


@needs_root
@pytest.mark.parametrize("owner", ["nobody", None])
def test_files_made_under_sudo_belong_to_the_user(stage, owner):
    workspace = Workspace(stage)
    if owner:
        os.chown(workspace.path, NOBODY, NOBODY)
    series = ("--rotate", "100ms", "-o", "series.raw", "--save-binaries", "store/binaries")
    workspace.run("rec", *series, *until_exists("series.000001.raw"), env=SUDO)
    workspace.run("rec", "sleep", 0.3, env=SUDO)
    workspace.run("conv", *WALL, "-o", "out", env=SUDO)
    made = list(workspace.path.rglob("*"))
    assert {"run.raw", "run.symraw", "out", "series.000002.raw"} < {path.name for path in made}
    assert any(path.is_file() for path in (workspace / "store").rglob("*"))
    assert {(path.stat().st_uid, path.stat().st_gid) for path in made} == {(NOBODY, NOBODY)}
    assert stat.S_IMODE((workspace / "run.raw").stat().st_mode) == 0o600


@needs_root
def test_a_series_on_a_full_disk_stays_readable(workspace):
    script = """
        mkdir disk && mount -t tmpfs -o size=12k none disk && cd disk || exit
        rec -q --no-native --rotate 100ms -o r.raw -- sleep 1.5
        wc -c r.* >&2
        conv "$@" r.*.raw && conv "$@" r.000001.raw && ls"""
    result = workspace.run(*require_unshare("--mount"), "sh", "-c", script, "sh", *WALL)
    assert "No space left" in result.stderr and "skipping" not in result.stderr
    assert [word for word in result.stdout.split() if word.startswith("r.")] == [
        f"r.00000{number}.raw" for number in (1, 2, 3)
    ]


def test_an_empty_file_of_a_killed_recorder_gets_no_finished_name(workspace):
    (workspace / "run.000004.raw.part").touch()
    workspace.run("rec", "--rotate", "1m", "true")
    assert os.listdir(workspace.path) == ["run.000005.raw"]


def test_an_index_whose_name_is_taken_is_made_elsewhere(place):
    (place / "in.symraw").write_text("notes")
    assert place.run("conv", *WALL, "in.raw").stdout
    assert (place / "in.symraw").read_text() == "notes"


def test_one_bad_file_among_many_is_a_warning(workspace):
    index = make_index(workspace / "good", [Row(["main"], 5)]).read_bytes()
    alone = workspace.run("conv", *WALL, "good").stdout
    bad = {"empty": b"", "notes": b"notes\n" * 9, "cut": index[:5000], "wrong": index}
    for name, content in bad.items():
        (workspace / name).write_bytes(content)
    with sqlite3.connect(workspace / "wrong") as database:
        database.executescript("UPDATE stacks SET parent_id = id; UPDATE recording SET id = 'x'")
    database.close()
    result = workspace.run("conv", *WALL, "empty", "notes", "good", "cut", "wrong")
    assert result.stdout == alone
    assert [line.split()[5] for line in result.stderr.splitlines()] == list(bad)
    workspace.run("conv", *WALL, *bad, status=1)
    workspace.run("conv", *WALL, "good", "--base", "empty", status=1)
    assert "cannot open typo" in workspace.run("conv", *WALL, "good", "typo", status=1).stderr
