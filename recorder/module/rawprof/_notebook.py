"""`%%rawprof`, which records a cell of a notebook and shows the report under it."""

import argparse
import ast
import contextlib
import html
import linecache
import os
import shlex
import shutil
import sqlite3
import subprocess
import sys
import sysconfig
import tempfile
import threading
from pathlib import Path
from typing import Any, List

from ._errors import RecordingError
from ._recorder import find_rec
from ._recording import record

# Once stacks start at the cell, only those of starting and stopping the recording have this file.
_OUTSIDE_THE_CELL = r"\b_notebook\.py"


def _run_tool(name: str, *arguments: str) -> bytes:
    """Runs symb or conv, passes its warnings on, and returns its output."""
    folder, rec = os.path.split(find_rec())
    # A wheel's rec is inside the package, and the others are among the installation's scripts.
    folders = [folder, sysconfig.get_path("scripts"), *os.get_exec_path()]
    program = shutil.which(rec.replace("rec", name), path=os.pathsep.join(folders))
    if not program:
        raise RecordingError(f"cannot find rawprof's {name}: put it on PATH, or beside rec")
    pipe = subprocess.PIPE
    with subprocess.Popen(
        [program, "-q", *arguments], stdin=pipe, stdout=pipe, stderr=pipe
    ) as tool:
        output, messages = tool.communicate()
    if tool.returncode:
        raise RecordingError(messages.decode(errors="replace").strip())
    sys.stderr.write(messages.decode(errors="replace"))
    return output


def _split(line: str) -> List[str]:
    words = shlex.shlex(line, posix=True)
    # Backslashes belong to patterns and to Windows paths.
    words.whitespace_split, words.escape, words.commenters = True, "", ""
    return list(words)


class _Report:
    """What the notebook shows. The frame keeps the report and the notebook from each other."""

    def __init__(self, page: str, height: int) -> None:
        self._frame = (
            f'<iframe title="rawprof report" sandbox="allow-scripts" srcdoc="{html.escape(page)}"'
            f' style="width: 100%; height: {height}px; border: 0"></iframe>'
        )

    def _repr_html_(self) -> str:
        return self._frame

    def __repr__(self) -> str:
        return "The report needs a notebook. To get it as a file, use %%rawprof -o FILE.html"


