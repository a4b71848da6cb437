"""Headless Firefox, driven through its own Marionette protocol. Playwright drives only its patched builds."""

import json
import socket
import subprocess
import time
from pathlib import Path
from typing import Any

from support.interpreters import require_tool

PREFERENCES = {
    "marionette.port": 0,
    # It has no business with any other host.
    "network.dns.disabled": True,
    "fission.autostart": False,
    "dom.ipc.processPrelaunch.enabled": False,
}
# WebDriver spells these keys as private characters.
KEYS = {
    "Tab": "\ue004",
    "Enter": "\ue006",
    "Shift": "\ue008",
    "Escape": "\ue00c",
    "ArrowLeft": "\ue012",
    "ArrowUp": "\ue013",
    "ArrowRight": "\ue014",
    "ArrowDown": "\ue015",
}


class Firefox:
    """Takes the calls of browser.Browser that the page's tests make."""

    def __init__(self, profile: Path) -> None:
        lines = (f"user_pref({json.dumps(k)}, {json.dumps(v)});\n" for k, v in PREFERENCES.items())
        (profile / "user.js").write_text("".join(lines))
        self._process = subprocess.Popen(
            [require_tool("firefox-esr"), "--headless", "--marionette", "--no-remote", "--profile", profile],
            env={"HOME": str(profile), "PATH": "/usr/bin:/bin"},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        try:
            self._connect(profile / "MarionetteActivePort")
        except BaseException:
            self._process.kill()
            raise

    def _connect(self, port: Path) -> None:
        deadline = time.monotonic() + 90
        while not (port.exists() and port.read_text()):
            assert self._process.poll() is None and time.monotonic() < deadline, "Firefox did not start"
            time.sleep(0.05)
        with socket.create_connection(("127.0.0.1", int(port.read_text())), timeout=90) as connection:
            self._stream = connection.makefile("rwb")
        self._receive()
        self._send("WebDriver:NewSession")

    def _receive(self) -> Any:
        size = b""
        while (digit := self._stream.read(1)) != b":":
            assert digit, "Firefox has gone"
            size += digit
        return json.loads(self._stream.read(int(size)))

    def _send(self, command: str, **parameters: object) -> Any:
        message = json.dumps([0, 1, command, parameters]).encode()
        self._stream.write(b"%d:%s" % (len(message), message))
        self._stream.flush()
        _, _, error, result = self._receive()
        assert not error, error
        return result

    def _act(self, kind: str, *actions: dict[str, object]) -> None:
        self._send("WebDriver:PerformActions", actions=[{"type": kind, "id": kind, "actions": actions}])

    def _evaluate(self, expression: str) -> Any:
        return self._send("WebDriver:ExecuteScript", script=f"return {expression}", args=[])["value"]

    def _load(self, command: str, **parameters: object) -> None:
        self._send(command, **parameters)
        self._evaluate("void addEventListener('error', e => (window.problems ??= []).push(e.message))")

    def __call__(self, method: str, *args: Any) -> Any:
        match method, args:
            case "open", [url]:
                self._send("WebDriver:SetWindowRect", width=1232, height=860)
                self._send("WebDriver:Navigate", url="about:blank")
                self._act("pointer", {"type": "pointerMove", "x": 0, "y": 0})
                self._load("WebDriver:Navigate", url=url)
            case "reload", []:
                self._load("WebDriver:Refresh")
            case "evaluate", [expression]:
                return self._evaluate(expression)
            case "problems", []:
                return self._evaluate("window.problems ?? []")
            case "mouse.move", [x, y]:
                self._act("pointer", {"type": "pointerMove", "x": int(x), "y": int(y)})
            case "mouse.down" | "mouse.up", []:
                self._act("pointer", {"type": f"pointer{method[6:].title()}", "button": 0})
            case "touch", [points]:
                first, *rest = ({"type": "pointerMove", "x": int(x), "y": int(y)} for x, y in points)
                down, up = ({"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp"))
                finger = {"type": "pointer", "id": "finger", "parameters": {"pointerType": "touch"}}
                self._send(
                    "WebDriver:PerformActions", actions=[finger | {"actions": [first, down, *rest, up]}]
                )
            case "keyboard.press", [chord]:
                keys = [KEYS.get(key, key) for key in chord.split("+")]
                self._type(*(("keyDown", key) for key in keys), *(("keyUp", key) for key in reversed(keys)))
            case "keyboard.insertText", [text]:
                self._type(*((event, letter) for letter in text for event in ("keyDown", "keyUp")))
            case _:
                raise NotImplementedError(method)
        return None

    def _type(self, *events: tuple[str, str]) -> None:
        self._act("key", *({"type": event, "value": key} for event, key in events))

    def close(self) -> None:
        try:
            self._send("Marionette:Quit")
            self._process.wait(30)
        finally:
            self._process.kill()
            self._stream.close()
