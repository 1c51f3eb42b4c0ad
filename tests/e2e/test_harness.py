"""The checks that every other test relies on can fail."""

import pytest

FAULTS = {
    "address": ("char *volatile p = malloc(1); return p[argc];", "heap-buffer-overflow"),
    "undefined": ("return 2147483647 + argc;", "signed integer overflow"),
}


@pytest.mark.parametrize("sanitizer", FAULTS)
def test_a_report_is_noticed_from_a_process_without_standard_error(workspace, stage, sanitizer):
    fault, report = FAULTS[sanitizer]
    source = workspace / "faulty.c"
    source.write_text(f"#include <stdlib.h>\nint main(int argc, char **argv) {{ {fault} }}")
    program = workspace.compile(source, "-O0", f"-fsanitize={sanitizer}")
    workspace.run("sh", "-c", '"$0" 2>/dev/null; true', program)
    assert report in stage.take_sanitizer_reports()
