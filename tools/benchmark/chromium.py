"""Drives a headless Chromium over its DevTools pipe. The tests of the HTML report use it too."""

import base64
import contextlib
import fcntl
import json
import os
import select
import shutil
import signal
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .processes import PATIENCE_S, Failure

FLAGS = ("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update", "--disable-extensions",
         "--disable-crash-reporter", "--remote-debugging-pipe",
         "--disable-features=BackForwardCache,SpareRendererForSitePerProcess",
         "--host-resolver-rules=MAP * ~NOTFOUND")
KEY_CODES = {"Tab": 9, "Enter": 13, "Escape": 27, "PageUp": 33, "PageDown": 34, "End": 35,
             "Home": 36, "ArrowLeft": 37, "ArrowUp": 38, "ArrowRight": 39, "ArrowDown": 40}
SHIFT = 8
# Ends when the page has been painted, or has said why it cannot be.
UNTIL_SHOWN = """(async () => {
    const status = document.getElementById('status');
    while (status && !status.hidden && status.textContent.startsWith('Opening'))
        await new Promise(done => setTimeout(done, 5));
    await new Promise(done => requestAnimationFrame(() => setTimeout(done)));
})()"""


class Browser:
    """One tab. `problems` collects its exceptions and console errors, and `requests` its URLs."""

    def __init__(self, commands: int, answers: int) -> None:
        self.commands = commands
        self.answers = answers
        self.unread = bytearray()
        self.sent = 0
        self.loads = 0
        self.session: dict[str, str] = {}
        self.problems: list[str] = []
        self.requests: list[str] = []
        target = self.call("Target.createTarget", url="about:blank")["targetId"]
        attached = self.call("Target.attachToTarget", targetId=target, flatten=True)
        self.session = {"sessionId": attached["sessionId"]}
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")
        self.call("Emulation.setFocusEmulationEnabled", enabled=True)
        self.resize(1280, 1000)

    def receive(self) -> Any:
        while (end := self.unread.find(0)) < 0:
            ready = select.select([self.answers], [], [], PATIENCE_S)[0]
            chunk = os.read(self.answers, 1 << 20) if ready else b""
            if not chunk:
                raise Failure("chromium has ended or does not answer")
            self.unread += chunk
        message = json.loads(self.unread[:end])
        del self.unread[:end + 1]
        method, details = message.get("method"), message.get("params", {})
        if method == "Page.loadEventFired":
            self.loads += 1
        elif method == "Network.requestWillBeSent":
            self.requests.append(details["request"]["url"])
        elif method == "Runtime.exceptionThrown":
            self.problems.append(json.dumps(details["exceptionDetails"])[:2000])
        elif method == "Log.entryAdded" and details["entry"]["level"] == "error":
            self.problems.append(details["entry"]["text"])
        return message

    def call(self, method: str, **details: Any) -> Any:
        self.sent += 1
        request = {"id": self.sent, "method": method, "params": details, **self.session}
        os.write(self.commands, json.dumps(request).encode() + b"\0")
        while (answer := self.receive()).get("id") != self.sent:
            pass
        if "error" in answer:
            raise Failure(f"{method}: {answer['error']}")
        return answer["result"]

    def evaluate(self, expression: str) -> Any:
        result = self.call("Runtime.evaluate", expression=expression, returnByValue=True,
                           awaitPromise=True)
        if "exceptionDetails" in result:
            raise Failure(f"{expression}: {result['result'].get('description')}")
        return result["result"].get("value")

    def load(self, method: str, **details: Any) -> None:
        loads = self.loads
        self.call(method, **details)
        while self.loads == loads:
            self.receive()

    def navigate(self, url: str) -> None:
        self.load("Page.navigate", url=url)

    def reload(self) -> None:
        self.load("Page.reload")

    def open(self, page: Path) -> float:
        """Gives the seconds until the report is on the screen."""
        began = time.monotonic()
        self.navigate(page.absolute().as_uri())
        self.evaluate(UNTIL_SHOWN)
        return time.monotonic() - began

    def resize(self, width: int, height: int, scale: float = 1) -> None:
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height,
                  deviceScaleFactor=scale, mobile=False)

    def prefer(self, scheme: str) -> None:
        self.call("Emulation.setEmulatedMedia",
                  features=[{"name": "prefers-color-scheme", "value": scheme}])

    def mouse(self, kind: str, x: float, y: float, held: bool = False) -> None:
        pressing = held or kind != "mouseMoved"
        self.call("Input.dispatchMouseEvent", type=kind, x=x, y=y, clickCount=int(pressing),
                  button="left" if pressing else "none", buttons=int(held))

    def press(self, key: str, shift: bool = False) -> None:
        text = "\r" if key == "Enter" else key if len(key) == 1 else ""
        for kind in ("keyDown", "keyUp"):
            self.call("Input.dispatchKeyEvent", type=kind, key=key, modifiers=SHIFT * shift,
                      windowsVirtualKeyCode=KEY_CODES.get(key, 0),
                      text=text if kind == "keyDown" else "")

    def paste(self) -> None:
        self.call("Input.dispatchKeyEvent", type="keyDown", commands=["paste"])

    def screenshot(self, path: Path) -> None:
        path.write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))


@contextlib.contextmanager
def new_browser() -> Iterator[Browser]:
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        raise Failure("chromium is not installed")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        (their_input, commands), (answers, their_output) = os.pipe(), os.pipe()
        # Its ends are to become 3 and 4, so they must first be neither.
        theirs = [fcntl.fcntl(end, fcntl.F_DUPFD_CLOEXEC, 10)
                  for end in (their_input, their_output)]
        command = [program, *FLAGS, f"--user-data-dir={profile}"]
        if os.geteuid() == 0:
            command.append("--no-sandbox")
        pid = os.posix_spawn(program, command, {**os.environ, "TMPDIR": profile}, setpgroup=0,
                             file_actions=[(os.POSIX_SPAWN_DUP2, theirs[0], 3),
                                           (os.POSIX_SPAWN_DUP2, theirs[1], 4),
                                           (os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0),
                                           (os.POSIX_SPAWN_DUP2, 1, 2)])
        for end in (their_input, their_output, *theirs):
            os.close(end)
        try:
            yield Browser(commands, answers)
        finally:
            os.killpg(pid, signal.SIGKILL)
            os.waitpid(pid, 0)
            os.close(commands)
            os.close(answers)
