"""Exercises much of the standard library, in Python and in C. Usage: library_tour.py SECONDS

Its stacks are many, deep and varied. The only known answer is that each starts at the entry point.
"""

import ast
import collections
import difflib
import glob
import hashlib
import itertools
import json
import os
import pickle
import re
import sys
import time
import tokenize
import zlib


def study(path):
    with tokenize.open(path) as file:
        source = file.read()
    tree = ast.parse(source)
    compile(tree, path, "exec")
    outline = ast.dump(tree)
    pickle.loads(pickle.dumps(tree))
    words = collections.Counter(re.findall(r"[A-Za-z_]\w+", source))
    json.loads(json.dumps(words, sort_keys=True, indent=1))
    difflib.get_close_matches("profile", sorted(words)[:200])
    hashlib.sha256(zlib.compress(outline.encode())).hexdigest()


def main():
    sys.setrecursionlimit(5000)
    deadline = time.process_time() + float(sys.argv[1])
    modules = sorted(glob.glob(os.path.join(os.path.dirname(os.__file__), "[a-z]*.py")))
    for path in itertools.cycle(modules):
        if time.process_time() >= deadline:
            return
        study(path)


main()
