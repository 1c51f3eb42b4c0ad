"""Print the table of CPython layouts from the include folders of real interpreters.

    rows.py INCLUDE... > recorder/python/linux/layout_rows.c
    rows.py --cc "x86_64-w64-mingw32-gcc -mlong-double-64" --run wine INCLUDE... > .../layout_rows.c

Give the newest release that has each layout: a row also serves the releases before it.
For Windows, the flag makes `long double` what it is to the compiler that CPython is built with.
The headers of an ordinary build also describe the free-threaded one: write INCLUDE:t for that.
"""

import argparse
import re
import shlex
import subprocess
import tempfile
import textwrap
from pathlib import Path

SOURCE = Path(__file__).with_name("print_layout.c")

HEAD = """\
/* Printed by tests/layout/rows.py from CPython's headers. A member that is left out is 0. */
#include "recorder/python/layouts.h"

/* clang-format off */
const struct layout_row layout_rows[] = {
"""

TAIL = """\
};
/* clang-format on */

const size_t layout_row_count = ARRAY_COUNT(layout_rows);
"""

Row = dict[str, str]


def print_row(include: Path, cc: str = "cc", run: str = "") -> str:
    """What print_layout.c prints with these headers."""
    with tempfile.TemporaryDirectory() as folder:
        program = str(Path(folder, "print_layout.exe"))
        includes = [f"-I{include}", f"-I{include / 'internal'}", f"-I{include}/internal/mimalloc"]
        subprocess.run([*shlex.split(cc), "-w", *includes, str(SOURCE), "-o", program], check=True)
        return subprocess.check_output([*shlex.split(run), program], text=True)


def parse_rows(text: str) -> list[Row]:
    """The rows of a table, or a printed row. Published members are named `published.MEMBER`."""
    rows = []
    for row in text.split("{.layout")[1:]:
        layout, _, published = row.partition(".published")
        member = re.compile(r"\.(\w+) = ([-\w]+),")
        places = {f"published.{name}": place for name, place in member.findall(published)}
        opcodes = {"opcodes": "".join(re.findall(r'"(\w+)"', layout))}
        rows.append(dict(member.findall(layout)) | opcodes | places)
    return rows


def order(row: Row) -> tuple[int, bool]:
    """The version, and whether the build is free-threaded."""
    return int(row["version"], 16), "is_free_threaded" in row


def fill(printed: str) -> str:
    """Several members a line."""
    words = printed.replace(" = ", "\0=\0").split()
    text = textwrap.fill(
        " ".join(words),
        100,
        initial_indent=" " * 4,
        subsequent_indent=" " * 8,
        break_on_hyphens=False,
        break_long_words=False,
    )
    return text.replace("\0", " ") + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cc", default="cc", help="the compiler, with any flags")
    parser.add_argument("--run", default="", help="what runs the compiled program")
    parser.add_argument("includes", nargs="+", metavar="INCLUDE")
    args = parser.parse_args()
    rows = []
    for include in args.includes:
        flag = " -DPy_GIL_DISABLED" if include.endswith(":t") else ""
        rows.append(print_row(Path(include.removesuffix(":t")), args.cc + flag, args.run))
    rows.sort(key=lambda printed: order(parse_rows(printed)[0]))
    print(HEAD + "".join(map(fill, rows)) + TAIL, end="")


if __name__ == "__main__":
    main()
