"""Headless Chromium, driven through its DevTools protocol over a pair of pipes."""

import base64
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
        answer = self._call("Runtime.evaluate", expression=script, returnByValue=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def wait_for(self, script):
        return wait_until(lambda: self.evaluate(script), script)

    def open(self, url):
        self.errors.clear()
        self.requests.clear()
        self._call("Page.navigate", url=url)
        self.wait_for(f"location.href == {json.dumps(url)} && document.readyState == 'complete'")

    def click(self, x, y):
        self._call("Input.dispatchMouseEvent", type="mouseMoved", x=x, y=y)
        for step in ("mousePressed", "mouseReleased"):
            self._call("Input.dispatchMouseEvent", type=step, x=x, y=y, button="left", clickCount=1)

    def press(self, key, control=False):
        for step in ("rawKeyDown", "keyUp"):
            self._call("Input.dispatchKeyEvent", type=step, key=key, modifiers=2 * control)

    def type(self, text):
        self._call("Input.insertText", text=text)

    def save_screenshot(self, path):
        path.write_bytes(base64.b64decode(self._call("Page.captureScreenshot")["data"]))
