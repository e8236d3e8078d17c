"""The first screen answers in plain words, and claims no more than was shown."""

import numpy as np
import pandas as pd
import pytest

import foldwise
from foldwise.report.output.pages import with_code


@pytest.fixture
def screen(page):
    return lambda run: " ".join(page(run).text.split()).partition(" Summary ")[0]


def test_it_gives_the_miss_the_gain_the_drivers_and_the_checks(made, screen):
    run = made("run")
    errors = run.predictions[["predicted", "baseline"]].sub(run.predictions["actual"], axis=0)
    model, baseline = np.sqrt((errors**2).mean())
    text = screen(run)
    assert "predicts “price” on rows that it has not seen" in text
    assert f"is off by {errors['predicted'].abs().mean():.1f} on average." in text
    assert "Yes, it is too large to be chance" in text
    assert f"{1 - model / baseline:.0%} below the baseline's {baseline:.1f}" in text
    assert "a higher “area” raises it a higher “age” lowers it “town” being Bath raises it" in text
    assert text.partition("RMSE")[2].startswith(" (the typical size of an error")
    assert text.partition("ols")[2].startswith(" (ordinary least squares")
    assert "Checked for:" in text


@pytest.mark.parametrize(
    ("overrides", "words"),
    [
        (["model=mean"], "the same as the baseline's"),
        (["dataset.target=noise", "features.degree=3"], "worse than the baseline's"),
        (["dataset.target=noise", "features.include=[area]"], "No single feature improves"),
        (["split=none"], "so it has no test score"),
    ],
)
def test_it_claims_no_more_than_was_shown(homes, screen, overrides, words):
    frame = homes.assign(noise=np.random.default_rng(1).normal(size=len(homes)))
    text = screen(foldwise.run(None, ["dataset.target=price", *overrides], data=frame))
    assert words in text
    assert "too large to be chance" not in text


def test_a_subset_study_leads_with_its_features(made, screen):
    assert "homes The selection chose 3 features: area, age, town." in screen(made("exhaustive"))


@pytest.mark.parametrize("models", ["ols", "ols,ridge"])
def test_a_leak_takes_the_place_of_the_score(homes, screen, models):
    frame, overrides = homes.assign(cents=homes["price"] * 100), ["dataset.target=price", "jobs=1"]
    text = screen(
        foldwise.run(None, [*overrides, f"model={models}"], data=frame, sweep="," in models)
    )
    assert "Do not rely on these scores" in text
    assert "baseline's" not in text
    assert "Test RMSE" not in text


def test_the_model_comes_before_the_data(made, page):
    cards = list(page(made("run")).cards)
    assert cards.index("coefficients") < cards.index("residuals") < cards.index("numeric-columns")


def test_a_moved_threshold_is_judged_by_what_it_catches(screen):
    random = np.random.default_rng(0)
    x = random.normal(size=200)
    frame = pd.DataFrame({"x": x, "y": np.where(x + random.logistic(size=200) > 1, "yes", "no")})
    run = foldwise.run(overrides=["dataset.target=y", "decision.threshold=0.1"], data=frame)
    caught = run.predictions.query("actual == 'yes'")["predicted"].eq("yes").mean()
    text = screen(run)
    assert f"catches {caught:.1%} of the rows of class “yes”" in text
    assert "by guessing." not in text


def test_a_near_copy_is_credited_together_with_its_original(screen):
    a, noise, error = np.random.default_rng(0).normal(size=(3, 200))
    frame = pd.DataFrame({"a": a, "twin": a + 0.03 * noise, "y": a + error})
    run = foldwise.run(overrides=["dataset.target=y"], data=frame)
    assert "causes. a higher “a” (with the collinear “twin”) raises it Model" in screen(run)


