from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

RANDOM = np.random.default_rng(0)
BASE = pd.DataFrame({"x": RANDOM.normal(size=60), "y": RANDOM.normal(size=60)})


@pytest.fixture
def init(cli):
    """Write an experiment, check that it runs as it stands, and give its settings."""

    def call(source, *arguments):
        if isinstance(source, pd.DataFrame):
            source.to_csv("my data.csv", index=False)
            source = "my data.csv"
        result = cli("init", source, "-o", "studies/first.yaml", *arguments)
        assert result.status == 0, result.err
        result = cli("run", "studies/first.yaml", "output.report=false", "jobs=1", "model=ols")
        assert result.status == 0, result.err
        return yaml.safe_load(Path("studies/first.yaml").read_bytes())

    return call


def test_clean_data_needs_nothing(init):
    settings = init(BASE, "--target", "Y")
    assert settings["dataset"] == {"path": "../my data.csv", "target": "y"}
    assert settings.keys() == {"question", "defaults", "dataset", "sweep"}


def test_names_that_yaml_would_misread(init):
    names = ["no", "010", "a: b #c", "${x}", "[1]"]
    frame = BASE.assign(**{name: [f"{n} kg" for n in range(60)] for name in names}, null=1)
    settings = init(frame.rename(columns={"y": "1e3"}), "--target", "1e3")
    assert len(settings["cleaning"]["rules"]) == len(names)
    assert settings["features"]["drop"][-1] == "null"


def test_identifiers_are_left_out_and_entities_are_grouped(init):
    frame = BASE.assign(
        n=range(60), name=[f"p{n}" for n in range(60)], patient_id=np.arange(60) // 3
    )
    settings = init(frame, "--target", "y")
    assert settings["features"]["drop"] == ["n", "name"]
    assert settings["dataset"]["group"] == "patient_id"


def test_rows_in_date_order_are_split_by_time(init):
    settings = init(BASE.assign(day=pd.date_range("2020-01-01", periods=60)), "--target", "y")
    assert settings["dataset"]["time"] == "day"


def test_an_ambiguity_is_never_guessed(init, cli):
    BASE.assign(day=[f"0{n % 9 + 1}/04/2020" for n in range(60)]).to_csv("d.csv", index=False)
    assert "dataset.day_first" in cli("init", "d.csv", "--target", "y").err
    assert init("d.csv", "--target", "y", "dataset.day_first=true")["dataset"]["day_first"]


def test_ratings_are_recognised(cli):
    rows = (f"{user},{item},{user * item % 5}" for user in range(20) for item in range(10))
    Path("r.csv").write_text("userId,movieId,rating\n" + "\n".join(rows))
    assert cli("init", "r.csv").status == 0
    dataset = yaml.safe_load(Path("r.yaml").read_bytes())["dataset"]
    assert dataset == {"path": "r.csv", "target": "rating", "user": "userId", "item": "movieId"}
    assert cli("show", "r.yaml").status == 0


def test_nothing_is_overwritten_or_left_half_written(cli):
    BASE.to_csv("d.csv", index=False)
    assert "--target" in cli("init", "d.csv").err
    assert cli("init", "d.csv", "--target", "z").status == 2
    assert not Path("d.yaml").exists()
    Path("d.yaml").write_text("mine")
    assert cli("init", "d.csv", "--target", "y").status == 2
    assert Path("d.yaml").read_text() == "mine"


def test_the_play_store_file(init, shared):
    settings = init(shared / "playstore" / "googleplaystore.csv", "--target", "Rating")
    assert [rule["parse_number"] for rule in settings["cleaning"]["rules"]] == [
        {"columns": ["Installs"]},
        {"columns": ["Price"]},
    ]
    assert settings["dataset"]["group"] == "App"
    assert "# - parse_number: {columns: [Size]" in Path("studies/first.yaml").read_text()


def test_codes_gaps_folds_and_namesakes(init):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "order": np.arange(1, 241)[np.arange(240) % 6 > 0],
            "town": [f"town {chr(97 + n % 26)}{n % 150}" for n in range(200)],
            "state": random.integers(1, 9, 200),
            "fold": random.integers(1, 6, 200),
            "rare": np.where(np.arange(200) % 5, np.nan, random.normal(size=200)),
            "y": random.normal(size=200),
        }
    )
    config = init(frame, "--target", "y")
    assert config["features"] == {
        "categorical": ["state"],
        "drop": ["order", "town", "fold", "rare"],
    }
    assert "group" not in config["dataset"]


def test_an_evenly_spaced_predictor_is_no_row_number(init):
    frame = pd.DataFrame({"dose": range(0, 60, 2), "x": np.sin(range(30)), "y": np.cos(range(30))})
    assert "features" not in init(frame, "--target", "y")


