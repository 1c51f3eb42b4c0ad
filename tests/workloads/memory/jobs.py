"""Fixed amounts of work, for measuring --memory. Usage: jobs.py JOB|SCRIPT

Prints "seconds S", the time that the work took, imports included.
"""

import runpy
import sys
import time


def library():
    """Parses, prints, packs and unpacks the standard library's sources."""
    import ast
    import json
    import pathlib
    import zlib

    for path in sorted(pathlib.Path(ast.__file__).parent.glob("*.py")) * 2:
        source = ast.unparse(ast.parse(path.read_bytes()))
        zlib.compress(source.encode())
        json.loads(json.dumps(source.split()))


def pandas():
    """Reads a table, applies a function to each row, and groups them."""
    import io

    import pandas as pd

    lines = (f"{i % 5000},{i % 89}.25,{'abc'[i % 3]}" for i in range(200000))
    table = pd.read_csv(io.StringIO("\n".join(("shop,price,kind", *lines))), engine="python")
    table["tax"] = table.apply(lambda row: row["price"] * ord(row["kind"]) / 500, axis=1)
    table.groupby("shop").apply(lambda rows: rows.tax.max() - rows.tax.min())


def objects():
    """Only allocates: tuples, lists and strings, a thousand of each at a time."""
    for _ in range(25000):
        [(i, [i], str(i)) for i in range(1000)]


def tightest():
    """The worst case: one allocation and one free in as few instructions as Python allows."""
    byte = b"a"
    for _ in range(400000):
        for _ in range(250):
            byte + byte


JOBS = {job.__name__: job for job in (library, pandas, objects, tightest)}
name = sys.argv.pop(1)
start = time.perf_counter()
JOBS[name]() if name in JOBS else runpy.run_path(name, run_name="__main__")
print(f"seconds {time.perf_counter() - start:.6f}")
