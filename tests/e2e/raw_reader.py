"""A reader of finished, undamaged raw files, written from docs/raw-format.md and raw.proto alone.

It shares nothing with the product, so it keeps the specification honest. It asserts every rule
that it relies on.
"""

import itertools
import struct
import subprocess
import zlib
from collections import defaultdict, namedtuple

Chunk = namedtuple("Chunk", "tag epoch payload")
Frame = namedtuple("Frame", "kind owner offset")
Sample = namedtuple("Sample", "thread time wall cpu state frames")

EXACT, RETURN, PYTHON, MARKER = range(4)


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

    def signed_column(self, rows):
        return [-(code + 1) // 2 if code % 2 else code // 2 for code in self.column(rows)]

    def delta_column(self, rows):
        return list(itertools.accumulate(self.signed_column(rows)))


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
    assert (magic, version, checksum) == (b"\x89RAWPRF\n", 1, zlib.crc32(data[:12]))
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

    data = checked(b"\x89RAWPRF\n\1\0\0\0")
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
        self._epoch = -1
        for chunk in chunks:
            assert not self.footer, "DONE is the last chunk"
            if chunk.epoch != self._epoch:
                self._open_epoch(chunk)
            elif chunk.tag == "SMPL":
                self._read_samples(Bytes(chunk.payload))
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

    def _read_stacks(self, source, frame_ids, stack_ids):
        columns = [source.column(len(frame_ids)) for _ in range(3)]
        for frame_id, kind, owner, offset in zip(frame_ids, *columns, strict=True):
            table = self._declared["FNCI" if kind == PYTHON else "MAPP"]
            self._frames[frame_id] = Frame(kind, owner if kind == MARKER else table[owner], offset)
        columns = [source.column(len(stack_ids)) for _ in range(2)]
        for stack_id, distance, frame_id in zip(stack_ids, *columns, strict=True):
            self._stacks[stack_id] = (*self._stacks[stack_id - distance], self._frames[frame_id])

    def _read_samples(self, source):
        first_frame, frames, first_stack, stacks, count = source.column(5)
        self._read_stacks(
            source,
            range(first_frame, first_frame + frames),
            range(first_stack, first_stack + stacks),
        )
        threads = [self._declared["THRD"][thread] for thread in source.delta_column(count)]
        assert all(thread[2] in self._declared["PROC"] for thread in threads)
        steps = source.signed_column(count)
        times = itertools.accumulate(steps)
        walls = map(sum, zip(steps, source.signed_column(count), strict=True))
        cpus, states = source.column(count), source.column(count)
        stacks = [self._stacks[stack] for stack in source.delta_column(count)]
        assert all(tags == 0 or tags in self._declared["TAGS"] for tags in source.column(count))
        assert not source, "nothing follows the twelve columns"
        self.samples += map(Sample, threads, times, walls, cpus, states, stacks)


def content_id(data):
    pages = -(-len(data) // 4096)
    chosen = range(pages) if pages <= 4096 else [i * (pages - 1) // 63 for i in range(64)]
    covered = b"".join(data[page * 4096 : (page + 1) * 4096] for page in chosen)
    return struct.pack("<QI", len(data), zlib.crc32(covered))
