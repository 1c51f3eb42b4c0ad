"""Prints each code object of a folder's files that the program argv[1] finds not to fit its file.

Usage: fit_library.py PROGRAM [FOLDER], by default the standard library. The last line counts all.
"""

import ast
import os
import struct
import subprocess
import sys
import warnings

LINE_FORMAT = (sys.version_info >= (3, 10)) + (sys.version_info >= (3, 11))


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def pack(code, path):
    name = getattr(code, "co_qualname", code.co_name)
    table = code.co_linetable if LINE_FORMAT else code.co_lnotab
    texts = {0x12: name.encode(), 0x1A: os.fsencode(path), 0x32: table}
    packed = b"".join(bytes([tag]) + varint(len(text)) + text for tag, text in texts.items())
    packed += b"\x20" + varint(code.co_firstlineno) + b"\x28" + varint(LINE_FORMAT)
    return struct.pack("<I", len(packed)) + packed


def walk(code):
    yield code
    for constant in code.co_consts:
        if isinstance(constant, type(code)):
            yield from walk(constant)


warnings.simplefilter("ignore")
places, packed = [], []
for folder, folders, names in os.walk((sys.argv[2:] or [os.path.dirname(os.__file__)])[0]):
    folders[:] = sorted(set(folders) - {"site-packages", "test", "tests"})
    for path in (os.path.join(folder, name) for name in names if name.endswith(".py")):
        with open(path, "rb") as file:
            text = file.read()
        for code in walk(compile(text, path, "exec")) if ast.parse(text).body else ():
            places.append(f"{path}:{code.co_firstlineno} {code.co_name}")
            packed.append(pack(code, path if code.co_name == "<module>" else ""))

fits = subprocess.check_output([sys.argv[1]], input=b"".join(packed)).split()
for place, fit in zip(places, fits):
    if fit == b"0":
        print(place)
print(len(fits))
