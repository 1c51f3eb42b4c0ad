"""What reading tasks costs rec, beside one busy task.

Usage: python tests/bench/task_cost.py [PYTHON]

The goal is under 10 % of a core with 10,000 idle tasks, at 100 Hz.
"""

import resource
import subprocess
import sys
import tempfile
from pathlib import Path

REC = Path(__file__).resolve().parents[2] / "build" / "bin" / "rec"
SECONDS = 10
PROGRAM = """
import asyncio, sys
async def main():
    never = asyncio.Event()
    idle = [asyncio.create_task(never.wait()) for _ in range(int(sys.argv[1]))]
    await asyncio.sleep(0.01)
    print(flush=True)
    while True:
        sum(range(20000))
        await asyncio.sleep(0.001)
asyncio.run(main())
"""


def children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def record(pid: int, *flags: str) -> tuple[float, int]:
    """Percent of a core, and the file's bytes."""
    with tempfile.TemporaryDirectory() as folder:
        raw = Path(folder, "run.raw")
        before = children_cpu()
        command = [str(REC), "-q", "-p", str(pid), "-d", str(SECONDS), "-o", str(raw), *flags]
        subprocess.run(command, check=True)
        return 100 * (children_cpu() - before) / SECONDS, raw.stat().st_size


def main(python: str = sys.executable) -> None:
    for count in (100, 10_000):
        with subprocess.Popen(
            [python, "-c", PROGRAM, str(count)], stdout=subprocess.PIPE
        ) as program:
            try:
                assert program.stdout and program.stdout.readline()
                bare_cpu, bare_size = record(program.pid, "--no-tasks")
                cpu, size = record(program.pid)
            finally:
                program.kill()
        print(
            f"{count:6} idle tasks: {cpu - bare_cpu:+.1f} % of a core, {size - bare_size:+} bytes"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
