"""load, enrich and summarize each keep their result until the end.

Usage: pandas_job.py ROWS [tracemalloc]

With `tracemalloc` it prints the bytes that each has left, as tracemalloc counts them.
"""

import io
import json
import sys
import tracemalloc

import numpy as np
import pandas as pd


def load(count):
    text = "".join(f"user-{i % 9000},{i % 97}.5,order number {i}\n" for i in range(count))
    return pd.read_csv(io.StringIO(text), names=["user", "amount", "note"], dtype=object)


def enrich(rows):
    amounts = rows.amount.astype(float)
    return pd.DataFrame({f"power_{n}": np.power(amounts, n) for n in range(12)}).to_dict("list")


def summarize(rows):
    return pd.concat([rows.groupby("user").cumcount() * n for n in range(20)], axis=1)


def job(count):
    """Returns the results, and the traced bytes after each step."""
    rows = load(count)
    loaded = tracemalloc.get_traced_memory()[0]
    powers = enrich(rows)
    enriched = tracemalloc.get_traced_memory()[0]
    counts = summarize(rows)
    return (rows, powers, counts), loaded, enriched, tracemalloc.get_traced_memory()[0]


job(10)  # What pandas imports and caches on first use is not to count.
if "tracemalloc" in sys.argv:
    tracemalloc.start()
KEPT, *sizes = job(int(sys.argv[1]))
left = {"load": sizes[0], "enrich": sizes[1] - sizes[0], "summarize": sizes[2] - sizes[1]}
print(json.dumps(left))
