"""Zooms into the Mandelbrot set and saves fractal.png. Usage: fractal.py LIBFRACTAL [FRAMES]

Python calls C to compute each frame, and C calls Python back to colour each row. The profile shows
both directions, a C function that the compiler inlined, and time in sorting and in zlib.
"""

import colorsys
import ctypes
import struct
import sys
import zlib
from collections.abc import Sequence
from pathlib import Path

SIZE = 400
LIMIT = 600
SEAHORSE_VALLEY = (-0.743643887, 0.131825904)

RowCallback = ctypes.CFUNCTYPE(None, ctypes.POINTER(ctypes.c_uint16))


def colour(count: int) -> bytes:
    # This runs for every pixel. Find it in the profile, then try functools.lru_cache on it.
    if count == LIMIT:
        return bytes(3)
    red, green, blue = colorsys.hsv_to_rgb(count / 150 % 1, 0.7, 1)
    return bytes((int(red * 255), int(green * 255), int(blue * 255)))


class Frame:
    def __init__(self) -> None:
        self.rows: list[bytes] = []
        self.counts: list[int] = []

    def render(self, library: ctypes.CDLL, span: float) -> None:
        view = map(ctypes.c_double, (*SEAHORSE_VALLEY, span))
        if library.render_rows(*view, SIZE, LIMIT, RowCallback(self.paint_row)) < 0:
            raise MemoryError

    def paint_row(self, row: Sequence[int]) -> None:
        counts = row[:SIZE]
        self.counts += counts
        self.rows.append(b"".join(map(colour, counts)))

    def median_count(self) -> int:
        return sorted(self.counts)[len(self.counts) // 2]

    def to_png(self) -> bytes:
        header = struct.pack(">IIBBBBB", SIZE, SIZE, 8, 2, 0, 0, 0)
        pixels = zlib.compress(b"".join(b"\0" + row for row in self.rows), 9)
        chunks = (b"IHDR" + header, b"IDAT" + pixels, b"IEND")
        return b"\x89PNG\r\n\x1a\n" + b"".join(
            struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
            for chunk in chunks
        )


def main(library_path: str, frames: str = "8") -> None:
    library = ctypes.CDLL(library_path)
    for zoom in range(int(frames)):
        frame = Frame()
        frame.render(library, 3 / 3**zoom)
        Path("fractal.png").write_bytes(frame.to_png())
        print(f"zoom {3**zoom}x: a median of {frame.median_count()} iterations a pixel")


if __name__ == "__main__":
    main(*sys.argv[1:])
