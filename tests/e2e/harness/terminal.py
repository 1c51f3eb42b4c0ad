"""A real terminal: one tmux pane with a shell in it."""

from .places import require_tool
from .workspace import wait_until


class Terminal:
    def __init__(self, workspace, columns=100, rows=30):
        self._workspace = workspace
        self._tmux = (require_tool("tmux"), "-u", "-f", "/dev/null", "-S", workspace / "tmux")
        shell = "ulimit -c 0; PS1='ready$ ' HISTFILE= exec bash --norc --noprofile"
        self.tmux("new-session", "-d", "-x", columns, "-y", rows, shell)
        self.wait_for("ready$")

    def tmux(self, *words):
        return self._workspace.run(*self._tmux, *words, env={"SHELL": "/bin/sh"}).stdout

    def screen(self):
        return self.tmux("capture-pane", "-p")

    def wait_for(self, text, count=1):
        """Returns the screen, once it shows the text that many times."""
        return wait_until(lambda: (s := self.screen()).count(text) >= count and s, repr(text))

    def enter(self, line):
        self.tmux("send-keys", "-l", line)
        self.press("Enter")

    def press(self, key):
        self.tmux("send-keys", key)

    def close(self):
        self.tmux("kill-server")
