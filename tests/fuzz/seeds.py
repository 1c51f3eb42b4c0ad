"""Makes seeds from the released files. Usage: seeds.py RELEASED-FOLDER SEEDS-FOLDER"""

import contextlib
import shutil
import sqlite3
import struct
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path


def bare_chunks(raw: bytes) -> Iterator[bytes]:
    """As fuzz_recording.c frames them, which leaves no room for large ones."""
    at = 16
    while at < len(raw):
        tag, size = struct.unpack_from("<4x4s4xI", raw, at)
        payload = subprocess.check_output(["zstd", "-d"], input=raw[at + 28 : at + 28 + size])
        if len(payload) < 1 << 16:
            yield tag + struct.pack("<H", len(payload)) + payload
        at += 28 + size


def main(released: Path, seeds: Path) -> None:
    for raw in released.glob("*.raw"):
        (seeds / "fuzz_recording" / raw.stem).write_bytes(b"".join(bare_chunks(raw.read_bytes())))
    for index in released.glob("*.symraw"):
        # Small pages, and no views, leave mutations less to waste themselves on.
        copy = shutil.copy(index, seeds / "fuzz_index")
        with contextlib.closing(sqlite3.connect(copy)) as database:
            views = database.execute("SELECT name FROM sqlite_schema WHERE type = 'view'")
            drops = "".join(f"DROP VIEW {name};" for (name,) in views.fetchall())
            database.executescript(f"{drops} PRAGMA page_size = 512; VACUUM")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
