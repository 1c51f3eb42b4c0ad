"""A temporary folder that every user can read, for workspaces and for copies.

Root's checkout and interpreters often lie in a folder that is closed to others, and so does
pytest's own tmp_path.
"""

import os
import re
import shutil
import stat
import tempfile
from pathlib import Path

from .places import BIN, SAMPLES, WORKLOADS

SANITIZER_REPORT = re.compile(r"ERROR: \w+Sanitizer|: runtime error: ")

_NOT_NEEDED = shutil.ignore_patterns(
    "test", "idlelib", "site-packages", "config-*", "share", "include", "*.a", "*.opt-?.pyc"
)


def _is_public(path):
    return all(folder.stat().st_mode & stat.S_IXOTH for folder in path.resolve().parents)


class Stage:
    def __init__(self):
        self.root = Path(tempfile.mkdtemp(prefix="rawprof-tests-"))
        self.root.chmod(0o755)
        self._copies = {}
        self._reports = self.new_folder("sanitizers")
        self._reports.chmod(0o1777)

    def sanitizer_settings(self):
        """The variables that send reports to files. The sampler's standard error is /dev/null."""
        option = f"log_path='{self._reports / 'report'}'"
        return {
            name: f"{os.environ.get(name, '')}:{option}"
            for name in ("ASAN_OPTIONS", "UBSAN_OPTIONS")
        }

    def take_sanitizer_reports(self):
        """Returns the text of the reports that were written since the last call."""
        reports = []
        for file in self._reports.iterdir():
            reports.append(file.read_text(errors="replace"))
            file.unlink()
        return "\n".join(filter(SANITIZER_REPORT.search, reports))

    def new_folder(self, name):
        folder = Path(tempfile.mkdtemp(prefix=f"{name}-", dir=self.root))
        folder.chmod(0o755)
        return folder

    def publish_folder(self, folder):
        """Returns `folder`, or a copy if other users cannot reach it."""
        if _is_public(folder / "content"):
            return folder
        if folder not in self._copies:
            copy = self.new_folder("copy") / folder.name
            shutil.copytree(folder, copy, symlinks=True, ignore=_NOT_NEEDED)
            self._copies[folder] = copy
        return self._copies[folder]

    def publish(self, path):
        """Does the same for a built command, a workload or a sample. Other paths are kept."""
        for folder in (BIN, WORKLOADS, SAMPLES):
            if path.is_relative_to(folder):
                return self.publish_folder(folder) / path.relative_to(folder)
        return path

    def remove(self):
        shutil.rmtree(self.root, ignore_errors=True)
