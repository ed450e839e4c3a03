"""Drives a headless Firefox by WebDriver BiDi, with the methods of benchmark.chromium.Browser."""

import base64
import contextlib
import itertools
import json
import os
import shutil
import signal
import socket
import struct
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmark.chromium import UNTIL_SHOWN
from benchmark.processes import PATIENCE_S, Failure

# Without names and proxies, the browser's own services reach no other host.
PREFERENCES = {"network.dns.disabled": True, "network.proxy.type": 0, "network.trr.mode": 5,
               "network.captive-portal-service.enabled": False,
               "network.connectivity-service.enabled": False, "general.smoothScroll": False,
               "dom.ipc.processPrelaunch.enabled": False, "browser.newtabpage.enabled": False,
               "browser.sessionhistory.max_total_viewers": 0,
               # A test changes the address far more often than a person can.
               "dom.navigation.navigationRateLimit.count": 0,
               "dom.navigation.locationChangeRateLimit.count": 0}
SCHEMES = {"dark": 0, "light": 1}
KEYS = {"Tab": "\ue004", "Enter": "\ue006", "Shift": "\ue008", "Control": "\ue009",
        "Escape": "\ue00c", "PageUp": "\ue00e", "PageDown": "\ue00f", "End": "\ue010",
        "Home": "\ue011", "ArrowLeft": "\ue012", "ArrowUp": "\ue013", "ArrowRight": "\ue014",
        "ArrowDown": "\ue015"}
BUTTON_ACTIONS = {"mousePressed": "pointerDown", "mouseReleased": "pointerUp"}


class WebSocket:
    """As much of RFC 6455 as a client needs that exchanges texts with one known server."""

    FINAL, TEXT, CLOSE, MASKED, SHORT, LONG = 0x80, 1, 8, 0x80, 126, 127
    MASK = b"mask"

    def __init__(self, host: str, port: int, path: str) -> None:
        with socket.create_connection((host, port), PATIENCE_S) as connection:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self.stream = connection.makefile("rwb")
        key = base64.b64encode(os.urandom(16)).decode()
        self.write(f"GET {path} HTTP/1.1\r\nHost: {host}:{port}\r\nUpgrade: websocket\r\n"
                   f"Connection: Upgrade\r\nSec-WebSocket-Key: {key}\r\n"
                   "Sec-WebSocket-Version: 13\r\n\r\n".encode())
        if b" 101 " not in (status := self.stream.readline()):
            raise Failure(f"firefox refuses the connection: {status!r}")
        while self.stream.readline().strip():
            pass

    def write(self, data: bytes) -> None:
        self.stream.write(data)
        self.stream.flush()

    def read(self, size: int) -> bytes:
        if len(data := self.stream.read(size)) < size:
            raise Failure("firefox has ended")
        return data

    def send(self, text: str) -> None:
        data = text.encode()
        size = (bytes([self.MASKED | len(data)]) if len(data) < self.SHORT else
                struct.pack("!BH", self.MASKED | self.SHORT, len(data)) if len(data) < 1 << 16 else
                struct.pack("!BQ", self.MASKED | self.LONG, len(data)))
        masked = bytes(byte ^ mask for byte, mask in zip(data, itertools.cycle(self.MASK)))
        self.write(bytes([self.FINAL | self.TEXT]) + size + self.MASK + masked)

    def receive(self) -> bytes:
        message = b""
        while True:
            kind, size = self.read(2)
            if size >= self.SHORT:
                size = int.from_bytes(self.read(2 if size == self.SHORT else 8), "big")
            data = self.read(size)
            if kind & self.CLOSE:  # This bit is set in all control frames.
                continue
            message += data
            if kind & self.FINAL:
                return message


