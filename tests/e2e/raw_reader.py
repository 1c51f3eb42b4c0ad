"""A reader of finished, undamaged raw files, written from docs/raw-format.md and raw.proto alone.

It shares nothing with the product, so it keeps the specification honest. It asserts every rule
that it relies on.
"""

import bisect
import itertools
import struct
import subprocess
import zlib
from collections import defaultdict, namedtuple

Chunk = namedtuple("Chunk", "tag epoch payload")
Frame = namedtuple("Frame", "kind owner offset")
Sample = namedtuple("Sample", "thread time wall cpu state frames")
HeapChange = namedtuple("HeapChange", "kind time id process thread frames size weight allocator")

EXACT, RETURN, PYTHON, MARKER = range(4)
FREED, ALLOCATED, KEPT, ENDED = range(4)


class Bytes:
    def __init__(self, data):
        self.data, self.at = data, 0

    def __bool__(self):
        return self.at < len(self.data)

    def take(self, size):
        self.at += size
        assert self.at <= len(self.data)
        return self.data[self.at - size : self.at]

    def varint(self):
        value = 0
        for shift in range(0, 70, 7):
            (byte,) = self.take(1)
            value |= (byte & 0x7F) << shift
            if byte < 0x80:
                return value
        raise AssertionError("a varint of over 10 bytes")

    def column(self, rows):
        return [self.varint() for _ in range(rows)]

    def split_column(self, rows):
        return [low + 256 * self.varint() for low in self.take(rows)]


