"""What rec writes is what docs/raw-format.md says, as judged by an independent reader."""

import hashlib
import itertools
import re
import struct
import subprocess
from collections import defaultdict

import pytest

from harness import CHECKOUT, WORKLOADS, Recording, require_tool
from raw_reader import (
    EXACT,
    MARKER,
    PYTHON,
    RETURN,
    Chunk,
    Message,
    RawFile,
    content_id,
    read_chunks,
    write_chunks,
)

PAGE = (CHECKOUT / "docs" / "raw-format.md").read_text()


def chunks_of(recording):
    return list(read_chunks(recording.raw.read_bytes(), require_tool("zstd")))


def mappings_of(raw, library):
    frames = (frame for sample in raw.samples for frame in sample.frames)
    owners = {frame.owner for frame in frames if frame.kind in (EXACT, RETURN)}
    return [mapping for mapping in owners if mapping[8] == bytes(library)]


@pytest.fixture
def recording(record, python, libnative):
    # Long enough for a second SMPL chunk, which builds on the first one's ids.
    return record(python, WORKLOADS / "layers.py", 1.3, libnative)


@pytest.fixture
def raw(recording):
    return RawFile(chunks_of(recording))


def test_the_header_and_footer_describe_the_run(raw, python, capture):
    assert len(raw.header[1]) == 16
    assert raw.header[3] == 1_000_000
    assert [raw.header[n].decode() for n in (4, 5, 6)] == [capture, "linux", "x86_64"]
    assert raw.header.repeated[8][0] == bytes(python.executable)
    assert raw.footer[1] // 1000 >= max(sample.time for sample in raw.samples)


def test_symb_lists_the_same_chunks(recording):
    tags = [chunk.tag for chunk in chunks_of(recording)]
    listing = recording.workspace.run("symb", "--chunks", recording.raw).stdout
    assert [line.split()[0] for line in listing.splitlines()] == tags
    assert tags.count("SMPL") >= 2


def test_addresses_and_ids_lead_to_the_known_stack(raw, libnative):
    listing = subprocess.check_output([require_tool("nm"), "-S", libnative], text=True)
    rows = [row for row in map(str.split, listing.splitlines()) if len(row) == 4]
    extents = {name: (int(start, 16), int(size, 16)) for start, size, _, name in rows}

    def names_of(frame):
        if frame.kind == PYTHON:
            return [frame.owner[2].decode()]
        if frame.kind == MARKER or frame.owner[8] != bytes(libnative):
            return []
        address = (frame.owner[4] + frame.offset - frame.owner[7]) % 2**64
        address -= frame.kind == RETURN
        return [name for name, (start, size) in extents.items() if 0 <= address - start < size]

    cpu = defaultdict(int)
    for sample in raw.samples:
        cpu[" ".join(name for frame in sample.frames for name in names_of(frame))] += sample.cpu
    known = "<module> main py_outer c_relay py_callback py_inner c_entry c_static_worker"
    assert cpu[known] == pytest.approx(1.3e6, rel=0.1), dict(cpu)


def test_samples_tile_their_threads_life(raw, capture):
    by_thread = defaultdict(list)
    for sample in raw.samples:
        by_thread[sample.thread[1]].append(sample)
        assert sample.state & 1 or sample.cpu == 0
    assert by_thread
    for samples in by_thread.values():
        for earlier, later in itertools.pairwise(samples):
            assert earlier.time <= later.time
            assert capture == "bpf" or later.time - later.wall == earlier.time
        life = samples[-1].time - samples[0].time
        assert sum(sample.wall for sample in samples[1:]) == pytest.approx(life, rel=0.05)


def test_conv_finds_the_same_time(raw, recording):
    cpu_ms = sum(sample.cpu for sample in raw.samples) / 1000
    assert recording.folded().total == pytest.approx(cpu_ms, abs=1)


@pytest.mark.parametrize("padding", [0, 1_000_001, 17_000_001])
def test_a_file_without_a_build_id_has_a_content_id(workspace, find_python, padding):
    library = workspace.compile_library(WORKLOADS / "native.c", "-Wl,--build-id=none")
    content = library.read_bytes() + (bytes(range(251)) * 70_000)[:padding]
    library.write_bytes(content)
    recording = workspace.record(find_python("system"), WORKLOADS / "layers.py", 0.2, library)
    mappings = mappings_of(RawFile(chunks_of(recording)), library)
    assert {(mapping[13], mapping[14]) for mapping in mappings} == {(0, content_id(content))}


def test_every_counter_is_described(raw):
    section = PAGE.split("\n## Counters\n")[1].split("\n## ")[0]
    described = {
        name for row in re.findall(r"^\| `.*?\|", section, re.M) for name in re.findall(r"\w+", row)
    }
    assert {Message(counter)[1].decode() for counter in raw.footer.repeated[2]} == described


def test_a_function_has_the_proof_of_its_source(raw):
    key = hashlib.sha256(b"rawprof source\0" + (WORKLOADS / "layers.py").read_bytes()).digest()
    frames = (frame for sample in raw.samples for frame in sample.frames if frame.kind == PYTHON)
    code = next(frame.owner for frame in frames if frame.owner[2] == b"py_inner")
    claim = struct.pack("<3I", code[4], code[5], len(code[2])) + code[2] + code[6]
    assert code[15] == hashlib.sha256(b"function\0" + claim + key).digest()[:16]


def test_the_worked_example(workspace):
    section = PAGE.split("\n## Example\n")[1]
    chunks = []
    for tag, data in re.findall(
        r"^    (\w{4}|    )  ((?:[0-9a-f]{2} )*[0-9a-f]{2})\b", section, re.M
    ):
        if tag.strip():
            chunks.append(Chunk(tag, 1, bytearray()))
        chunks[-1].payload.extend(bytes.fromhex(data))
    (workspace / "run.raw").write_bytes(write_chunks(chunks, require_tool("zstd")))
    recording = Recording(workspace, workspace / "run.raw")
    rows = recording.query("""
        SELECT tid, time_ns / 1000, samples.wall_ns / 1000, samples.cpu_ns / 1000, state,
            (SELECT group_concat(frame, ', ') FROM (
                SELECT name || ifnull(' at line ' || line, '') AS frame
                FROM stack_frames JOIN functions ON functions.id = function_id
                WHERE stack_id = samples.stack_id ORDER BY height DESC))
        FROM samples JOIN threads ON threads.id = thread_id ORDER BY samples.rowid""")
    stated = re.findall(r"^\| \d.*", section.replace("`", ""), re.M)
    assert [f"| {' | '.join(map(str, row))} |" for row in rows] == stated
    assert len(rows) == 2
    assert not recording.query("SELECT * FROM warnings")
