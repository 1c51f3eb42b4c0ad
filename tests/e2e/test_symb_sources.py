"""One program, built and packaged in every way, must give the same frames."""

import random
import re
import shutil
import socket
import subprocess
import urllib.error
import urllib.request
from pathlib import Path

import pytest

from harness import WORKLOADS, Recording, require_tool, wait_until

SOURCE = WORKLOADS / "inlined.c"
NO_SERVERS = {"DEBUGINFOD_URLS": ""}


def line_of(text):
    return next(n for n, line in enumerate(SOURCE.read_text().split("\n"), 1) if text in line)


CHAIN = [(name, str(SOURCE), line_of(f"{name}'s call")) for name in ("outer", "middle", "inner")]
SYMBOL_ONLY = [("outer", None, None)]


def caller_of_spin(recording, *flags, env=NO_SERVERS):
    """Returns the frames at the caller of the hottest leaf, and symb's messages."""
    messages = recording.workspace.run("symb", recording.raw, *flags, env=env).stderr
    indexed = Recording(recording.workspace, recording.raw)
    indexed.index = recording.raw.with_suffix(".symraw")
    frames = indexed.query("""
        SELECT name, frames.file, line FROM frames JOIN functions ON functions.id = function_id
        WHERE location_id = (
            SELECT caller.location_id FROM stack_times JOIN stacks ON stacks.id = stack_id
            JOIN stacks AS caller ON caller.id = stacks.parent_id ORDER BY samples DESC LIMIT 1)
        ORDER BY depth""")
    return [tuple(frame) for frame in frames], messages


def record_stripped(workspace, *flags, link=False, rec_flags=()):
    """Records a stripped build, and leaves its debug file as hidden/inlined.debug."""
    program = workspace.compile(SOURCE, *flags)
    (workspace / "hidden").mkdir()
    workspace.run("objcopy", "--only-keep-debug", program, "hidden/inlined.debug")
    links = ["--add-gnu-debuglink=hidden/inlined.debug"] if link else []
    workspace.run("objcopy", "--strip-all", *links, program)
    return workspace.record(program, flags=rec_flags)


def build_id(workspace, program):
    return re.search(r"Build ID: (\w+)", workspace.run("readelf", "-n", program).stdout)[1]


def is_unnamed(frames):
    return len(frames) == 1 and re.fullmatch(r"inlined\+0x[0-9a-f]+", frames[0][0])


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize(
    "flags",
    [
        "-gdwarf-4",
        "-gdwarf-5 -no-pie",
        "-gdwarf-5 -gdwarf64",
        "-ffunction-sections -Wl,--gc-sections,--build-id=none",
        "-gdwarf-4 -gsplit-dwarf",
        "-gdwarf-5 -gsplit-dwarf -ffunction-sections",
    ],
)
def test_compilers(workspace, compiler, flags):
    program = workspace.compile(SOURCE, *flags.split(), compiler=compiler)
    frames, messages = caller_of_spin(workspace.record(program))
    assert frames == CHAIN
    assert "warning" not in messages


def test_link_time_optimization(workspace):
    program = workspace.compile(SOURCE, "-flto", compiler="gcc")
    assert caller_of_spin(workspace.record(program))[0] == CHAIN


@pytest.mark.parametrize("method", ["zlib", "zlib-gnu", "zstd"])
def test_compressed_sections(workspace, method):
    program = workspace.compile(SOURCE)
    workspace.run("objcopy", f"--compress-debug-sections={method}", program)
    assert caller_of_spin(workspace.record(program))[0] == CHAIN


def test_dwz(workspace):
    program = workspace.compile(SOURCE, compiler="gcc")
    shutil.copy(program, workspace / "twin")
    workspace.run(require_tool("dwz"), "-m", "shared.debug", program, "twin")
    recording = workspace.record(program)
    assert caller_of_spin(recording)[0] == CHAIN
    (workspace / "shared.debug").unlink()
    frames, messages = caller_of_spin(recording)
    assert frames[0][0] == "outer"
    assert {frame[0] for frame in frames} <= {"outer", "middle", "inner"}
    assert "shared.debug was not found" in messages


@pytest.mark.parametrize("debug_info", ["-g", "-g0"])
def test_a_split_function_is_one_call(workspace, debug_info):
    program = workspace.compile(WORKLOADS / "parts.c", debug_info, compiler="gcc")
    assert " split.part." in workspace.run("nm", program).stdout
    folded = workspace.record(program).convert("folded", "--no-lines").decode()
    stacks = re.findall(r";main \S+;(.*) \d+$", folded, re.MULTILINE)
    calls = {re.sub(r" \S+\)", "", stack) for stack in stacks if "clock" not in stack}
    assert {"split", "rejoined"} <= calls
    assert not calls & {"split;split", "rejoined;rejoined"}
    if debug_info == "-g":
        assert "recursive;recursive;recursive" in calls