def test_no_direction_is_claimed_where_the_band_always_holds_zero(screen):
    """Columns of a few values follow no other, so these two keep their uncertain slopes."""
    a, error = np.arange(200) % 4, np.random.default_rng(1).normal(size=200)
    frame = pd.DataFrame({"a": a, "twin": np.r_[a[:4] + 1, a[4:]], "y": a / 2 + error})
    run = foldwise.run(overrides=["dataset.target=y"], data=frame)
    assert (run.effects["lower"] * run.effects["upper"] <= 0).all()
    text = screen(run)
    assert "its own effect could be chance" in text
    assert "a higher" not in text


def test_classes_are_set_against_guessing_and_drivers_name_the_class(made, screen):
    run = made("classes")
    right = run.predictions[["predicted", "baseline"]].eq(run.predictions["actual"], axis=0).mean()
    text = screen(run)
    assert "right for {:.1%} of them, against {:.1%} by guessing".format(*right) in text
    assert ("a higher “area” makes “dear” more likely" in text) != (
        "a higher “area” makes “cheap” less likely" in text
    )


def test_a_direction_is_the_models_and_not_a_correlations(screen):
    random = np.random.default_rng(0)
    size, noise, hump = random.normal(size=(3, 800))
    frame = pd.DataFrame({"size": size, "rooms": size + 0.6 * noise, "hump": hump})
    frame["y"] = 3 * size - 1.5 * frame["rooms"] - hump**2 + random.normal(0, 0.2, 800)
    assert frame["rooms"].corr(frame["y"]) > 0.2
    text = screen(
        foldwise.run(None, ["dataset.target=y", "model=gam", "split=holdout"], data=frame)
    )
    assert "a higher “rooms” lowers it once “size” is held equal, though in the raw data" in text
    assert "“hump” matters, with no one direction" in text


def test_a_stand_in_for_another_columns_gaps_is_given_no_direction(screen):
    x, other, noise, chance = np.random.default_rng(0).normal(size=(4, 600))
    frame = pd.DataFrame({"x": np.where(chance > 0.5, np.nan, x), "z": x + other})
    text = screen(foldwise.run(None, ["dataset.target=y"], data=frame.assign(y=2 * x + noise)))
    assert "a higher “x” raises it “z” matters for prediction, but its own effect could be" in text


@pytest.mark.parametrize(
    ("message", "html"),
    [
        ("Use a `keep` rule, or `drop`.", "Use a <code>keep</code> rule, or <code>drop</code>."),
        ("`keep: `a b` < 9` dropped 3", "<code>keep: `a b` &lt; 9</code> dropped 3"),
        ("Add `- drop: `a` == `b``.", "Add <code>- drop: `a` == `b`</code>."),
        ("<b>O`Neil</b> and O`Hara", "&lt;b&gt;O`Neil&lt;/b&gt; and O`Hara"),
    ],
)
def test_backticks_in_a_message_become_code(message, html):
    assert with_code(message) == html


def test_a_finding_shows_its_rule_as_code(homes, cli):
    homes.assign(size=[f"{n} m2" for n in range(len(homes))]).to_csv("homes.csv", index=False)
    assert cli("explore", "homes.csv", "output.dir=out").status == 0
    page = (foldwise.load("out").path / "report.html").read_text(encoding="utf-8")
    assert "<code>- parse_number: " in page


def test_a_forecast_describes_its_series_and_backtest_once(screen):
    frame = pd.DataFrame({"week": range(60), "sold": np.random.default_rng(0).normal(50, 5, 60)})
    settings = ["dataset.target=sold", "dataset.time=week", "forecast.horizon=4"]
    text = screen(foldwise.run(overrides=[*settings, "model=seasonal_naive"], data=frame))
    assert text.count("over 60 periods") == text.count("each followed by 4 periods") == 1


def test_an_effect_on_a_rate_names_the_exposure(page):
    random = np.random.default_rng(0)
    age, years = random.normal(size=200), random.uniform(1, 5, 200)
    frame = pd.DataFrame({"age": age, "years": years, "claims": random.poisson(years * 2**age)})
    run = foldwise.run(overrides=["dataset.target=claims", "dataset.exposure=years"], data=frame)
    assert "Change in claims per years" in str(page(run).cards["effects-of-the-leading-features"])
