"""Labels, tables and touch, over every kind of report, in Chromium and in Firefox."""

import json
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

PROBES = Path(__file__).with_name("probes.js").read_text(encoding="utf-8")
KINDS = [
    "run", "private", "path", "tuned", "forest", "exhaustive", "dated", "ratings", "sweep",
    "comparison", "wide", "classes", "grades", "counts", "gam", "auto", "specifications", "clicks",
]  # fmt: skip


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

    def touch(self, first, *rest):
        steps = [("touchStart", [first]), *(("touchMove", [p]) for p in rest), ("touchEnd", [])]
        for kind, points in steps:
            self._session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})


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

    def touch(self, first, *rest):
        start, *moves = ({"type": "pointerMove", **point} for point in (first, *rest))
        steps = [
            start,
            {"type": "pointerDown", "button": 0},
            *moves,
            {"type": "pointerUp", "button": 0},
        ]
        finger = {"type": "pointer", "id": "finger", "parameters": {"pointerType": "touch"}}
        self._send(
            "input.performActions", context=self._context, actions=[finger | {"actions": steps}]
        )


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


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def tab(request, tmp_path_factory):
    if request.param == "chromium":
        yield Chromium(request.getfixturevalue("browser"))
    else:
        with firefox(tmp_path_factory.mktemp("firefox")) as driver:
            yield driver


def show(tab, run, width):
    tab.resize(width)
    tab.open(run.path / "report.html")
    tab.ask("drawn()")


@pytest.mark.parametrize("kind", KINDS)
def test_no_label_is_cut_or_covered_at_either_width(tab, made, kind):
    show(tab, made(kind), 1280)
    assert tab.ask("faults()") == []
    tab.resize(390)
    tab.ask("drawn()")
    assert tab.ask("faults()") == []


def test_the_probe_sees_a_cut_label_an_overlap_and_half_a_number(tab, made):
    show(tab, made("run"), 390)
    kinds = {fault.split(":")[0] for fault in tab.ask("(spoil(), faults())")}
    assert kinds >= {"cut", "overlap", "half a number"}


def test_a_finger_scrolls_the_page_and_a_tap_shows_a_value(tab, made):
    run = made("run")
    show(tab, run, 390)
    point, before = tab.ask("aim('#residuals')"), tab.ask("ticks('#residuals')")
    tab.touch({"x": point["x"] + 4, "y": point["y"] + 4})
    tip = tab.ask("tip()")
    stored = run.predictions.set_index("row").loc[int(tip["Row"])]
    assert float(tip["Predicted price"]) == pytest.approx(stored["predicted"], rel=1e-4)

    top = tab.ask("scrollY")
    tab.touch(
        *({"x": point["x"] - step // 3, "y": point["y"] - step} for step in range(0, 150, 15))
    )
    assert tab.ask("ticks('#residuals')") == before
    if isinstance(tab, Chromium):  # Firefox's made-up touches reach the page but do not scroll it.
        assert tab.ask("scrollY") > top


def test_a_binned_cell_gives_its_ranges(tab, made):
    show(tab, made("private"), 390)
    tab.touch(tab.ask("aim('#actual-against-predicted', 'rect')"))
    low, high = map(float, tab.ask("tip()")["Predicted price"].split(" to "))
    assert low < high


def test_a_phone_has_a_way_back_to_the_contents(tab, made):
    show(tab, made("run"), 390)
    tab.ask("aim('#residuals')")
    tab.touch(tab.ask("centre(document.querySelector('#to-contents'))"))
    assert abs(tab.ask("frames(6).then(() => box(document.querySelector('nav')).top)")) < 2
