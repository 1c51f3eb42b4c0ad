"""A raw file, and what symb and conv make of it."""

import contextlib
import functools
import sqlite3

from .profile import Profile


class Recording:
    """`raw` is the file. `stdout`, `summary` (standard error) and `status` are those of rec."""

    symb_flags = ()

    def __init__(self, workspace, raw, result=None):
        self.workspace = workspace
        self.raw = raw
        self.stdout = result and result.stdout
        self.summary = result and result.stderr
        self.status = result and result.returncode

    @functools.cached_property
    def index(self):
        """The path of the index, which symb writes on first use."""
        index = self.raw.with_suffix(".symraw")
        self.workspace.run("symb", self.raw, "--symbols", index, *self.symb_flags)
        return index

    def query(self, sql, *parameters):
        """Returns the rows that the index gives."""
        uri = f"{self.index.as_uri()}?mode=ro"
        with contextlib.closing(sqlite3.connect(uri, uri=True)) as database:
            return database.execute(sql, parameters).fetchall()

    def convert(self, to, *flags):
        """Returns the bytes that conv writes."""
        return self.workspace.run("conv", "--to", to, self.index, *flags, text=False).stdout

    def folded(self, *flags):
        """Returns the Profile that conv --to folded describes."""
        return Profile.parse(self.convert("folded", *flags).decode())
