"""What Windows does differently: finding a command, batch files, and files that others hold."""

import json
import shutil

import pytest

from harness import wait_until
from wine import find_python, windows_path

ECHO = "import json, sys; print(json.dumps(sys.argv[1:])); sys.exit(7)"

# Holds a file as a virus scanner does, until a moment after rec or conv has begun to work.
SCANNER = """import sys, time
with open(sys.argv[1]):
    print("held", flush=True)
    input()
    time.sleep(0.3)"""


def batch_file(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(f"@{text}\r\n".encode())


def rec_runs(wine, *command, **options):
    return wine.run("rec", "-q", "--", *command, **options).stdout.strip()


def test_a_command_is_found_as_the_shell_finds_it(wine):
    # These names are also those of a program beside rec.exe, and of one in the system's folder.
    first, second = wine.workspace / "first one", wine.workspace / "second"
    batch_file(first / "symb.cmd", "echo first cmd")
    batch_file(first / "symb.bat", "echo first bat")
    batch_file(first / "v1.2.bat", "echo dotted")
    (first / "tool").write_text("#!/bin/sh")
    (first / "tool.exe").mkdir()
    batch_file(second / "tool.bat", "echo second")
    shutil.copy(wine.bin / "conv.exe", second / "symb.exe")
    shutil.copy(wine.bin / "conv.exe", second / "hostname.exe")
    env = {"WINEPATH": f'"{windows_path(first)}";;{windows_path(second)}\\'}

    assert rec_runs(wine, "symb", env=env) == "first bat"
    assert rec_runs(wine, "symb.cmd", env=env) == "first cmd"
    assert rec_runs(wine, "symb.exe", "--version", env=env).startswith("conv")
    assert rec_runs(wine, "hostname", "--version", env=env).startswith("conv")
    assert rec_runs(wine, "tool", env=env) == "second"
    assert rec_runs(wine, "v1.2", env=env) == "dotted"
    assert rec_runs(wine, "second\\tool") == "second"
    wine.run("rec", "--", "conv", status=127)

    reordered = ("cmd", "/c", "set", "PATHEXT=.CMD;.BAT&&", wine.bin / "rec.exe", "-q", "symb")
    assert wine.run(*reordered, env=env).stdout.strip() == "first cmd"

    batch_file(wine.workspace / "tool.bat", "echo here")
    assert rec_runs(wine, "tool", env=env) == "here"
    assert (
        rec_runs(wine, "tool", env={**env, "NoDefaultCurrentDirectoryInExePath": "1"}) == "second"
    )


def test_a_batch_file_gets_its_arguments_as_they_are(wine):
    (wine.workspace / "echo.py").write_text(ECHO)
    python = windows_path(find_python("3.12"))
    batch_file(wine.workspace / "my tools/run.bat", f"{python} echo.py %*\r\n@exit /b %errorlevel%")
    words = ["plain", "two words", "", "a&echo>made", "x|y", "(^)", "a b\\", 'say "a&b"', "k=v,w"]
    assert json.loads(rec_runs(wine, "my tools\\run", *words, status=7)) == words
    assert not (wine.workspace / "made").exists()
    assert "line break" in wine.run("rec", "my tools\\run", "a\nb", status=126).stderr


def test_a_percent_sign_starts_no_variable(wine):
    # Wine's cmd expands the arguments of a batch file a second time, so the name has to show it.
    batch_file(wine.workspace / "%OS%.bat", "echo ran")
    assert rec_runs(wine, "%OS%") == "ran"


@pytest.mark.parametrize(
    ("held", "command"),
    [
        ("run.raw.old", "rec -- cmd /c exit"),
        ("out", "conv --to folded --mode wall -o out"),
        ("r.000001.raw", "rec --rotate 1m --keep 1 -o r.raw -- cmd /c exit"),
    ],
)
def test_a_file_that_is_held_for_a_moment_is_waited_for(wine, held, command):
    python = find_python("3.12")
    wine.record(python, "-c", "pass")
    wine.workspace.run("symb")
    earlier = b"text" if held == "out" else (wine.workspace / "run.raw").read_bytes()[:99]
    path = wine.workspace / held
    path.write_bytes(earlier)
    scanner = wine.start(python, "-c", SCANNER, held)
    assert scanner.stdout.readline() == "held\n"
    before = set(wine.workspace.path.iterdir())
    tool = wine.start(*command.split())
    if held != "run.raw.old":
        wait_until(lambda: set(wine.workspace.path.iterdir()) - before, "a new file")
    scanner.communicate("\n")
    assert "cannot" not in tool.communicate()[1] and tool.returncode == 0
    assert not path.exists() or path.read_bytes() != earlier


def test_files_are_not_written_over(wine):
    (wine.workspace / "app.py").write_text("pass")
    assert "not a recording" in wine.run("rec", "-o", "app.py", "hostname", status=125).stderr
    first = wine.start("rec", find_python("3.12"), "-c", "input()")
    wait_until((wine.workspace / "run.raw").exists, "the recording")
    assert "another recorder" in wine.run("rec", "hostname", status=125).stderr
    first.communicate("\n")
    shutil.copy(wine.workspace / "run.raw", wine.workspace / "kept")
    assert "is a recording" in wine.run("conv", "--to", "top", "-o", "kept", status=1).stderr


def test_a_report_in_one_command(wine):
    script = "import sys, time; time.sleep(0.6); sys.exit(3)"
    rec = wine.run("rec", "--report", find_python("3.12"), "-c", script, status=3)
    assert "Longest waits" in rec.stderr and "wrote run.html" in rec.stderr and not rec.stdout
    assert "<html" in (wine.workspace / "run.html").read_text()
