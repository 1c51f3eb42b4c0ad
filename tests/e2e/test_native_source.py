"""The source text of native code, where the debug information leads to it."""

import os
import shutil
import time

import pytest

from harness import WORKLOADS
from harness.places import IS_ROOT

SECRET = "hunter2"
SPIN = "int main(void)\n{\n    for (volatile long i = 0; i < 50000000; i++) {}\n}\n"


def saved(recording, name):
    """Returns the problem, or else the text of each line by its number."""
    [(file, problem)] = recording.query(
        "SELECT id, problem FROM source_files WHERE file LIKE ?", f"%/{name}"
    )
    return problem or dict(
        recording.query("SELECT line, text FROM source_lines WHERE file_id = ?", file)
    )


@pytest.fixture
def program(workspace):
    (workspace / "spin.c").write_text(f'const char *key = "{SECRET}";\n{SPIN}// {SECRET}\n')
    return workspace.compile(workspace / "spin.c")


def test_sampled_functions_and_no_more(workspace, program):
    assert saved(workspace.record(program), "spin.c") == dict(enumerate(SPIN.splitlines(), 2))


@pytest.mark.slow
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_inlined_functions(workspace, compiler):
    program = workspace.compile(WORKLOADS / "inlined.c", compiler=compiler)
    text = "\n".join(saved(workspace.record(program), "inlined.c").values())
    assert all(f"{name}'s call" in text for name in ("outer", "middle", "inner"))
    assert "#include" not in text


def test_file_changed_since_it_was_compiled(workspace, program):
    time.sleep(0.02)
    (workspace / "spin.c").write_text("\n" + SPIN.replace("5", "6"))
    os.utime(workspace / "spin.c", (0, 0))
    assert saved(workspace.record(program), "spin.c") == "newer"


@pytest.mark.parametrize(
    ("name", "text", "problem"),
    [
        ("key", f"int main(void) {{\n{SECRET}\n{SECRET}\n}}\n", "unproven"),
        ("private.c", f"int other(void) {{\n{SECRET}\n{SECRET}\n}}\n", "misfit"),
    ],
)
def test_claimed_file_names_bring_no_text(workspace, name, text, problem):
    (workspace / name).write_text(text)
    (workspace / "liar.c").write_text(f'#line 1 "{workspace / name}"\n{SPIN}')
    recording = workspace.record(workspace.compile("liar.c"))
    assert saved(recording, name) == problem
    assert SECRET.encode() not in recording.index.read_bytes()


def test_recording_from_elsewhere_brings_no_text(workspace, program):
    """A copy of the binary has the build id, which is all that a forger can know."""
    recording = workspace.record(program)
    shutil.copy(program, workspace / "copy")
    (workspace / "copy").rename(program)
    assert saved(recording, "spin.c") == "unproven"


@pytest.mark.skipif(not IS_ROOT, reason="takes two users")
def test_another_users_binary_brings_no_text_of_ours(workspace, program):
    shutil.chown(program, "nobody")
    assert saved(workspace.record(program), "spin.c") == "unproven"
