"""What the end-to-end tests are written with. conftest.py offers it as fixtures."""

from .interpreters import Interpreter
from .places import CHECKOUT, SAMPLES, TOOLS, WORKLOADS, require_tool, unavailable
from .profile import Frame, Profile, Stack
from .recording import Recording
from .workspace import Workspace, wait_until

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
    "require_tool",
    "unavailable",
    "wait_until",
]
