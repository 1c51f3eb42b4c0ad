"""What the end-to-end tests are written with. conftest.py offers it as fixtures."""

from .interpreters import Interpreter
from .places import CHECKOUT, SAMPLES, TOOLS, WORKLOADS, require_tool, unavailable
from .profile import Frame, Profile, Stack
from .recording import Recording
from .workspace import Workspace, is_running, until_exists, wait_until

__all__ = [
    "CHECKOUT",
    "SAMPLES",
    "TOOLS",
    "WORKLOADS",
    "Frame",
    "Interpreter",
    "Profile",
    "Recording",
    "Stack",
    "Workspace",
    "is_running",
    "require_tool",
    "unavailable",
    "until_exists",
    "wait_until",
]
