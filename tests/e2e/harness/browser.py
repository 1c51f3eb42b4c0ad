"""Headless Chromium, driven through its DevTools protocol over a pair of pipes."""

import base64
import contextlib
import json
import os
import select
import subprocess

from .places import require_tool
from .workspace import TIMEOUT, wait_until

# Its sandbox refuses root and needs user namespaces. It opens only pages that the tests made.
_FLAGS = """--headless --no-sandbox
    --remote-debugging-pipe --no-first-run --disable-background-networking
    --disable-component-update --disable-sync --disable-quic --no-proxy-server
    --use-angle=swiftshader --enable-unsafe-swiftshader --window-size=1300,900"""
_NO_OTHER_HOSTS = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
# The browser itself acts on these keys only if it gets their codes and their text.
_KEYS_WITH_EFFECTS = {"Tab": (9, ""), "Enter": (13, "\r"), "Escape": (27, ""), " ": (32, " ")}


class Browser:
    """One tab. `errors` gathers what its console shows, and `requests` what it fetches."""

    def __init__(self, workspace):
        self.errors, self.requests = [], []
        self._unread, self._calls, self._session = b"", 0, {}
        chromium = [require_tool("chromium"), *_FLAGS.split(), _NO_OTHER_HOSTS]
        chromium += [f"--user-data-dir={workspace / 'chromium'}"]
        self._process = workspace.start(
            *("sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >&2', "sh", *chromium),
            text=False,
            bufsize=0,
            stdin=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        target = self._call("Target.createTarget", url="about:blank")
        self._session = self._call("Target.attachToTarget", **target, flatten=True)
        for domain in ("Runtime", "Log", "Network", "Page"):
            self._call(f"{domain}.enable")

    def _receive(self):
        while b"\0" not in self._unread:
            assert select.select([self._process.stdout], [], [], TIMEOUT)[0], "Chromium hangs"
            data = os.read(self._process.stdout.fileno(), 1 << 20)
            assert data, "Chromium has ended"
            self._unread += data
        message, _, self._unread = self._unread.partition(b"\0")
        return json.loads(message)

    def _note(self, method, event):
        if method == "Network.requestWillBeSent":
            self.requests.append(event["request"]["url"])
        elif method in ("Runtime.exceptionThrown", "Page.javascriptDialogOpening") or "error" in (
            event.get("type"),
            event.get("entry", {}).get("level"),
        ):
            self.errors.append(event)

    def _call(self, method, **parameters):
        self._calls += 1
        request = {"id": self._calls, "method": method, "params": parameters, **self._session}
        self._process.stdin.write(json.dumps(request).encode() + b"\0")
        while (message := self._receive()).get("id") != self._calls:
            self._note(message.get("method"), message.get("params", {}))
        assert "error" not in message, message
        return message["result"]

    def evaluate(self, script):
        options = {"returnByValue": True, "awaitPromise": True}
        answer = self._call("Runtime.evaluate", expression=script, **options)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def wait_for(self, script):
        return wait_until(lambda: self.evaluate(script), script)

    def open(self, url):
        self.errors.clear()
        self.requests.clear()
        self._call("Page.navigate", url=url)
        self.wait_for(f"location.href == {json.dumps(url)} && document.readyState == 'complete'")

    @contextlib.contextmanager
    def inside_frame(self):
        """Turns to the tab's one sandboxed frame, which has a process of its own."""

        def frames():
            targets = self._call("Target.getTargets")["targetInfos"]
            return [target["targetId"] for target in targets if target["type"] == "iframe"]

        (frame,) = wait_until(frames, "the frame")
        tab = self._session
        self._session = self._call("Target.attachToTarget", targetId=frame, flatten=True)
        try:
            self._call("Runtime.enable")
            self._call("Log.enable")
            yield
        finally:
            self._session = tab

    def _mouse(self, step, x, y, **details):
        self._call("Input.dispatchMouseEvent", type=step, x=x, y=y, **details)

    def hover(self, x, y):
        self._mouse("mouseMoved", x, y)

    def click(self, x, y):
        self.drag(x, y, x)

    def drag(self, x, y, to_x):
        self.hover(x, y)
        self._mouse("mousePressed", x, y, button="left", clickCount=1)
        if to_x != x:
            self._mouse("mouseMoved", to_x, y, button="left")
        self._mouse("mouseReleased", to_x, y, button="left", clickCount=1)

    def press(self, key, control=False):
        code, text = _KEYS_WITH_EFFECTS.get(key, (0, ""))
        event = {"key": key, "modifiers": 2 * control, "windowsVirtualKeyCode": code}
        self._call("Input.dispatchKeyEvent", type="keyDown", text=text, **event)
        self._call("Input.dispatchKeyEvent", type="keyUp", **event)

    def emulate(self, width=1300, height=800, theme="light", density=1):
        """Sets the size of the window, and the theme that the system prefers."""
        size = {"width": width, "height": height, "deviceScaleFactor": density}
        self._call("Emulation.setDeviceMetricsOverride", **size, mobile=False)
        features = [{"name": "prefers-color-scheme", "value": theme}]
        self._call("Emulation.setEmulatedMedia", features=features)

    def accessible_nodes(self):
        """The role and the name of all that a screen reader is told of."""
        nodes = self._call("Accessibility.getFullAXTree")["nodes"]
        shown = (node for node in nodes if not node["ignored"])
        return [(node["role"]["value"], node.get("name", {}).get("value")) for node in shown]

    def type(self, text):
        self._call("Input.insertText", text=text)

    def save_screenshot(self, path):
        path.write_bytes(base64.b64decode(self._call("Page.captureScreenshot")["data"]))