def test_mini_debug_info(workspace):
    recording = record_stripped(workspace)
    workspace.run("objcopy", "--strip-debug", "hidden/inlined.debug", "mini")
    workspace.run(require_tool("xz"), "mini")
    workspace.run("objcopy", "--add-section", ".gnu_debugdata=mini.xz", "inlined")
    assert caller_of_spin(recording)[0] == SYMBOL_ONLY


def test_a_stripped_function_is_one_function(workspace):
    recording = record_stripped(workspace)
    frames, messages = caller_of_spin(recording)
    start = re.search(r"0*(\w+) t outer", workspace.run("nm", "hidden/inlined.debug").stdout)[1]
    assert frames == [(f"inlined+0x{start}", None, None)]
    assert re.search(r"no name.*\n.* %  \S*/inlined \(stripped\)", messages)


def test_debug_files_alone(workspace):
    recording = record_stripped(workspace)
    identity = build_id(workspace, "inlined")
    (workspace / "inlined").unlink()
    frames, messages = caller_of_spin(recording)
    assert is_unnamed(frames)
    assert f"was not found: put the recorded file (build id {identity})" in messages
    assert caller_of_spin(recording, "--search", "hidden")[0] == CHAIN

    folder = workspace / f"root/usr/lib/debug/.build-id/{identity[:2]}"
    folder.mkdir(parents=True)
    (workspace / "hidden/inlined.debug").rename(folder / f"{identity[2:]}.debug")
    assert caller_of_spin(recording, "--sysroot", "root")[0] == CHAIN
    assert caller_of_spin(recording, "--search", "root/usr/lib/debug")[0] == CHAIN


def test_debuglink_needs_its_checksum(workspace):
    recording = record_stripped(workspace, "-Wl,--build-id=none", link=True)
    (workspace / "hidden").rename(workspace / ".debug")
    assert caller_of_spin(recording)[0] == CHAIN
    (workspace / "inlined").unlink()
    assert caller_of_spin(recording)[0] == CHAIN
    with (workspace / ".debug/inlined.debug").open("ab") as debug_file:
        debug_file.write(b"\0")
    assert is_unnamed(caller_of_spin(recording)[0])


@pytest.mark.parametrize("identity", ["sha1", "none"])
def test_replaced_binary(workspace, identity):
    flag = f"-Wl,--build-id={identity}"
    program = workspace.compile(SOURCE, flag)
    recording = workspace.record(program, flags=("--save-binaries", "store"))
    program.unlink()
    workspace.compile(SOURCE, flag, "-O1", "-Douter=impostor")
    frames, messages = caller_of_spin(recording)
    assert is_unnamed(frames)
    assert re.search("is not the file that was recorded.*--search", messages)
    assert caller_of_spin(recording, "--search", "store")[0] == CHAIN


def test_debuginfod(workspace):
    recording = record_stripped(workspace)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    server = f"http://127.0.0.1:{port}"
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "env": NO_SERVERS}
    workspace.start(require_tool("debuginfod"), "-d", "db", "-p", port, "-F", "hidden", **quiet)
    url = f"{server}/buildid/{build_id(workspace, 'inlined')}/debuginfo"

    def is_served():
        try:
            urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url).close()
        except urllib.error.URLError:
            return False
        return True

    wait_until(is_served, "debuginfod's scan")
    (workspace / "inlined").unlink()
    cache = str(workspace / "cache")
    env = {"DEBUGINFOD_URLS": server, "DEBUGINFOD_CACHE_PATH": cache, "no_proxy": "127.0.0.1"}
    assert caller_of_spin(recording, env=env)[0] == CHAIN


def test_damaged_dwarf_costs_only_lines(workspace):
    program = workspace.compile(SOURCE)
    recording = workspace.record(program)
    original = program.read_bytes()
    sections = workspace.run("readelf", "-SW", program).stdout
    for name in ("info", "abbrev", "line", "rnglists"):
        place = re.search(rf"\.debug_{name} +\w+ +\w+ (\w+) (\w+)", sections)
        start, size = int(place[1], 16), int(place[2], 16)
        program.write_bytes(original[:start] + b"\xfe" * size + original[start + size :])
        frames, messages = caller_of_spin(recording)
        assert frames == SYMBOL_ONLY, name
        assert messages.count("warning") == 1
        assert "inlined: its debug information is damaged" in messages


@pytest.mark.parametrize("rounds", [20, pytest.param(1000, marks=pytest.mark.slow)])
def test_random_damage_is_survived(workspace, rounds):
    program = workspace.compile(SOURCE)
    original = program.read_bytes()
    sections = workspace.run("readelf", "-SW", program).stdout
    offsets = [int(offset, 16) for offset in re.findall(r"\.debug_\w+ +\w+ +\w+ (\w+)", sections)]
    addresses = "".join(f"{address:#x}\n" for address in range(0x1000, 0x1300))
    rng = random.Random(1)
    for _ in range(rounds):
        damaged = bytearray(original)
        for _ in range(8):
            damaged[rng.randrange(min(offsets), max(offsets))] = rng.randrange(256)
        program.write_bytes(damaged)
        answer = workspace.run("symb", "--exe", program, input=addresses).stdout
        assert answer.count("\n\n") == 0x300


