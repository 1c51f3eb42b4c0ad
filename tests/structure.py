"""Checks files against the dependency rules of docs/architecture.md, and prints each breach.

Usage, from the root of the checkout: structure.py FILE...
With a CMakeLists.txt among the files, the commands in build/bin are checked too.
"""

import graphlib
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

ROOT_FOLDERS = [
    ".ci",
    "convert",
    "docs",
    "formats",
    "recorder",
    "samples",
    "schema",
    "symbolizer",
    "tests",
]
ROOT_FILES = re.compile(r"README\.md|LICENSE|CMakeLists\.txt|.*\.cmake|pyproject\.toml|\..*")

# The first folder that holds a file says what it may include.
MAY_INCLUDE = {
    "formats/base/": ("formats/base/",),
    "formats/": ("formats/", "schema/"),
    "recorder/": ("recorder/", "formats/base/", "formats/object/", "formats/raw/", "schema/"),
    "symbolizer/": ("symbolizer/", "formats/", "schema/"),
    "convert/": ("convert/", "formats/", "schema/"),
    "samples/": (),
}
TOOLS = {"convert", "formats", "recorder", "symbolizer"}
SYSTEM_FOLDERS = {"linux", "posix", "windows"}
ARCH_FOLDERS = {"arch", "x86_64", "aarch64"}
# Windows is built for x86-64 alone.
X86_FOLDERS = {"windows", "pe"}
MAY_NOT_LINK = {"rec": ("libdwarf", "libsqlite3"), "symb": ("libdw",)}

INCLUDE = re.compile(r'\s*#\s*include\s*"(.*)"')
PLATFORM_TEST = re.compile(
    r"\s*#\s*(?:el)?if.*\b_*(WIN(?:32|64)|MINGW(?:32|64)|CYGWIN|MSC_VER|linux|unix|APPLE|FreeBSD"
    r"|x86_64|i386|aarch64)_*\b"
)
# What only one architecture has: its header or folder, registers, ELF constants and system calls.
ARCH_WORD = re.compile(
    r"\b(?:(?:x86_64|aarch64)(?:\.h|/)|REGISTER_(?:R[A-D]X|R[SD]I|R[BSI]P|[RX]\d+)\b|orig_rax|fs_base"
    r"|EM_X86_64|R_(?:X86_64|AARCH64)_\w+|AARCH64_\w+|PTRACE_[GS]ETREGS\b|asm/ptrace\.h"
    r"|SYS_(?:open|poll|select|pause|epoll_wait|v?fork|stat|pipe|dup2)\b)"
    r"|(?:->|\.)(?:r[a-d]x|r[sd]i|r[bsi]p|regs)\b|\b1U? << REGISTER_\w+"
)


def is_per_system(path: str) -> bool:
    return not SYSTEM_FOLDERS.isdisjoint(PurePosixPath(path).parts)


def must_suit_every_arch(path: str) -> bool:
    """Only the recorder depends on its processor. The other tools read the files of them all."""
    folders = PurePosixPath(path).parts
    return folders[0] == "recorder" and (ARCH_FOLDERS | X86_FOLDERS).isdisjoint(folders)


def check_place(path: str) -> Iterator[str]:
    top, _, rest = path.partition("/")
    if not (top in ROOT_FOLDERS if rest else ROOT_FILES.fullmatch(top)):
        yield f"{path}: {top} does not belong in the root"


def check_line(path: str, folder: str, line: str) -> Iterator[str]:
    if platform := PLATFORM_TEST.match(line):
        yield f"tests for {platform[1]}: let CMake choose a file instead"
    elif must_suit_every_arch(path) and (word := ARCH_WORD.search(line)):
        yield f"{word[0]} is not for every architecture: go through recorder/arch/"
    elif include := INCLUDE.match(line):
        header = include[1]
        if ".." in header or not header.startswith(MAY_INCLUDE[folder]):
            yield f"{folder} may not include {header}"
        elif is_per_system(header) and not is_per_system(path):
            yield f"shared code may not include {header}"


def check_source(path: str) -> Iterator[str]:
    folder = next((folder for folder in MAY_INCLUDE if path.startswith(folder)), None)
    if folder and path.endswith((".c", ".h")):
        for number, line in enumerate(Path(path).read_text("utf-8").splitlines(), 1):
            yield from (f"{path}:{number}: {breach}" for breach in check_line(path, folder, line))


def check_circles(tool: str) -> Iterator[str]:
    """A source file depends on those whose headers it includes, and a folder on other folders.

    The top of a tool holds both its main program and what all its folders share, and a system's
    folder implements the headers of the one above. So only folders side by side are compared.
    """
    files: dict[str, set[str]] = {}
    folders: dict[str, set[str]] = {}
    for path in sorted(Path(tool).rglob("*.[ch]")):
        for header in map(Path, INCLUDE.findall(path.read_text("utf-8"))):
            source = header.with_suffix(".c")
            if path.suffix == ".c" and source != path:
                files.setdefault(str(path), set()).add(str(source))
            if min(len(path.parts), len(header.parts)) > 2 and path.parts[:2] != header.parts[:2]:
                here, there = ("/".join(file.parts[:2]) + "/" for file in (path, header))
                folders.setdefault(here, set()).add(there)
    for graph in files, folders:
        try:
            graphlib.TopologicalSorter(graph).prepare()
        except graphlib.CycleError as error:
            yield "a circle: " + " includes ".join(reversed(error.args[1]))


def check_links() -> Iterator[str]:
    for command, libraries in MAY_NOT_LINK.items():
        path = f"build/bin/{command}"
        needed = subprocess.check_output(["readelf", "--dynamic", path], text=True)
        yield from (f"{path}: may not link {name}" for name in libraries if f"[{name}." in needed)


def main(paths: list[str]) -> int:
    breaches = [breach for path in paths for breach in (*check_place(path), *check_source(path))]
    for tool in sorted({path.partition("/")[0] for path in paths} & TOOLS):
        breaches += check_circles(tool)
    if any(path.endswith("CMakeLists.txt") for path in paths):
        breaches += check_links()
    for breach in breaches:
        print(breach)
    return 1 if breaches else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
