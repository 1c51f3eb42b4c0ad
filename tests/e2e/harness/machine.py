"""Debian's kernel under qemu. It has no network, and sees a /usr and the stage.

As a rule only rec and the programs that it records are emulated. symb and conv run on the host,
where the same paths name the same files, or do so under the platform's root.
"""

import shlex
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from .places import BIN, CHECKOUT, TOOLS, WORKLOADS, require_tool, unavailable
from .recording import Recording
from .workspace import Workspace

AS_NOBODY = ("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups")


@dataclass(frozen=True)
class Platform:
    qemu: str
    options: tuple  # They give the machine two serial ports, the second on standard I/O.
    console: str
    port: str
    kernel: Path  # The folder with vmlinuz and its modules.
    root: Path  # Its usr is the guest's.
    bin: Path  # The commands under test.


X86_64 = Platform(
    qemu="qemu-system-x86_64",
    options=("-serial", "file:console", "-serial", "stdio"),
    console="ttyS0",
    port="ttyS1",
    kernel=TOOLS / "kernel",
    root=Path("/"),
    bin=BIN,
)
ARM64 = Platform(
    qemu="qemu-system-aarch64",
    options=(
        # It signs return addresses, by the method that is cheapest to emulate.
        *("-machine", "virt", "-cpu", "max,pauth-impdef=on,sve=off,sme=off"),
        *("-serial", "file:console", "-chardev", "stdio,id=jobs"),
        *("-device", "pci-serial,chardev=jobs"),
    ),
    console="ttyAMA0",
    port="ttyS0",
    kernel=TOOLS / "arm64" / "kernel",
    root=TOOLS / "arm64" / "root",
    bin=BIN.parent / "arm64" / "bin",
)
ARM64_PYTHONS = TOOLS / "arm64" / "pythons"


def compile_for_arm64(workspace, source, *flags):
    """With signed return addresses, as newer distributions build everything."""
    signing = "-mbranch-protection=standard"
    return workspace.compile(source, signing, *flags, compiler="aarch64-linux-gnu-gcc")


def _make_initramfs(workspace, platform, shares):
    for file in (platform.root / "bin" / "busybox", *platform.kernel.glob("*.ko")):
        shutil.copy(file, workspace.path)
    shutil.copy(Path(__file__).with_name("init.sh"), workspace / "init")
    (workspace / "shares").write_text("".join(f"{' '.join(share)}\n" for share in shares))
    names = "\n".join(file.name for file in workspace.path.iterdir())
    busybox = require_tool("busybox")
    workspace.run(busybox, "cpio", "-o", "-H", "newc", "-F", "initramfs", input=names)
    return workspace / "initramfs"


def _export(tag, options, folder):
    access = ",readonly=on" if options.startswith("ro") else ""
    return ("-virtfs", f"local,path={folder},mount_tag={tag},security_model=none{access}")


class Machine:
    """`copies` is a folder with rec, the package rawprof, and the workloads.

    The guest can also read `folders`, by the host's paths. They must not change while it runs.
    """

    def __init__(self, stage, platform=X86_64, folders=()):
        if not (platform.kernel / "vmlinuz").exists():
            unavailable("Debian's kernel")
        self.platform = platform
        self._stage = stage
        self._workspace = Workspace(stage)
        self.copies = stage.new_folder("copies")
        shutil.copy(platform.bin / "rec", self.copies)
        for folder in (WORKLOADS, CHECKOUT / "recorder" / "module"):
            shutil.copytree(folder, self.copies, dirs_exist_ok=True)
        shares = [("stage", "rw", str(stage.root))]
        shares += [(f"folder{n}", "ro,cache=loose", str(path)) for n, path in enumerate(folders)]
        settings = f"console={platform.console} port={platform.port}"
        self._qemu = self._workspace.start(
            *(require_tool(platform.qemu), "-nodefaults", "-no-reboot", "-display", "none"),
            *("-nic", "none", "-accel", "tcg", "-m", 1024, "-smp", 2, *platform.options),
            *("-kernel", platform.kernel / "vmlinuz"),
            *("-initrd", _make_initramfs(self._workspace, platform, shares)),
            *("-append", f"quiet panic=-1 mitigations=off {settings}"),
            *_export("usr", "ro", platform.root / "usr"),
            *(word for share in shares for word in _export(*share)),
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
        recording = Recording(self.workspace, self.workspace / "run.raw", result)
        if (root := self._machine.platform.root) != X86_64.root:
            recording.symb_flags = ("--sysroot", root)
        return recording

    def record(self, *command, flags=()):
        return self.recording(self.run("rec", "--verbose", *flags, "--", *command))