def test_exe_agrees_with_llvm_symbolizer(workspace, find_python):
    program = "import sysconfig; print(sysconfig.get_config_var('LIBDIR'))"
    python = find_python("3.12")
    libraries = Path(workspace.run(python, "-c", program).stdout.strip())
    binary = next(libraries.glob("libpython3.12.so.1.0"))
    text = re.search(
        r" \.text +\w+ +(\w+) \w+ (\w+)", workspace.run("readelf", "-SW", binary).stdout
    )
    start, size = int(text[1], 16), int(text[2], 16)
    addresses = "".join(
        f"{a:#x}\n" for a in random.Random(1).sample(range(start, start + size), 3000)
    )

    def places(*command):
        blocks = workspace.run(*command, binary, input=addresses).stdout.strip().split("\n\n")
        return [re.findall(r"([^/\n]+:[1-9]\d*:\d+)$", block, re.M) for block in blocks]

    expected = places(require_tool("llvm-symbolizer"), "--inlines", "--obj")
    assert sum(len(chain) > 1 for chain in expected) > 500
    assert places("symb", "--exe") == expected


@pytest.mark.parametrize(
    ("compiler", "version", "packer"),
    [("gcc", 4, "dwp"), ("clang", 4, "llvm-dwp"), ("clang", 5, "llvm-dwp")],
)
def test_dwarf_package(workspace, compiler, version, packer):
    """The unit that is wanted comes second, so that none of its parts starts its section."""
    (workspace / "first.c").write_text("struct s { int a; } v; int first(void) { return v.a; }")
    flags = (f"-gdwarf-{version}", "-gsplit-dwarf", "-ffunction-sections", "-c")
    objects = [
        workspace.compile(source, *flags, output=f"{Path(source).stem}.o", compiler=compiler)
        for source in ("first.c", SOURCE)
    ]
    program = workspace.compile(*objects, output="inlined", compiler=compiler)
    parts = [path.with_suffix(".dwo") for path in objects]
    workspace.run(require_tool(packer), "-o", "inlined.dwp", *parts)
    for part in parts:
        part.unlink()
    recording = workspace.record(program)
    frames, messages = caller_of_spin(recording)
    assert frames == CHAIN
    assert "warning" not in messages

    (workspace / "store").mkdir()
    (workspace / "inlined.dwp").rename(workspace / "store/inlined.dwp")
    assert "inlined.dwo was not found" in caller_of_spin(recording)[1]
    assert caller_of_spin(recording, "--search", "store")[0] == CHAIN


def test_a_worker_has_limited_memory(workspace):
    program = workspace.compile(SOURCE)
    workspace.run("objcopy", "--compress-debug-sections=zlib-gnu", program)
    recording = workspace.record(program)
    size = (3 << 30).to_bytes(8, "big")
    program.write_bytes(re.sub(b"ZLIB\0{5}...", b"ZLIB" + size, program.read_bytes(), flags=re.S))
    # A sanitizer would otherwise end the worker, and report that.
    lenient = workspace.env.get("ASAN_OPTIONS", "") + ":allocator_may_return_null=1"
    frames, messages = caller_of_spin(recording, env={**NO_SERVERS, "ASAN_OPTIONS": lenient})
    assert frames == SYMBOL_ONLY
    assert "expands to 3072 MiB, for which there is no memory" in messages


def test_a_stripped_python_is_no_failure(workspace, find_python):
    python = find_python("system")
    recording = workspace.record(python, "-c", "for _ in range(3_000_000): pass")
    messages = workspace.run("symb", recording.raw, env=NO_SERVERS).stderr
    if "(stripped)" not in messages or not Path("/etc/debian_version").exists():
        pytest.skip("takes Debian's Python without its debug package")
    advice = "apt install python{}.{}-dbg".format(*python.version)
    assert "its time and its Python callers are all there" in messages
    assert f"(stripped): {advice}" in messages


def test_symb_says_one_line_under_conv(workspace):
    programs = [workspace.compile(SOURCE, output=name) for name in ("one", "two")]
    recordings = [
        workspace.record("sh", "-c", "./one; ./two", output=name).raw for name in ("a.raw", "b.raw")
    ]
    assert "symb" not in workspace.run("conv", *recordings, env=NO_SERVERS).stderr
    for path in (*programs, *workspace.path.glob("*.symraw")):
        path.unlink()
    messages = workspace.run("conv", *recordings, env=NO_SERVERS).stderr
    assert re.fullmatch(
        r"symb: warning: \S*/(one|two) was not found: .*--search FOLDER\n", messages
    )
