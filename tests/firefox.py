"""The system's Firefox, driven by WebDriver BiDi. Playwright needs a newer one than Debian has."""

import base64
import contextlib
import itertools
import json
import shutil
import subprocess
import time

import websocket
from jupyter_lab import PATIENCE

PROGRAM = shutil.which("firefox-esr") or shutil.which("firefox")
KEYS = {"Control": "\ue009", "Escape": "\ue00c", "End": "\ue010", "ArrowRight": "\ue014"}
OFFLINE = {
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
}


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return result


@contextlib.contextmanager
def firefox(profile):
    preferences = (f'user_pref("{name}", {json.dumps(value)});' for name, value in OFFLINE.items())
    (profile / "user.js").write_text("\n".join(preferences))
    command = [PROGRAM, "--headless", "--remote-debugging-port=0", "--profile", profile]
    with subprocess.Popen([*command, "about:blank"]) as process:
        try:
            server = profile / "WebDriverBiDiServer.json"
            port = json.loads(wait_for(lambda: server.exists() and server.read_text()))["ws_port"]
            address = f"ws://127.0.0.1:{port}/session"
            options = {"suppress_origin": True, "http_no_proxy": ["127.0.0.1"]}
            socket = websocket.create_connection(address, PATIENCE, **options)
            with contextlib.closing(socket):
                yield Page(socket)
        finally:
            process.terminate()


class Page:
    def __init__(self, socket):
        self._socket, self._ids, self._context = socket, itertools.count(), None
        self._call("session.new", capabilities={})
        self._context = self._call("browsingContext.create", type="tab")["context"]

    def _call(self, method, **params):
        params |= {"context": self._context} if self._context else {}
        self._socket.send(json.dumps({"id": next(self._ids), "method": method, "params": params}))
        reply = json.loads(self._socket.recv())
        assert reply["type"] == "success", reply
        return reply["result"]

    def open(self, url):
        self._call("browsingContext.navigate", url=url, wait="complete")

    def resize(self, width, height):
        self._call("browsingContext.setViewport", viewport={"width": width, "height": height})

    def evaluate(self, expression):
        """The value of a JavaScript expression, which may use `await`, by way of JSON."""
        script = f"(async () => JSON.stringify(({expression}) ?? null))()"
        target = {"context": self._context}
        reply = self._call("script.evaluate", expression=script, target=target, awaitPromise=True)
        assert reply["type"] == "success", reply
        return json.loads(reply["result"]["value"])

    def wait(self, expression):
        return wait_for(lambda: self.evaluate(expression))

    def mouse(self, *steps):
        """Each step is "Down", "Up" or a point to move to."""
        actions = [
            {"type": f"pointer{step}", "button": 0}
            if isinstance(step, str)
            else {"type": "pointerMove", "x": round(step[0]), "y": round(step[1])}
            for step in steps
        ]
        self._perform("pointer", actions)

    def press(self, *keys):
        """All the keys together."""
        values = [KEYS.get(key, key) for key in keys]
        strokes = [("keyDown", key) for key in values] + [("keyUp", key) for key in values[::-1]]
        self._perform("key", [{"type": kind, "value": key} for kind, key in strokes])

    def _perform(self, device, actions):
        source = {"type": device, "id": device, "actions": actions}
        self._call("input.performActions", actions=[source])

    def screenshot(self, path):
        path.write_bytes(base64.b64decode(self._call("browsingContext.captureScreenshot")["data"]))
