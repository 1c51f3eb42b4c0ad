"""The commands as Windows programs, the names of PE code, and the packages."""

import json
import re
import shutil
import signal
import sys
import zipfile

import pytest

from harness import CHECKOUT, TOOLS, WORKLOADS, Profile, require_tool
from harness.made_index import MS, Row, make_index
from pyroscope import Pyroscope
from wine import BUILD, find_python, windows_path

CHAIN = ("main", "outer", "middle", "inner", "spin")
SPIN = """import time
end = time.process_time() + 0.5
while time.process_time() < end: sorted(map(str, range(9999)))"""
SORT = """import time
words = [str(number * 7919 % 99991) for number in range(99991)]
end = time.process_time() + 0.5
while time.process_time() < end: sorted(words)"""


@pytest.fixture
def python312():
    return find_python("3.12")


def check_commands(wine, python):
    wine.run("rec", "-o", "my run.raw", "--", python, "-c", SPIN)
    wine.run("symb", "my run.raw", "--symbols", "my index.symraw")
    assert "<module>" in wine.run("conv", "--to", "top", "my index.symraw").stdout


def test_unit_tests(wine):
    assert (
        "100% tests passed" in wine.workspace.run("ctest", "--output-on-failure", cwd=BUILD).stdout
    )


def test_arguments_paths_and_exit_code(wine, python312):
    words = ["two words", 'a "quote"', "back\\", "", "größe 日本 🐍", "%PATH%", "*"]
    script = "import json, sys; print(json.dumps(sys.argv[1:])); print(input()); sys.exit(42)"
    command = ("rec", "-o", "größe 日本.raw", "--", python312, "-c", script, *words)
    echoed, line = wine.run(*command, status=42, input="typed\n").stdout.splitlines()
    assert (json.loads(echoed), line) == (words, "typed")
    assert "größe 日本 🐍" in wine.run("conv", "--to", "stacks", "größe 日本.raw").stdout
    assert (wine.workspace / "größe 日本.symraw").exists()
    assert "cannot run absent" in wine.run("rec", "--", "absent", status=127).stderr


def test_memory_is_refused_with_advice(wine):
    message = wine.run("rec", "--memory", "--", "hostname", status=125).stderr
    assert "--memory needs Linux" in message and "resident size" in message


def test_ctrl_c_ends_an_attached_rec_and_the_program_runs_on(wine, python312):
    script = "import os; print(os.getpid(), flush=True)\nwhile not os.path.exists('end'): pass"
    program = wine.start(python312, "-c", script)
    pid = program.stdout.readline().strip()
    for _ in range(5):
        rec = wine.start("rec", "-p", pid, "-r", 5000, "--supervised")
        assert rec.stdout.readline() == "recording\n"
        # Wine turns this into a console event.
        rec.send_signal(signal.SIGINT)
        assert rec.wait() == 0
        assert "DONE" in wine.workspace.run("symb", "--chunks").stdout
    (wine.workspace / "end").touch()
    assert program.wait(60) == 0


def test_ctrl_c_lets_a_commands_clean_up_finish(wine, terminal, python312):
    # The clean-up outlasts the half second within which a failed command gets no totals.
    (wine.workspace / "app.py").write_text(
        "import time\ntry:\n    print('waiting', flush=True)\n    while True: pass\n"
        "finally:\n    time.sleep(0.6)\n    print('tidied')\n    raise SystemExit(7)"
    )
    settings = " ".join(f"{k}='{v}'" for k, v in wine.workspace.env.items() if k.startswith("WINE"))
    command = f"wine '{wine.bin}/rec.exe' -- '{windows_path(python312)}' app.py"
    terminal.enter(f"{settings} {command}; echo status $?")
    terminal.wait_for("waiting")
    terminal.press("C-c")
    screen = terminal.wait_for("\nstatus 7\n")
    assert "tidied" in screen and "samples" in screen


def test_rotation_and_saved_binaries(wine):
    program = wine.compile(WORKLOADS / "inlined.c", "-Wl,--strip-debug", output="inlined.exe")
    wine.record(program, flags=("--rotate", "1h", "--save-binaries", "store"))
    program.unlink()
    wine.compile(
        WORKLOADS / "inlined.c",
        "-Dspin=impostor",
        "-static",
        "-O0",
        "-Wl,--no-insert-timestamp",
        output="inlined.exe",
    )
    convert = ("conv", "--to", "folded", "run.000001.raw")
    replaced = wine.run(*convert)
    assert "is not the file that was recorded" in replaced.stderr
    assert "impostor" not in replaced.stdout and "inlined.exe+0x" in replaced.stdout
    assert Profile.parse(wine.run(*convert, "--search", "store").stdout).having("outer", "spin")


