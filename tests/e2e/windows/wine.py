"""Windows programs, run under Wine."""

import subprocess

from harness import CHECKOUT, TOOLS, Recording, require_tool, unavailable

BUILD = CHECKOUT / "build/windows"
MINGW = "x86_64-w64-mingw32-gcc"


def windows_path(path):
    return "Z:" + str(path).replace("/", "\\")


def find_python(name):
    path = TOOLS / "windows" / f"python-{name}" / "python.exe"
    return path if path.exists() else unavailable(f"Python {name} for Windows")


class Wine:
    """Runs commands in a Workspace. `symb` and `conv` of a Recording are those of Linux."""

    def __init__(self, workspace, prefix):
        self.workspace = workspace
        self._prefix = prefix
        self.bin = BUILD / "bin"
        workspace.env.update(
            WINEPREFIX=str(prefix),
            WINEDEBUG="-all",
            WINEDLLOVERRIDES="mscoree,mshtml=;winedbg.exe=d;ucrtbase=n,b",
            LC_ALL="C.UTF-8",
            PYTHONUTF8="1",
            PYTHONIOENCODING="utf-8",
        )

    def _command(self, words):
        if words[0] in ("rec", "symb", "conv"):
            words = (self.bin / f"{words[0]}.exe", *words[1:])
        for word in words:
            # conda-forge keeps the DLLs of Python's modules apart.
            if getattr(word, "name", "") == "python.exe" and (word.parent / "Library").exists():
                self.workspace.env["WINEPATH"] = windows_path(word.parent / "Library/bin")
        spelled = (windows_path(w) if hasattr(w, "parts") else w for w in words)
        return (require_tool("wine"), *spelled)

    def run(self, *words, **options):
        return self.workspace.run(*self._command(words), **options)

    def start(self, *words, **options):
        return self.workspace.start(*self._command(words), stdin=subprocess.PIPE, **options)

    def record(self, *command, rate=500, flags=(), **options):
        result = self.run("rec", "-r", rate, *flags, "--", *command, **options)
        return self.recording("run.raw", result)

    def recording(self, name, result=None):
        recording = Recording(self.workspace, self.workspace / name, result)
        # The drives Z: and C:.
        recording.symb_flags = ("--sysroot", "/", "--sysroot", self._prefix / "drive_c")
        return recording

    def compile(self, source, *flags, output):
        return self.workspace.compile(source, *flags, output=output, compiler=MINGW)
