"""What `init` proposes for particular kinds of table, and that what it writes runs."""

import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from hypothesis import Phase, assume, given, settings
from hypothesis import strategies as st

import foldwise
from foldwise.parts import Proposer


@pytest.fixture
def init(cli):
    """Draft an experiment and run its first model. Returns its settings and the run."""

    def call(frame, *arguments):
        frame.to_csv("d.csv", index=False)
        result = cli("init", "d.csv", *arguments)
        assert result.status == 0, result.err
        config = yaml.safe_load(text())
        model = f"model={config['defaults'][0]['model']}"
        return config, foldwise.run("d.yaml", [model, "output.report=false", "jobs=1"])

    return call


@pytest.fixture
def random():
    return np.random.default_rng(3)


def text():
    return Path("d.yaml").read_text("utf-8")


@pytest.mark.parametrize(
    ("name", "codes", "kind"),
    [("class", [1, 2, 3], "classes"), ("y", ["01", "05", "14"], "classes"), ("y", [2, 3, 4], None)],
)
def test_codes_are_classes_or_the_user_is_asked(init, random, name, codes, kind):
    config, _ = init(
        pd.DataFrame({"x": random.normal(size=60), name: codes * 20}), "--target", name
    )
    assert config["dataset"].get("target_kind") == kind
    assert ("# target_kind: classes" in text()) == (kind is None)


@pytest.mark.parametrize("period", ["year", "hours"])
def test_an_unbalanced_panel_is_grouped_by_its_id(init, random, period):
    people = [(7 * n, year) for n in range(40) for year in random.choice(20, 4, replace=False)]
    frame = pd.DataFrame(people, columns=["nr", period]).assign(y=random.normal(size=160))
    config, _ = init(frame.sample(frac=1, random_state=0), "--target", "y")
    assert config["dataset"].get("group") == ("nr" if period == "year" else None)


def test_a_feature_beside_a_year_is_no_panel_id(init, random):
    columns = {"rooms": random.integers(40, size=160), "year": random.integers(20, size=160)}
    config, _ = init(pd.DataFrame(columns).assign(y=random.normal(size=160)), "--target", "y")
    assert "group" not in config["dataset"]


def test_an_amount_with_many_zeros_gets_its_exposure(init, random):
    years = random.uniform(0.1, 1, 400).round(2)
    cost = random.gamma(2, 500, 400).round(2) * random.poisson(0.4 * years)
    frame = pd.DataFrame({"age": random.integers(18, 80, 400), "expo_wt": years, "y": cost})
    config, _ = init(frame, "--target", "y")
    assert (config["dataset"]["exposure"], config["model"]) == ("expo_wt", {"family": "tweedie"})


def test_a_dose_named_exposure_that_lowers_the_counts_is_a_feature(init, random):
    dose = random.uniform(1, 9, 200).round(1)
    frame = pd.DataFrame({"exposure": dose, "y": random.poisson(9 / dose)})
    assert "exposure" not in init(frame, "--target", "y")[0]["dataset"]


def test_successes_get_their_trials(init, random):
    trials = random.integers(20, 60, 30)
    frame = pd.DataFrame({"dose": range(0, 60, 2), "n": trials, "y": random.binomial(trials, 0.4)})
    assert init(frame, "--target", "y")[0]["dataset"]["trials"] == "n"


def test_a_table_of_counts_stands_for_its_rows(init):
    cells = pd.MultiIndex.from_product([["a", "b", "c"], ["no", "yes"]], names=["deck", "y"])
    frame = cells.to_frame().assign(Freq=[30, 10, 12, 25, 8, 15])
    config, run = init(frame, "--target", "y")
    assert config["dataset"]["frequency"] == "Freq"
    assert len(run.predictions) == 100


def test_a_trend_is_learnt_from_the_date(init, random):
    days = pd.date_range("2024-01-01", periods=200)
    frame = pd.DataFrame({"day": days, "y": np.arange(200) / 2 + random.normal(20, 1, 200)})
    _, run = init(frame, "--target", "y")
    assert (run.predictions["actual"] - run.predictions["predicted"]).std() < 2


