"""Outside evidence: CPython's own tests give the same results under rec as bare."""

import xml.etree.ElementTree as ET

import pytest

MODULES = "signal threading subprocess socket select selectors poll epoll io os".split()  # noqa: SIM905
MEMORY_MODULES = "threading thread fork1 wait4 subprocess popen posix ctypes mmap".split()  # noqa: SIM905


def outcomes(report):
    return {
        case.get("name"): {child.tag for child in case} & {"failure", "error", "skipped"}
        for case in ET.parse(report).iter("testcase")
    }


def check_same_results(workspace, python, module, **options):
    # No resource is enabled. These families are left out since they are not loopback.
    others = "*CAN* *ISOTP* *J1939* *RDS* *TIPC* *VSOCK* *Bluetooth* *QIPCRTR* *HyperV* *Crypto*"
    others += " *UDPLITE*"  # Newer kernels have dropped it, and its tests then end the whole run.
    lookups = "*ostname* *host_resolution *etaddrinfo* *getnameinfo* *idna *sock_ioctl"
    ignored = [word for name in f"{others} {lookups}".split() for word in ("--ignore", name)]
    tests = (python, "-m", "test", f"test_{module}", *ignored, "--junit-xml")
    workspace.run(*tests, workspace / "bare.xml", status=None, timeout=900)
    workspace.record(*tests, workspace / "rec.xml", status=None, timeout=900, **options)
    bare = outcomes(workspace / "bare.xml")
    assert set() in bare.values()
    assert outcomes(workspace / "rec.xml") == bare


@pytest.mark.slow
@pytest.mark.pythons("3.12", only=True)
@pytest.mark.parametrize("module", MODULES)
def test_same_results(workspace, capture, python, module):
    check_same_results(workspace, python, module, rate=5000)


@pytest.mark.slow
@pytest.mark.pythons("3.12", "3.13", only=True)
@pytest.mark.parametrize("module", MEMORY_MODULES)
def test_same_results_with_memory(workspace, python, module):
    check_same_results(workspace, python, module, rate=100, flags=["--memory"])