def test_all_that_is_reported_is_mended_or_left_out(init):
    frame = BASE.assign(
        make=["Alto", "ALTO", "Bora", "bora", "Bora", "Alto"] * 10,
        weight=[f"{50 + n} kg" if n % 9 else "-999 kg" for n in range(60)],
        mood=[1, 2, 3, 4, 5, 99] * 10,
        plot=[f"{n} {'marla' if n % 2 else 'kanal'}" for n in range(60)],
    )
    config = init(frame, "--target", "y")
    assert config["dataset"]["missing"] == ["-999"]
    assert config["features"] == {"drop": ["plot"]}
    assert [next(iter(rule)) for rule in config["cleaning"]["rules"]].count("replace") == 3
    [findings] = Path("outputs").rglob("findings.csv")
    assert not {"similar_levels", "numbers_as_text"} & set(pd.read_csv(findings)["kind"])


def test_the_one_other_id_is_what_was_rated(cli):
    rows = (f"U{user},{item},{user * item % 5}" for user in range(20) for item in range(10))
    Path("r.csv").write_text("userID,placeID,rating\n" + "\n".join(rows))
    assert cli("init", "r.csv").status == 0
    assert yaml.safe_load(Path("r.yaml").read_bytes())["dataset"]["item"] == "placeID"


def test_the_plain_model_is_compared_with_auto(cli):
    BASE.to_csv("d.csv", index=False)
    assert cli("init", "d.csv", "--target", "y").status == 0
    assert cli("run", "d.yaml", "output.dir=out", "output.report=false", "jobs=1").status == 0
    assert set(pd.read_csv("out/leaderboard.csv")["model"]) == {"ols", "auto"}


def test_sentences_and_many_levels_are_used(init):
    rows = np.arange(900)
    frame = pd.DataFrame(
        {
            "review": [f"it was {'good' if n % 2 else 'bad'} on day number {n}" for n in rows],
            "street": [f"s{n % 300}" for n in rows],
            "y": rows % 2 + RANDOM.normal(size=900),
        }
    )
    assert init(frame, "--target", "y")["features"] == {"target_encode": ["street"]}


def test_times_are_in_order_across_a_change_of_the_clocks(init):
    times = pd.date_range("2021-10-31", periods=60, freq="15min", tz="Europe/Berlin")
    assert init(BASE.assign(at=times), "--target", "y")["dataset"]["time"] == "at"


def drafted(cli, frame, *arguments):
    frame.to_csv("d.csv", index=False)
    assert cli("init", "d.csv", *arguments).status == 0
    return yaml.safe_load(Path("d.yaml").read_bytes())


def claims(exposure):
    random = np.random.default_rng(0)
    years = random.lognormal(0, 1.5, 200).round(2) + 0.01
    return pd.DataFrame(
        {"x": random.uniform(1, 2, 200), exposure: years, "y": random.poisson(years)}
    )


def test_counts_get_a_family_and_their_exposure(cli):
    config = drafted(cli, claims("policy_years"), "--target", "y")
    assert config["sweep"] == ["model=glm,auto"]
    assert (config["model"], config["dataset"]["exposure"]) == (
        {"family": "poisson"},
        "policy_years",
    )
    assert cli("run", "d.yaml", "model=glm", "output.report=false", "jobs=1").status == 0


def test_an_exposure_of_another_name_is_only_offered(cli):
    assert "exposure" not in drafted(cli, claims("service"), "--target", "y")["dataset"]
    assert "  # exposure: service\n" in Path("d.yaml").read_text()


@pytest.mark.parametrize(
    ("y", "models"),
    [
        ([1, 1, 1, 2, 2, 5], "glm,ols,auto"),
        ([0, 20, 40, 60, 80, 100], "glm,ols,auto"),
        ([0, 0, 0, 12.5, 0, 340.1], "glm,ols,auto"),
        ([90, 95, 99, 120, 150, 900], "ols,auto"),
    ],
)
def test_least_squares_stays_in_the_sweep_of_what_may_be_counts(cli, y, models):
    assert drafted(cli, BASE.assign(y=y * 10), "--target", "y")["sweep"] == [f"model={models}"]


def test_the_id_of_a_panel_is_known_by_its_rows(init):
    ids = np.arange(60) // 3
    config = init(
        BASE.assign(nr=ids * 7, area=900 - ids, year=[2001, 2002, 2003] * 20), "--target", "y"
    )
    assert config["dataset"]["group"] == "nr"
    assert "features" not in config


def test_items_may_be_named_by_their_titles(cli):
    rows = [
        (user, f"The {chr(65 + item)} Film") for user in range(20) for item in range(user % 5, 9)
    ]
    assert (
        drafted(cli, pd.DataFrame(rows, columns=["userId", "title"]))["dataset"]["item"] == "title"
    )


def test_what_users_choose_next_is_tested_on_later_clicks(cli):
    rows = [
        (user, f"/page/{item}", f"2020-01-{item + 1:02}")
        for user in range(20)
        for item in range(user % 5, 20)
    ]
    config = drafted(cli, pd.DataFrame(rows, columns=["visitor", "page", "time"]))
    assert config["dataset"]["time"] == "time"
    assert cli("show", "d.yaml").status == 0