def test_an_export_lends_no_name_to_its_neighbour(wine, python312):
    library = wine.compile(
        WORKLOADS / "native.c", "-shared", "-static", "-s", "-lwinpthread", output="native.dll"
    )
    recording = wine.record(python312, WORKLOADS / "layers.py", 0.4, library)
    heaviest = recording.folded().stacks[0]
    assert heaviest.names[-2] == "c_entry"
    assert re.fullmatch(r"native\.dll\+0x[0-9a-f]+", heaviest.names[-1])


def test_a_matching_pdb_is_read_through_llvm_symbolizer(wine, python312):
    require_tool("llvm-symbolizer")
    recording = wine.record(python312, "-c", SORT)
    sorting = recording.folded().having("builtin_sorted")
    assert sorting.share("list_sort_impl") > 0.5, sorting
    assert any(frame.name == "list_sort_impl" and frame.line for s in sorting for frame in s.frames)
    assert "python312.pdb is not used: install llvm-symbolizer" in wine.run("symb").stderr

    shutil.copy(python312.parent / "python312.dll", wine.workspace.path)
    shutil.copy(find_python("3.10").parent / "python310.pdb", wine.workspace / "python312.pdb")
    assert "from another build" in wine.workspace.run("symb", "--search", ".").stderr
    assert not recording.query("SELECT 1 FROM functions WHERE name = 'list_sort_impl'")


def test_a_linux_recording_converts_on_windows(wine, workspace):
    recording = workspace.record(
        sys.executable,
        WORKLOADS / "layers.py",
        0.3,
        workspace.compile_library(WORKLOADS / "native.c"),
    )
    without_elf = wine.run("conv", "--to", "folded", "run.raw")
    assert Profile.parse(without_elf.stdout).having("py_outer", "py_inner")
    assert "on Linux" in without_elf.stderr
    assert wine.run("conv", "--to", "folded", recording.index).stdout.encode() == recording.convert(
        "folded"
    )


def test_many_files_merge_as_on_linux(wine, workspace):
    original = CHECKOUT / "tests/released/v1.raw"
    names = [f"{number}.raw" for number in range(20)]
    for name in names:
        shutil.copy(original, workspace / name)
    words = ("conv", "--to", "folded", "--mode", "wall", "--frames", "python", *names)
    merged = wine.run(*words).stdout
    indexes = list(workspace.path.glob("*.symraw"))
    assert len(indexes) == len(names)
    for index in indexes:
        index.unlink()
    assert merged == workspace.run(*words).stdout


def test_push(wine):
    make_index(wine.workspace / "run.symraw", [Row(["main"], 250)])
    with Pyroscope() as server:
        push = ("conv", "--push", server.url, "--service", "shop")
        assert "needs libcurl.dll" in wine.run(*push, status=1).stderr
        curl = windows_path(TOOLS / "windows/curl/Library/bin")
        wine.run(*push, env={"WINEPATH": curl, "no_proxy": "127.0.0.1"})
        server.shutdown()
    assert server.total("cpu") == 250 * MS


def test_the_zip_runs_in_a_clean_prefix(wine, python312):
    [package] = BUILD.glob("rawprof-*.zip")
    with zipfile.ZipFile(package) as archive:
        archive.extractall(wine.workspace.path)
    wine.bin = wine.workspace / package.stem
    assert (wine.bin / "licenses/libdwarf-dev.txt").exists()
    for command in wine.bin.glob("*.exe"):
        imports = re.findall(
            r"DLL Name: (\w+)", wine.workspace.run("objdump", "-p", command).stdout
        )
        allowed = {"advapi32", "bcrypt", "kernel32", "msvcrt", "ntdll"}
        if command.stem == "conv":
            allowed.add("shell32")  # For --open.
        assert set(map(str.lower, imports)) <= allowed
    check_commands(wine, python312)


@pytest.mark.slow
def test_the_wheel(wine, python312):
    """Made as docs/install.md says."""
    packager = TOOLS / "packaging/bin/python"
    settings = [
        f"-Ccmake.define.CMAKE_TOOLCHAIN_FILE={CHECKOUT}/tests/windows/toolchain.cmake",
        f"-Ccmake.define.CMAKE_PREFIX_PATH={TOOLS}/windows/libraries",
    ]
    build = (packager, "-m", "build", "--wheel", "--no-isolation", "--outdir", "dist", *settings)
    env = {"_PYTHON_HOST_PLATFORM": "win-amd64", "CMAKE_BUILD_PARALLEL_LEVEL": "2"}
    wine.workspace.run(*build, CHECKOUT, env=env, timeout=1800)
    [wheel] = wine.workspace.path.glob("dist/*-py3-none-win_amd64.whl")
    wine.run(python312, "-m", "venv", "venv", timeout=600)
    python = wine.workspace / "venv/Scripts/python.exe"
    wine.run(python, "-m", "pip", "--disable-pip-version-check", "install", "--no-index", wheel)
    wine.bin = python.parent
    check_commands(wine, python)
    wine.run(python, "-c", f"import rawprof\nwith rawprof.record('in.raw'): exec({SPIN!r})")
    assert wine.recording("in.raw").folded().having("<module>")