@pytest.mark.parametrize(
    ("name", "values", "rules"),
    [
        ("clicked", [0, 1, 1], [{"keep": "`clicked` == 1"}]),
        ("is_returned", ["yes", "no", "no"], [{"drop": "`is_returned` == 'yes'"}]),
        ("Quantity", [-1, 2, 1], [{"keep": "`Quantity` > 0"}]),
        ("mobile", [0, 1, 1], None),
    ],
)
def test_rows_that_are_no_choices_are_dropped_or_asked_about(cli, name, values, rules):
    pairs = [
        (f"u{user}", f"p{item}") for user in range(20) for item in range(user % 4, user % 4 + 9)
    ]
    frame = pd.DataFrame(pairs, columns=["user_id", "item_id"]).assign(**{name: values * 60})
    frame.to_csv("d.csv", index=False)
    assert cli("init", "d.csv").status == 0
    assert yaml.safe_load(text()).get("cleaning", {}).get("rules") == rules
    assert "CHECK" in text()


def test_a_letter_is_never_made_a_multiplier_unasked(init, random):
    gates = [*map(str, range(1, 27)), "A", "B", "4 B", "12B"] * 4
    sizes = [f"{n}{'k' if n % 3 else 'M'}" for n in range(120)]
    frame = pd.DataFrame({"gate": gates, "size": sizes, "y": random.normal(size=120)})
    config, _ = init(frame, "--target", "y")
    assert "cleaning" not in config
    assert config["features"] == {"drop": ["size"]}
    assert "# - parse_number: {columns: [size], units: {M: 1000000, k: 1000}}" in text()


def test_a_stray_header_and_a_class_of_one_row_are_dropped(init, random):
    frame = pd.DataFrame({"x": random.normal(size=60).round(2), "y": ["ash", "elm"] * 30})
    frame = frame.astype(str)
    frame.loc[20], frame.loc[40, "y"] = ["x", "y"], "o'ak"
    _, run = init(frame, "--target", "y")
    assert run.predictions["actual"].value_counts().to_dict() == {"ash": 28, "elm": 30}


def test_a_proposal_that_cannot_run_is_left_out(init, random):
    # The first months hold only one class, so the first fold of a time split could learn nothing.
    days, late = pd.date_range("2024-01-01", periods=60), ["no"] * 30 + ["yes", "no"] * 15
    frame = pd.DataFrame({"day": days, "x": random.normal(size=60), "y": late})
    config, _ = init(frame, "--target", "y")
    assert "time" not in config["dataset"]
    assert "CHECK: the proposed dataset.time could not run" in text()


def test_a_guessed_positive_class_is_only_offered(init, random):
    frame = pd.DataFrame({"x": random.normal(size=60), "y": ["ash", "elm", "elm"] * 20})
    _, run = init(frame, "--target", "y")
    assert "# positive: ash" in text()
    assert "guessed_positive" in run.findings["kind"].tolist()


def test_a_rare_code_is_dropped_and_the_others_keep_their_zeros(init, random):
    frame = pd.DataFrame({"x": random.normal(size=61), "y": ["01", "05", "14"] * 20 + ["07"]})
    assert {*init(frame, "--target", "y")[1].predictions["actual"]} == {"01", "05", "14"}


def test_a_doubtful_column_is_asked_about_if_it_is_the_only_feature(cli, init, random):
    ranges = np.repeat([f"{n} {'km' if n % 2 else 'NM'}" for n in range(100, 130)], 3)
    frame = pd.DataFrame({"range": ranges, "y": np.repeat(random.normal(size=30), 3)})
    frame.to_csv("d.csv", index=False)
    result = cli("init", "d.csv", "--target", "y")
    assert (result.status, "km, NM" in result.err or "NM, km" in result.err) == (2, True)
    config, _ = init(frame.assign(x=random.normal(size=90)), "--target", "y")
    assert (config["features"], config["dataset"].get("group")) == ({"drop": ["range"]}, None)


def test_clicks_have_no_finding_on_a_column_that_they_do_not_use(init):
    pairs = [(user, item) for user in range(20) for item in range(user % 4, user % 4 + 9)]
    frame = pd.DataFrame(pairs, columns=["user_id", "item_id"])
    _, run = init(frame.assign(receipt=["R7", *range(179)]))
    assert not run.findings["message"].str.contains("receipt").any()


