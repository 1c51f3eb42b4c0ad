"""Debian's kernel under qemu. It has no network, and sees the host's /usr and the stage.

Only rec and the programs that it records are emulated. symb and conv run on the host, where the
same paths name the same files.
"""

import shlex
import shutil
import subprocess
from pathlib import Path

from harness import CHECKOUT, TOOLS, WORKLOADS, Recording, Workspace, require_tool, unavailable
from harness.places import BIN

KERNEL = TOOLS / "kernel"
AS_NOBODY = ("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups")


def _make_initramfs(workspace):
    busybox = require_tool("busybox")
    for file in (busybox, *KERNEL.glob("*.ko")):
        shutil.copy(file, workspace.path)
    shutil.copy(Path(__file__).with_name("init.sh"), workspace / "init")
    names = "\n".join(file.name for file in workspace.path.iterdir())
    workspace.run(busybox, "cpio", "-o", "-H", "newc", "-F", "initramfs", input=names)
    return workspace / "initramfs"


class Machine:
    """`copies` is a folder with rec, the package rawprof, and the workloads."""

    def __init__(self, stage):
        if not (KERNEL / "vmlinuz").exists():
            unavailable("Debian's kernel")
        self._stage = stage
        self._workspace = Workspace(stage)
        self.copies = stage.new_folder("copies")
        shutil.copy(BIN / "rec", self.copies)
        for folder in (WORKLOADS, CHECKOUT / "recorder" / "module"):
            shutil.copytree(folder, self.copies, dirs_exist_ok=True)
        self._qemu = self._workspace.start(
            *(require_tool("qemu-system-x86_64"), "-nodefaults", "-no-reboot", "-display", "none"),
            *("-nic", "none", "-accel", "tcg", "-m", 1024, "-smp", 2),
            *("-kernel", KERNEL / "vmlinuz", "-initrd", _make_initramfs(self._workspace)),
            *("-append", f'quiet console=ttyS0 panic=-1 mitigations=off stage="{stage.root}"'),
            *("-virtfs", "local,path=/usr,mount_tag=usr,security_model=none,readonly=on"),
            *("-virtfs", f"local,path={stage.root},mount_tag=stage,security_model=none"),
            *("-serial", "file:console", "-serial", "stdio"),
            stdin=subprocess.PIPE,
        )
        assert self._answer() == "ready"

    def _answer(self):
        if line := self._qemu.stdout.readline():
            return line.strip()
        console = (self._workspace / "console").read_text()
        raise AssertionError(f"the machine has stopped:\n{self._qemu.stderr.read()}{console}")

    def run_script(self, script):
        """Runs it as root, and returns a CompletedProcess."""
        job = self._stage.new_folder("job")
        (job / "script").write_text(script)
        print(job, file=self._qemu.stdin, flush=True)
        try:
            status = int(self._answer())
        except BaseException:
            # After a time-out, a late answer would be taken for the next job's.
            self._qemu.kill()
            raise
        output = ((job / name).read_text() for name in ("stdout", "stderr"))
        return subprocess.CompletedProcess(script, status, *output)

    def close(self):
        self._workspace.close()


class Guest:
    """Runs commands in the machine as "root" or "nobody", in the folder of a host's Workspace."""

    def __init__(self, machine, workspace, user):
        self.user = user
        self.workspace = workspace
        self._machine = machine
        workspace.path.chmod(0o777)

    def _spell(self, word):
        if isinstance(word, Path) and word.is_relative_to(WORKLOADS):
            word = self._machine.copies / word.relative_to(WORKLOADS)
        return shlex.quote(str(word))

    def run(self, *command, status=0):
        copies = self._spell(self._machine.copies)
        words = (*(AS_NOBODY if self.user == "nobody" else ()), *command)
        result = self._machine.run_script(
            f"export PATH={copies}:/usr/bin:/usr/sbin PYTHONPATH={copies}\n"
            f"cd {self._spell(self.workspace.path)}\n"
            f"exec {' '.join(map(self._spell, words))}\n"
        )
        assert result.returncode == status, f"{command}:\n{result.stdout}{result.stderr}"
        return result

    def recording(self, result):
        return Recording(self.workspace, self.workspace / "run.raw", result)

    def record(self, *command, flags=()):
        return self.recording(self.run("rec", "--verbose", *flags, "--", *command))
