import json
import re
import shutil
from functools import cache
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest

import foldwise

AWKWARD = (
    "</script><script>window.ran=1</script>",
    "a.b[0]",
    "{{x}}",
    'it\'s "q" \\ & <b>',
    "constructor",
    "x|y_$%#",
)


class Page(HTMLParser):
    """A report as a browser parses it, less the scripts that draw it."""

    def __init__(self, path):
        super().__init__()
        self.cards, self.text = {}, ""
        self._card = self._open = None
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        attributes = dict(attrs)
        self._open = attributes.get("type", tag) if tag == "script" else tag
        if tag == "figure":
            assert attributes["id"] not in self.cards
            self._card = self.cards[attributes["id"]] = {"specs": [], "rows": [], "text": ""}
        elif tag == "tr":
            self._card["rows"].append([])
        elif tag in ("td", "th"):
            self._card["rows"][-1].append("")

    def handle_endtag(self, tag):
        self._open = None
        if tag == "figure":
            self._card = None

    def handle_data(self, data):
        if self._open == "application/json" and self._card:
            self._card["specs"].append(json.loads(data))
        elif self._open not in ("script", "module", "style", "application/json"):
            self.text += re.sub(r"\s+", " ", data)
            if self._card:
                self._card["text"] += data
            if self._open in ("td", "button"):
                self._card["rows"][-1][-1] += data

    def layers(self, card, panel=0):
        """Each layer's data as a DataFrame."""
        spec = self.cards[card]["specs"][panel]
        return [pd.DataFrame(layer["data"]["values"][0]) for layer in spec["layer"]]

    def table(self, card):
        header, *rows = self.cards[card]["rows"]
        return pd.DataFrame(rows, columns=header)


@pytest.fixture(scope="session")
def page():
    return lambda run: Page(run.path / "report.html")


@pytest.fixture(scope="session")
def awkward():
    """Names that would break HTML, a template, a Vega field or a JavaScript object."""
    return AWKWARD


@pytest.fixture(scope="session")
def homes():
    random = np.random.default_rng(0)
    area, age = random.uniform(40, 200, 240), random.uniform(0, 80, 240)
    town = random.choice(["Ayr", "Bath", "Cork"], 240)
    price = 3 * area - age + 40 * (town == "Bath") + random.normal(0, 25, 240)
    owner = [f"owner-{number:04}" for number in range(240)]
    return pd.DataFrame({"owner": owner, "area": area, "age": age, "town": town, "price": price})


@pytest.fixture(scope="session")
def made(tmp_path_factory, homes):
    """A finished folder of each kind, made when it is first asked for."""
    root = tmp_path_factory.mktemp("reports")
    homes.to_csv(root / "homes.csv", index=False)
    price = homes["price"] + np.random.default_rng(1).normal(0, 60, len(homes))
    targets = {
        "classes": np.where(price > 330, "dear", "cheap"),
        "grades": pd.qcut(price, 6, labels=[f"grade {letter}, or nearly" for letter in "ABCDEF"]),
        "counts": np.random.default_rng(2).poisson(price.clip(1) / 100),
    }
    days = pd.Timestamp("2021-03-01") + pd.to_timedelta(np.arange(len(homes)) // 2, "D")
    homes.assign(sold=days[::-1]).to_csv(root / "dated.csv", index=False)
    data = [f"dataset.path={root / 'homes.csv'}", "dataset.target=price", "dataset.id=owner"]
    runs = {
        "run": ["question=What is a home worth?", "cleaning.rules=[{keep: age < 75}]"],
        "private": ["output.report_rows=false"],
        "tuned": ["model=lasso", "search=grid", "search.space.model.alpha=[0.1,1,10]"],
        "path": ["model=lasso"],
        "forest": ["model=random_forest", "split=holdout"],
        "exhaustive": ["selection=exhaustive"],
        "forward": ["selection=forward"],
        "best_subset": ["selection=best_subset"],
        "classes": [],
        "grades": ["split=holdout"],
        "counts": ["model=glm", "model.family=poisson"],
        "gam": ["model=gam", "split=holdout"],
        "auto": ["model=auto", "model.effort=quick", "split=holdout"],
        "dated": ["split=time", "split.column=sold"],
    }

    @cache
    def make(name):
        common = [f"output.dir={root / name}", "jobs=1"]
        if name == "comparison":
            return foldwise.compare([make("exhaustive"), make("forward")], root / name)
        if name == "dated":
            return foldwise.run(
                None, [f"dataset.path={root / 'dated.csv'}", *data[1:], *runs[name], *common]
            )
        if name in targets:
            frame = homes.assign(price=targets[name])
            return foldwise.run(None, [*data[1:], *runs[name], *common], data=frame)
        if name == "specifications":
            swept = ["features.terms=[area],[area,age*town]"]
            return foldwise.run(None, [*data, *swept, *common], sweep=True)
        if name == "clicks":
            return foldwise.run(
                "generated-ratings", ["dataset.target=null", "model=ease", "split=holdout", *common]
            )
        if name == "wide":
            noise = np.random.default_rng(0).normal(size=(len(homes), 20))
            scaled = noise * np.geomspace(1e-4, 1e6, 20)
            frame = (
                pd.DataFrame(scaled).add_prefix("A_LONG_COLUMN_NAME_").assign(y=noise.sum(axis=1))
            )
            return foldwise.run(None, ["dataset.target=y", *common], data=frame)
        if name == "sweep":
            swept = ["model=mean,ridge,gradient_descent", "model.alpha=0.1,10,1000"]
            return foldwise.run(None, [*data, *swept, *common], sweep=True)
        if name == "ratings":
            return foldwise.run("generated-ratings", ["split=holdout", *common])
        if name == "awkward":
            frame = homes.assign(town=np.resize([*AWKWARD, "__proto__"], len(homes)))
            frame = frame.assign(extra=homes["area"] % 7).set_axis(AWKWARD, axis=1)
            settings = {"dataset.target": AWKWARD[4], "question": AWKWARD[0], "jobs": 1}
            frame[AWKWARD[0]] = homes["age"] % 5
            settings |= {"selection": "exhaustive", "output.dir": root / name}
            return foldwise.run(None, settings, data=frame)
        return foldwise.run(None, [*data, *runs[name], *common])

    return make


@pytest.fixture(scope="module")
def browser():
    """Chromium, through Playwright."""
    api = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    offline = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=chromium, args=[*offline, "--disable-gpu", "--disable-quic"]
        )