class CellProfiler:
    """`shell` is IPython's InteractiveShell."""

    def __init__(self, shell: Any) -> None:
        self._shell = shell
        self._parser = parser = argparse.ArgumentParser(
            prog="rawprof", epilog="Other options go to conv, such as --mode wall."
        )
        parser.add_argument("-r", "--rate", type=int, default=1000, help="samples a second")
        parser.add_argument("-o", "--output", metavar="FILE", help="also keep the report there")
        parser.add_argument("--height", type=int, default=640, help="of the report, in pixels")

    def run(self, line: str, cell: str) -> object:
        """Records the cell, and shows the report under it. `%%rawprof --help` lists the options."""
        shell = self._shell
        try:
            options, flags = self._parser.parse_known_args(_split(line))
        except SystemExit:
            return None  # The parser has said why.
        # A wrong flag is worth knowing of before a long cell has run.
        _run_tool("conv", *flags, "--version")

        # Each line keeps the number that it has in the notebook.
        body = cell.lstrip("\r\n")
        blank_lines = "\n" * cell.count("\n", 0, len(cell) - len(body))
        source = f"# %%rawprof {line}\n{blank_lines}{shell.transform_cell(body)}"
        name = shell.compile.cache(source, self._cell_number())
        module = shell.transform_ast(ast.parse(source, name))
        has_value = module.body and isinstance(module.body[-1], ast.Expr)
        last = (
            ast.Expression(module.body.pop().value) if has_value else ast.parse("None", mode="eval")
        )
        statements, value = shell.compile(module, name, "exec"), shell.compile(last, name, "eval")

        with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as afterwards:
            raw = Path(folder, "cell.raw")
            with record(raw, rate=options.rate):
                # A cell that fails, or is interrupted for taking too long, gets its report too.
                afterwards.callback(self._show, raw, name, options, flags)
                exec(statements, shell.user_global_ns, shell.user_ns)
                return eval(value, shell.user_global_ns, shell.user_ns)

    def _cell_number(self) -> int:
        return len(self._shell.history_manager.input_hist_raw) - 1

    def _show(self, raw: Path, name: str, options: argparse.Namespace, flags: List[str]) -> None:
        path = str(raw.with_suffix(".symraw"))
        _run_tool("symb", str(raw))
        with contextlib.closing(sqlite3.connect(path)) as index, index:
            index.execute("UPDATE recording SET command = ?", (f"In[{self._cell_number()}]",))
            if not _start_stacks_at_cell(index, name):
                print("rawprof: the cell ended before its first sample", file=sys.stderr)
                return
            _drop_kernel_threads(index)
            _drop_kernel_tasks(index)
            self._add_cells(index, name)
        page = _run_tool("conv", path, "--to", "html", "--ignore", _OUTSIDE_THE_CELL, *flags)
        report = _Report(page.decode(), options.height)
        self._shell.display_pub.publish(*self._shell.display_formatter.format(report))
        if options.output:
            Path(options.output).write_bytes(page)

    def _add_cells(self, index: sqlite3.Connection, recorded: str) -> None:
        """symb cannot read cells, which are in no file. IPython knows their text and numbers."""
        for file, name in index.execute("SELECT id, file FROM source_files").fetchall():
            _, label = self._shell.compile.format_code_name(name) or (None, None)
            # The call of the magic is a cell too, with the number of the one that it records.
            if not label or (label == f"In[{self._cell_number()}]" and name != recorded):
                continue
            for table in "frames", "functions":
                index.execute(f"UPDATE {table} SET file = ? WHERE file = ?", (label, name))
            index.execute(
                "REPLACE INTO source_files (id, file, is_python, path) VALUES (?, ?, 1, ?)",
                (file, label, label),
            )
            lines = (line.rstrip("\r\n").expandtabs() for line in linecache.getlines(name))
            index.executemany(
                "REPLACE INTO source_lines VALUES (?, ?, ?)",
                ((file, number, text) for number, text in enumerate(lines, 1)),
            )


def _start_stacks_at_cell(index: sqlite3.Connection, name: str) -> bool:
    """Leaves out the frames by which the kernel gets to a cell. False if it has no stacks."""
    changed = index.execute(
        """UPDATE stacks SET parent_id = NULL WHERE location_id IN (
            SELECT location_id FROM frames JOIN functions ON functions.id = function_id
            WHERE functions.file = ? AND name = '<module>')""",
        (name,),
    )
    return changed.rowcount > 0


def _drop_kernel_threads(index: sqlite3.Connection) -> None:
    drop = "DELETE FROM samples WHERE thread_id IN (SELECT id FROM threads WHERE {})"
    index.execute(drop.format("name LIKE 'ZMQbg/%'"))
    for thread in threading.enumerate():
        makers = (type(thread), getattr(thread, "_target", None))
        packages = {str(getattr(maker, "__module__", "")).split(".")[0] for maker in makers}
        if packages & {"ipykernel", "IPython", "zmq"} and thread is not threading.current_thread():
            index.execute(drop.format("tid = ?"), (thread.native_id,))


def _drop_kernel_tasks(index: sqlite3.Connection) -> None:
    """The loop on the cell's own thread is the kernel's, as are those on the dropped threads."""
    index.execute(
        """DELETE FROM task_samples WHERE task_id IN (
            SELECT tasks.id FROM tasks JOIN threads ON threads.id = thread_id
            WHERE tid = ? OR thread_id NOT IN (SELECT thread_id FROM samples))""",
        (threading.get_native_id(),),
    )
