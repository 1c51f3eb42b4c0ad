"""Source text, from rec.exe through the symb of either system."""

import pytest

from test_source_text import HOT, SPIN, saved
from wine import find_python


@pytest.mark.parametrize("version", ["3.8", "3.12"])
def test_a_file_as_windows_saves_it(wine, version):
    text = f"# coding: cp1252\n{SPIN}spin(0.5)\n".replace("\n", "\r\n")
    (wine.workspace / "app.py").write_bytes(text.encode("cp1252"))
    recording = wine.record(find_python(version), "app.py")
    lines = saved(recording, "app.py")
    assert lines[5] == "    # Warm-up, caf\u00e9"
    assert lines[7] == HOT
    recording.index.unlink()
    wine.run("symb", "run.raw")
    assert saved(recording, "app.py") == lines
