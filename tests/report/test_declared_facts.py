"""What parts declare for the report: sections, plain words and the sources of terms."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import foldwise
from foldwise.report import blocks
from foldwise.report.content.drivers import drivers, used_features
from foldwise.report.glossary import model_words
from foldwise.report.outline import outline
from foldwise.report.privacy import AggregateView
from foldwise.report.view import FolderView
from foldwise.store.folder import Folder

TESTS = Path(__file__).parents[1]
CELL = """
from foldwise.report.blocks import Code, Section
section = Section("Own", {position})

@section.part("metrics")
def draw(run):
    yield Code("Version {position}", "", "")
"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Its columns' names look like levels, products and prefixes of one another."""
    random = np.random.default_rng(0)
    frame = pd.DataFrame({
        "area": random.uniform(1, 9, 120), "l": random.normal(size=120),
        "kind": np.resize(["a:l", "b=c", "d"], 120), "kind=e": random.normal(size=120),
    })  # fmt: skip
    frame["y"] = 9 * np.log(frame["area"]) + 4 * (frame["kind"] == "b=c") + random.normal(size=120)
    settings = ["dataset.target=y", "model=ols", "split=none"]
    settings.append("features.terms=['log(area)', kind, 'kind:l', l, '`kind=e`']")
    return foldwise.run(
        None, [*settings, f"output.dir={tmp_path_factory.mktemp('r')}/r"], data=frame
    )


def test_each_term_is_traced_to_its_columns_and_levels(run):
    terms = FolderView(run).terms
    found = {name: [(s["column"], s["level"]) for s in own] for name, own in terms.items()}
    assert found["log(area)"] == [("area", None)]
    assert found["kind=a:l"] == [("kind", "a:l")]
    assert found["kind=e"] == [("kind=e", None)]
    assert found["kind=d:l"] == [("kind", "d"), ("l", None)]
    assert used_features(FolderView(run)) == {"area", "l", "kind", "kind=e"}
    area, kind, *_ = (driver.direction for driver in drivers(FolderView(run)))
    assert area == "a higher “area” raises it" and kind.startswith("“kind” being b=c raises it")


def test_only_terms_whose_names_quote_no_cell_are_shown_without_rows(run):
    shown = {line["term"] for line in AggregateView(run).records("coefficients")}
    assert shown - {"intercept"} == {"log(area)", "l", "kind=e"}


def test_a_section_that_is_defined_again_replaces_the_first(run, monkeypatch):
    monkeypatch.setattr(blocks, "_SECTIONS", dict(blocks._SECTIONS))
    for position in (1, 2):
        exec(CELL.format(position=position), {"__name__": "notebook"})
    assert [block.title for block in outline(FolderView(run)).sections["Own"]] == ["Version 2"]


def test_the_report_takes_a_models_words_from_the_folder(run):
    assert "ordinary least squares" in model_words(FolderView(run))
    edited = Folder(run.path, run.manifest | {"words": {"model": "my own"}})
    assert model_words(FolderView(edited)) == "ols (my own)"


@pytest.mark.parametrize("name", ["format1/ols", "format2/absorbed"])
def test_an_older_folder_is_given_its_words_keys_and_terms(name):
    folder = Folder(TESTS / name)
    assert "ordinary least squares" in model_words(FolderView(folder))
    assert "fit" in folder.summary_by_key
    named = set(folder.table("coefficients")["term"]) - {"intercept"}
    assert FolderView(folder).terms.keys() >= named > set()
    assert "Fit" in {line["label"] for line in AggregateView(folder).records("summary")}