def sums_of_signed(codes):
    return list(itertools.accumulate(-(code + 1) // 2 if code % 2 else code // 2 for code in codes))


class Message:
    """A protobuf message, by field number. Absent fields read as 0."""

    def __init__(self, data):
        self.repeated = defaultdict(list)
        source = Bytes(data)
        while source:
            number, wire_type = divmod(source.varint(), 8)
            assert wire_type in (0, 2)
            value = source.varint()
            self.repeated[number].append(source.take(value) if wire_type == 2 else value)

    def __getitem__(self, number):
        return (self.repeated[number] or [0])[-1]


def read_chunks(data, zstd):
    """`zstd` is the path of that program."""
    source = Bytes(data)
    magic, version, checksum = struct.unpack("<8sII", source.take(16))
    assert (magic, version, checksum) == (b"\x89RAWPRF\n", 2, zlib.crc32(data[:12]))
    while source:
        header = source.take(28)
        mark, tag, epoch, stored_size, size, stored_crc, crc = struct.unpack("<4s4s5I", header)
        stored = source.take(stored_size)
        assert (mark, crc, stored_crc) == (b"\xb7chk", zlib.crc32(header[:24]), zlib.crc32(stored))
        payload = subprocess.check_output([zstd, "--decompress"], input=stored)
        assert len(payload) == size
        yield Chunk(tag.decode("ascii"), epoch, payload)


def write_chunks(chunks, zstd):
    """The reverse of read_chunks, for tests that make a file of their own."""

    def checked(header):
        return header + struct.pack("<I", zlib.crc32(header))

    data = checked(b"\x89RAWPRF\n\2\0\0\0")
    for tag, epoch, payload in chunks:
        stored = subprocess.check_output([zstd], input=payload)
        numbers = struct.pack("<4I", epoch, len(stored), len(payload), zlib.crc32(stored))
        data += checked(b"\xb7chk" + tag.encode("ascii") + numbers) + stored
    return data


class RawFile:
    """A sample's thread, and a frame's owner unless it is a marker, are Messages."""

    def __init__(self, chunks):
        self.header = self.footer = None
        self.samples = []
        self.heap_changes = []
        self._epoch = -1
        for chunk in chunks:
            assert not self.footer, "DONE is the last chunk"
            if chunk.epoch != self._epoch:
                self._open_epoch(chunk)
            elif chunk.tag == "SMPL":
                self._read_samples(Bytes(chunk.payload))
            elif chunk.tag == "HEAP":
                self._read_heap(Message(chunk.payload))
            elif chunk.tag == "DONE":
                self.footer = Message(chunk.payload)
            elif chunk.tag in self._declared:
                for entry in map(Message, Message(chunk.payload).repeated[1]):
                    assert entry[1] >= 1
                    self._declared[chunk.tag][entry[1]] = entry

    def _open_epoch(self, chunk):
        assert chunk.tag == "HEAD" and chunk.epoch > self._epoch
        self._epoch = chunk.epoch
        self.header = Message(chunk.payload)
        self._declared = {tag: {} for tag in ("PROC", "THRD", "MAPP", "FNCI", "TAGS")}
        self._frames = {}
        self._stacks = {0: ()}
        self._living = set()

    def _read_heap(self, message):
        assert self.header[20], "Header.samples_memory"
        for change in map(Message, message.repeated[1]):
            kind, time, block, process, thread, stack, tags, size, weight, allocator = (
                change[field] for field in range(1, 11)
            )
            assert not self.heap_changes or time >= self.heap_changes[-1].time
            assert (block in self._living) == (kind == FREED)
            if kind == FREED:
                self._living.remove(block)
            else:
                process = self._declared["PROC"][process]
            if kind in (ALLOCATED, KEPT):
                self._living.add(block)
                assert 0 < size <= weight and stack
                assert tags == 0 or tags in self._declared["TAGS"]
                thread = self._declared["THRD"][thread] if thread or kind == ALLOCATED else None
            frames = self._stacks[stack]
            self.heap_changes.append(
                HeapChange(kind, time, block, process, thread, frames, size, weight, allocator)
            )

    def _read_frames(self, source, ids):
        columns = [source.column(len(ids)) for _ in range(2)]
        for frame_id, code, offset in zip(ids, *columns, strict=True):
            owner, kind = divmod(code, 4)
            table = self._declared["FNCI" if kind == PYTHON else "MAPP"]
            self._frames[frame_id] = Frame(kind, owner if kind == MARKER else table[owner], offset)

    def _read_stacks(self, source, first_frame, first_stack, count):
        """Returns the tips."""
        lengths, tips = [], []
        while count:
            lengths.append(source.varint())
            assert 1 <= lengths[-1] <= count
            count -= lengths[-1]
        new_frames, stack_ids, frame = itertools.count(first_frame), itertools.count(first_stack), 0
        for length, parent in zip(lengths, source.split_column(len(lengths)), strict=True):
            assert not tips or parent != tips[-1]
            stack = self._stacks[parent]
            for code in source.column(length):
                frame = next(new_frames) if code == 0 else frame + 1 if code == 1 else code - 2
                stack = (*stack, self._frames[frame])
                self._stacks[stack_id := next(stack_ids)] = stack
            tips.append(stack_id)
        return tips

    def _read_stack_ids(self, source, tips, count):
        gaps = [source.varint()]
        count -= gaps[0]
        while count:
            gaps.append(source.varint())
            count -= 1 + gaps[-1]
        codes = [None] * gaps[0]
        for code, gap in zip(source.split_column(len(gaps) - 1), gaps[1:], strict=True):
            codes += [code] + [None] * gap
        stack = highest = 0
        for code in codes:
            if code is None:
                stack = tips[bisect.bisect_right(tips, highest)]
            elif code:
                stack = code - 1
            highest = max(highest, stack)
            yield stack

    def _read_samples(self, source):
        assert source.take(2) == b"\0\2"
        first_frame, frames, first_stack, stacks, count = source.column(5)
        self._read_frames(source, range(first_frame, first_frame + frames))
        tips = self._read_stacks(source, first_frame, first_stack, stacks)
        threads = [self._declared["THRD"][each] for each in sums_of_signed(source.column(count))]
        assert all(thread[2] in self._declared["PROC"] for thread in threads)
        times = sums_of_signed(source.split_column(count))
        walls, wall = [], 0
        for earlier, later in itertools.pairwise([0, *times]):
            code = source.varint()
            wall = wall if code == 0 else later - earlier if code == 1 else code - 2
            walls.append(wall)
        cpus, states = source.column(count), source.column(count)
        assert all(tags == 0 or tags in self._declared["TAGS"] for tags in source.column(count))
        stacks = [self._stacks[stack] for stack in self._read_stack_ids(source, tips, count)]
        assert not source, "nothing follows the columns"
        self.samples += map(Sample, threads, times, walls, cpus, states, stacks)


def content_id(data):
    pages = -(-len(data) // 4096)
    chosen = range(pages) if pages <= 4096 else [i * (pages - 1) // 63 for i in range(64)]
    covered = b"".join(data[page * 4096 : (page + 1) * 4096] for page in chosen)
    return struct.pack("<QI", len(data), zlib.crc32(covered))