@contextlib.contextmanager
def started(scheme: str) -> Iterator[WebSocket]:
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    if not program:
        raise Failure("firefox-esr is not installed")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
        preferences = {**PREFERENCES,
                       "layout.css.prefers-color-scheme.content-override": SCHEMES[scheme]}
        Path(home, "user.js").write_text("".join(
            f"user_pref({json.dumps(name)}, {json.dumps(value)});\n"
            for name, value in preferences.items()))
        # It would outlive a test that is killed.
        process = subprocess.Popen(
            ["setpriv", "--pdeathsig", "KILL", program, "--headless", "--no-remote", "--profile",
             home, "--remote-debugging-port", "0", "about:blank"], stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, start_new_session=True,
            env={"PATH": os.defpath, "HOME": home, "TMPDIR": home,
                 "MOZ_CRASHREPORTER_DISABLE": "1"})
        try:
            deadline, server = time.monotonic() + PATIENCE_S, None
            while not server:
                if process.poll() is not None or time.monotonic() > deadline:
                    raise Failure("firefox has ended or does not listen")
                time.sleep(0.02)
                with contextlib.suppress(FileNotFoundError, json.JSONDecodeError):
                    server = json.loads(Path(home, "WebDriverBiDiServer.json").read_text())
            channel = WebSocket(server["ws_host"], server["ws_port"], "/session")
            with channel.stream:
                yield channel
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


class Firefox(contextlib.ExitStack):
    """One tab. `problems` collects its exceptions and console errors, and `requests` its URLs."""

    def __init__(self) -> None:
        super().__init__()
        self.sent = 0
        self.problems: list[str] = []
        self.requests: list[str] = []

    def __enter__(self) -> "Firefox":
        try:
            self.prefer("light")
        except BaseException:
            self.close()
            raise
        return self

    def prefer(self, scheme: str) -> None:
        """Only a new browser can be given another scheme, so the page has to be opened again."""
        self.close()
        self.channel = self.enter_context(started(scheme))
        self.call("session.new", capabilities={})
        self.tab = self.call("browsingContext.create", type="tab")["context"]
        self.call("session.subscribe", events=["log.entryAdded", "network.beforeRequestSent"],
                  contexts=[self.tab])
        self.resize(1280, 1000)

    def call(self, method: str, **details: Any) -> Any:
        self.sent += 1
        self.channel.send(json.dumps({"id": self.sent, "method": method, "params": details}))
        while (message := json.loads(self.channel.receive())).get("id") != self.sent:
            event = message.get("params", {})
            if "request" in event:
                self.requests.append(event["request"]["url"])
            elif event.get("level") == "error":
                self.problems.append(event["text"])
        if "error" in message:
            raise Failure(f"{method}: {message['error']}: {message['message']}")
        return message["result"]

    def evaluate(self, expression: str) -> Any:
        result = self.call("script.evaluate", target={"context": self.tab}, awaitPromise=True,
                           expression=f"Promise.resolve({expression}).then(JSON.stringify)")
        if "exceptionDetails" in result:
            raise Failure(f"{expression}: {result['exceptionDetails']['text']}")
        return json.loads(result["result"].get("value", "null"))

    def navigate(self, url: str) -> None:
        self.call("browsingContext.navigate", context=self.tab, url=url, wait="complete")

    def reload(self) -> None:
        self.call("browsingContext.reload", context=self.tab, wait="complete")

    def open(self, page: Path) -> None:
        self.navigate(page.absolute().as_uri())
        self.evaluate(UNTIL_SHOWN)

    def resize(self, width: int, height: int) -> None:
        self.call("browsingContext.setViewport", context=self.tab,
                  viewport={"width": width, "height": height})

    def act(self, source: str, actions: list[dict[str, Any]]) -> None:
        self.call("input.performActions", context=self.tab,
                  actions=[{"type": source, "id": source, "actions": actions}])

    def mouse(self, kind: str, x: float, y: float, held: bool = False) -> None:
        """The browser knows by itself whether the button is `held`."""
        button = [{"type": BUTTON_ACTIONS[kind], "button": 0}] if kind in BUTTON_ACTIONS else []
        self.act("pointer", [{"type": "pointerMove", "x": round(x), "y": round(y)}, *button])

    def press(self, key: str, shift: bool = False) -> None:
        self.press_together(*["Shift"] * shift, key)

    def paste(self) -> None:
        self.press_together("Control", "v")

    def press_together(self, *names: str) -> None:
        keys = [KEYS.get(name, name) for name in names]
        self.act("key", [{"type": "keyDown", "value": one} for one in keys]
                 + [{"type": "keyUp", "value": one} for one in reversed(keys)])

    def screenshot(self, path: Path) -> None:
        picture = self.call("browsingContext.captureScreenshot", context=self.tab)
        path.write_bytes(base64.b64decode(picture["data"]))
