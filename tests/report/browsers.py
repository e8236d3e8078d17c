"""One small interface to Chromium, Firefox and WebKit. Each skips its tests if it is absent."""

import json
import os
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path

import pytest

PROBES = Path(__file__).with_name("probes.js").read_text(encoding="utf-8")


class Chromium:
    def __init__(self, browser):
        self._tab = browser.new_page(has_touch=True)
        self._session = self._tab.context.new_cdp_session(self._tab)

    def resize(self, width):
        self._tab.set_viewport_size({"width": width, "height": 800})

    def open(self, path):
        self._tab.goto(path.as_uri())

    def ask(self, expression):
        return self._tab.evaluate(f"async () => {{ {PROBES}; return {expression} }}")

    def touch(self, *points):
        self.fingers(points)

    def fingers(self, *paths):
        """Put a finger at the start of each path, and move them together."""
        first, *rest = (
            [p | {"id": n} for n, p in enumerate(at)] for at in zip(*paths, strict=True)
        )
        for kind, points in (
            ("touchStart", first),
            *(("touchMove", p) for p in rest),
            ("touchEnd", []),
        ):
            self._session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})

    def click(self, point):
        self._tab.mouse.click(**point)

    def hover(self, point):
        self._tab.mouse.move(**point)

    def magnify(self, factor):
        self._session.send("Emulation.setPageScaleFactor", {"pageScaleFactor": factor})


def pointer(name, kind, path, presses=True):
    """A source of WebDriver actions that follows `path`."""
    start, *moves = ({"type": "pointerMove", **point} for point in path)
    down, up = ({"type": step, "button": 0} for step in ("pointerDown", "pointerUp"))
    actions = [start, down, *moves, up] if presses else [start, *moves]
    return {"type": "pointer", "id": name, "parameters": {"pointerType": kind}, "actions": actions}


class Firefox:
    """Through WebDriver BiDi, since Playwright drives only a Firefox of its own."""

    def __init__(self, socket):
        self._socket = socket
        self._send("session.new", capabilities={})
        self._context = self._send("browsingContext.create", type="tab")["context"]

    def _send(self, method, **params):
        self._socket.send(json.dumps({"id": 1, "method": method, "params": params}))
        reply = json.loads(self._socket.recv(timeout=120))
        assert reply["type"] == "success", reply
        return reply["result"]

    def resize(self, width):
        viewport = {"width": width, "height": 800}
        self._send("browsingContext.setViewport", context=self._context, viewport=viewport)

    def open(self, path):
        self._send(
            "browsingContext.navigate", context=self._context, url=path.as_uri(), wait="complete"
        )

    def ask(self, expression):
        script = (
            f"(async () => {{ {PROBES}; return JSON.stringify(await ({expression}) ?? null) }})()"
        )
        target = {"context": self._context}
        reply = self._send("script.evaluate", expression=script, target=target, awaitPromise=True)
        assert reply["type"] == "success", reply
        return json.loads(reply["result"]["value"])

    def touch(self, *points):
        self.fingers(points)

    def fingers(self, *paths):
        if len(paths) > 1:  # The driver delivers only the first of several fingers.
            self.ask(f"imitateFingers({json.dumps(paths)})")
        else:
            self._act(pointer("finger", "touch", *paths))

    def click(self, point):
        self._act(pointer("mouse", "mouse", [point]))

    def hover(self, point):
        self._act(pointer("mouse", "mouse", [point], presses=False))

    def _act(self, *sources):
        self._send("input.performActions", context=self._context, actions=sources)


@contextmanager
def firefox(profile):
    client = pytest.importorskip("websockets.sync.client")
    if not (program := shutil.which("firefox-esr") or shutil.which("firefox")):
        pytest.skip("needs firefox on PATH")
    offline = {
        "network.dns.disabled": True,
        "network.proxy.type": 0,
        "network.captive-portal-service.enabled": False,
        "network.connectivity-service.enabled": False,
    }
    lines = (f'user_pref("{name}", {json.dumps(value)});\n' for name, value in offline.items())
    (profile / "user.js").write_text("".join(lines))
    command = [program, "--headless", "--profile", profile, "--remote-debugging-port=0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            address = next(line.split()[-1] for line in process.stderr if "BiDi listening" in line)
            with client.connect(f"{address}/session", proxy=None, max_size=None) as socket:
                yield Firefox(socket)
        finally:
            process.terminate()


class WebKit:
    """Through WebKitGTK's WebDriver."""

    def __init__(self, connection):
        self._connection, self._path = connection, "/session"
        self._path += "/" + self._send("", capabilities={})["sessionId"]

    def _send(self, command, method="POST", **params):
        self._connection.request(method, self._path + command, json.dumps(params))
        reply = self._connection.getresponse()
        value = json.load(reply)["value"]
        assert reply.status == 200, value
        return value

    def quit(self):
        self._send("", "DELETE")

    def resize(self, width):
        """The window may stay somewhat wider, since its toolbar has a least width."""
        self._send("/window/rect", width=width, height=838)

    def open(self, path):
        self._send("/url", url=path.as_uri())

    def ask(self, expression):
        script = f"{PROBES}; return (async () => {expression})()"
        return self._send("/execute/sync", script=script, args=[])

    def touch(self, *points):
        self.fingers(points)

    def fingers(self, *paths):
        """This driver has no touch input, so the page gets the events that fingers would send."""
        self.ask(f"imitateFingers({json.dumps(paths)})")

    def click(self, point):
        self._send("/actions", actions=[pointer("mouse", "mouse", [point])])

    def hover(self, point):
        self._send("/actions", actions=[pointer("mouse", "mouse", [point], presses=False)])


@contextmanager
def running(*command, **options):
    with subprocess.Popen(command, stderr=subprocess.DEVNULL, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextmanager
def webkit():
    if not (shutil.which("WebKitWebDriver") and shutil.which("Xvfb")):
        pytest.skip("needs WebKitWebDriver (Debian's webkit2gtk-driver) and Xvfb on PATH")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with running(
        "Xvfb", "-displayfd", "1", "-screen", "0", "1400x900x24", stdout=subprocess.PIPE
    ) as screen:
        display = {
            "DISPLAY": f":{int(screen.stdout.readline())}",
            "WEBKIT_DISABLE_COMPOSITING_MODE": "1",
        }
        with running("WebKitWebDriver", f"--port={port}", env=os.environ | display):
            connection = HTTPConnection("127.0.0.1", port, timeout=120)
            for _ in range(200):
                try:
                    connection.connect()
                    break
                except ConnectionRefusedError:
                    time.sleep(0.05)
            driver = WebKit(connection)
            try:
                yield driver
            finally:
                driver.quit()


def tab_of(request, tmp_path_factory):
    """The body of a fixture whose parameter names a browser."""
    if request.param == "chromium":
        yield Chromium(request.getfixturevalue("browser"))
    else:
        is_firefox = request.param == "firefox"
        with firefox(tmp_path_factory.mktemp("firefox")) if is_firefox else webkit() as driver:
            yield driver


def show(tab, run, width):
    tab.resize(width)
    tab.open(run.path / "report.html")
    tab.ask("drawn()")