def test_a_part_adds_its_own_proposal(init, random):
    class Logs(Proposer):
        name = "logs"

        def propose(self, draft):
            for name, column in draft.free_columns.items():
                if column.skew() > 1:
                    draft.add("features.log1p", name, "It is skewed.")

    frame = pd.DataFrame({"x": random.lognormal(size=60), "y": random.normal(size=60)})
    assert init(frame, "--target", "y")[0]["features"] == {"log1p": ["x"]}


COLUMNS = {
    "measure": lambda random, n: random.normal(50, 10, n).round(2),
    "count": lambda random, n: random.poisson(2, n),
    "cost": lambda random, n: (random.gamma(2, 90, n) * (random.random(n) < 0.4)).round(2),
    "flag": lambda random, n: random.integers(2, size=n),
    "answer": lambda random, n: random.choice(["yes", "no", "Yes", "no "], n),
    "rare class": lambda random, n: random.choice(list("abcde"), n, p=[0.5, 0.4, 0.06, 0.02, 0.02]),
    "code": lambda random, n: random.choice(["01", "02", "07", "14"], n),
    "price": lambda random, n: [f"${value:,}" for value in random.integers(9, 9000, n)],
    "area": lambda random, n: [f"{value} m2" for value in random.integers(20, 200, n)],
    "size": lambda random, n: [f"{v}{'kM'[v % 2]}" for v in random.integers(1, 99, n)],
    "gate": lambda random, n: random.choice([*map(str, range(12)), "A", "B", "4B"], n),
    "counter": lambda random, n: np.arange(n) + 1,
    "subject": lambda random, n: np.arange(n) // 3,
    "name": lambda random, n: [f"person {value}" for value in random.permutation(n)],
    "date": lambda random, n: pd.date_range("2020-01-13", periods=n).strftime("%d/%m/%Y"),
    "year": lambda random, n: 2000 + np.arange(n) % 3,
    "constant": lambda random, n: np.ones(n),
    "empty": lambda random, n: np.full(n, np.nan),
}
NAMES = ["x", "id", "user_id", "date", "year", "exposure", "n", "Freq", "state", "fold", "class"]
NAMES += ["a: b #c", "no", "010", "${x}", "Größe (m²)", "it's"]
STRAYS = [None, "", "?", "n/a", "-999", "unknown", "inf", "0"]


@st.composite
def messy_tables(draw):
    """A table whose last column is the target."""
    random, rows = (
        np.random.default_rng(draw(st.integers(0, 99))),
        draw(st.sampled_from([60, 12, 31])),
    )
    names = draw(st.lists(st.sampled_from(NAMES), min_size=2, max_size=6, unique=True))
    kinds = [draw(st.sampled_from(list(COLUMNS))) for _ in names[1:]]
    kinds.append(draw(st.sampled_from(list(COLUMNS)[:9])))
    columns = {name: COLUMNS[kind](random, rows) for name, kind in zip(names, kinds, strict=True)}
    frame = pd.DataFrame(columns).astype(object)
    for name in names:
        if (stray := draw(st.sampled_from(STRAYS))) is not None:
            frame.loc[random.choice(rows, draw(st.integers(1, 3))), name] = stray
    if draw(st.booleans()):
        frame.loc[rows // 2] = names
    return frame


@settings(max_examples=10, phases=[Phase.generate])  # Shrinking would take minutes.
@given(messy_tables())
def test_what_init_writes_always_runs(cli, frame):
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        frame.to_csv("d.csv", index=False)
        drafted = cli("init", "d.csv", "--target", frame.columns[-1])
        assert (drafted.status, Path("d.yaml").exists()) in ((0, True), (2, False))
        assume(drafted.status == 0)
        config = yaml.safe_load(text())
        # `init` has planned `auto` too, but fitting it to every table would take minutes.
        models = config.get("sweep", [f"model={config['defaults'][0]['model']}"])[0]
        arguments = "-m", models.removesuffix(",auto"), "output.report=false", "jobs=1"
        result = cli("run", "d.yaml", *arguments)
        assert result.status == 0, text() + result.out + result.err
