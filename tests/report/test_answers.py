"""The first screen and the console answer the question that the run asked."""

import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import foldwise
from foldwise.parts import Answer, DataTable, Finding, Harm, Output, Section
from foldwise.report.content.overview import first_screen
from foldwise.report.output import digest
from foldwise.report.sections.specifications import specifications
from foldwise.report.view import FolderView
from foldwise.tabular.models.ols import FittedOls


def answers(run):
    """Each answer's text with its items, by topic, the headline first."""
    found = first_screen(FolderView(run)).answers
    return {answer.topic: " | ".join([answer.text, *answer.items]) for answer in found}


def run(frame, *settings, **keywords):
    overrides = ["dataset.target=y", "output.report=false", "jobs=1", *settings]
    return foldwise.run(None, overrides, data=frame, **keywords)


@pytest.fixture(scope="module")
def trial():
    """An experiment whose effect is real, but too small to help in predicting one row."""
    random = np.random.default_rng(3)
    frame = pd.DataFrame({"treat": np.arange(600) % 2, "age": random.integers(20, 60, 600)})
    noise = pd.Series(random.normal(0, 16, 600))
    noise -= noise.groupby(frame["treat"]).transform("mean")
    return frame.assign(y=3 * frame["treat"] + noise)


@pytest.mark.parametrize("asked", ["features.terms=[treat,age]", "split=none"])
def test_stated_terms_or_no_split_lead_with_the_estimate(trial, asked):
    found = answers(run(trial, asked, "model.errors=classic"))
    fit = smf.ols("y ~ treat + age", trial).fit()
    assert fit.pvalues["treat"] < 0.05 and next(iter(found)) == "Estimate"
    figures = re.match(
        r"“treat” raises “y” by (\S+) \(95% interval (\S+) to (\S+), p = ([\d.]+)\)",
        found["Estimate"],
    )
    expected = fit.params["treat"], *fit.conf_int().loc["treat"], fit.pvalues["treat"]
    assert list(map(float, figures.groups())) == pytest.approx(expected, rel=0.04)
    assert "“age” has no clear effect" in found["Other terms"]
    assert "What drives it?" not in found


def test_a_model_that_predicts_no_better_than_the_mean_does_not_deny_its_estimate(trial, cli):
    trial.assign(a=np.sin(trial.index), b=np.cos(trial.index)).to_csv("trial.csv", index=False)
    given = "run", "dataset.path=trial.csv", "dataset.target=y", "output.report=false", "--verbose"
    assert "Do not rely" in cli(*given).out
    printed = cli(*given, "features.terms=[treat,age,a,b]").out
    assert "its estimates stand" in printed and "Do not rely" not in printed


def test_an_effect_in_an_interaction_is_its_average_and_not_that_at_zero(trial):
    frame = trial.assign(y=trial["y"] / 16 + trial["treat"] * (trial["age"] - 30) / 2)
    fit = smf.ols("y ~ treat * age", frame).fit().params
    average = fit["treat"] + fit["treat:age"] * frame["age"].mean()
    text = answers(run(frame, "features.terms=[treat*age]"))["Estimate"]
    assert fit["treat"] < 0 and text.startswith(f"“treat” raises “y” by {average:.2f} on average")


def test_event_times_are_in_order_and_in_raw_units_with_the_reference_at_zero(page):
    rel = np.resize([10, -2, 2, 0, -1, 1], 120)
    y = 5 * (rel >= 0) + np.random.default_rng(0).normal(0, 0.1, 120)
    settings = "features.terms=[rel]", "features.categorical=rel", "features.reference=[rel=-1]"
    done = run(pd.DataFrame({"rel": rel, "y": y}), *settings, "split=none", "output.report=true")
    assert re.findall(r"rel = (\S+):", answers(done)["Estimate"]) == ["-2", "0", "1", "2", "10"]
    for card in "estimate", "coefficients-of-the-levels":
        dots = page(done).layers(card)[1]
        assert dots["label"].tolist() == ["-2", "-1 (reference)", "0", "1", "2", "10"]
        assert dots["x"].tolist() == pytest.approx([0, 0, 5, 5, 5, 5], abs=0.1)


def test_a_sweep_of_specifications_follows_the_term_that_they_share(trial):
    sweep = run(trial, "features.terms=[treat],[treat,age]", "split=none", sweep=True)
    text = next(iter(answers(sweep).values()))
    low, high = sorted(sweep.run(n).coefficients["estimate"][1] for n in (0, 1))
    assert f"the effect of “treat” on “y” runs from {low:.2f} to {high:.2f}." in text


@pytest.mark.parametrize("split", ["none", "kfold"])
def test_no_specification_is_called_the_best(trial, split):
    sweep = run(trial, "features.terms=[treat],[treat,age]", f"split={split}", sweep=True)
    assert list(answers(sweep)) == ["Estimate", "Which to use"]
    table = digest.results(FolderView(sweep))
    assert not digest.findings(FolderView(sweep)) or split == "kfold"
    assert table.header[0] == "run" and [row[0] for row in table.rows] == [0, 1]


def test_specifications_are_ranked_on_request(trial):
    sweep = run(trial, "features.terms=[treat],[treat,age]", "output.rank_by=mae", sweep=True)
    assert "Best run" in answers(sweep)


def test_every_specification_shows_its_findings_and_its_rows(trial):
    frame = trial.assign(age=trial["age"].mask(trial.index < 200))
    terms = "features.terms=[treat],[treat,age],[treat,age,age^2]"
    sweep = run(frame, terms, "split=none", sweep=True)
    assert re.findall(r"on (\d+) rows", answers(sweep)["Estimate"]) == ["600", "400", "400"]
    lines = map(digest.finding_line, digest.findings(FolderView(sweep)))
    assert sum(line.startswith("Run 1, 2: 200 rows of 600 were dropped") for line in lines) == 1


def test_specifications_of_a_hazard_are_read_as_ratios(trial):
    frame = trial.assign(y=np.exp(trial["y"] / 16), died=trial.index % 3 > 0)
    settings = "dataset.event=died", "features.terms=[treat],[treat,age]", "split=none"
    sweep = run(frame, *settings, sweep=True)
    fit = smf.phreg("y ~ treat", frame, status=frame["died"], ties="efron").fit()
    ratio, low, high = np.exp([fit.params[0], *fit.conf_int()[0]])
    text = answers(sweep)["Estimate"]
    assert "the hazard ratio of “treat”" in text and f"{ratio:#.3g} ({low:#.3g} to" in text
    tables = {block.title: block for block in specifications(FolderView(sweep))}
    cell = tables["Specifications as ratios"].rows[0][1]
    assert cell == f"{ratio:#.4g} ({low:#.4g} to {high:#.4g})"
    assert ("Events", "400", "400") in tables["Specifications"].rows


def test_specifications_follow_each_level_of_a_treatment_and_not_a_control(trial):
    frame = trial.assign(arm=np.resize(["a", "b", "c"], 600))
    sweep = run(frame, "features.terms=[arm,age],[arm,age,treat]", "split=none", sweep=True)
    head, first, _ = answers(sweep)["Estimate"].split(" | ")
    assert "the effect of “arm” on “y”, against a," in head
    found = [float(value) for value in re.findall(r"[bc]: (\S+) \(", first)]
    assert found == pytest.approx(list(smf.ols("y ~ arm + age", frame).fit().params[1:3]), rel=0.01)


def test_a_level_that_starts_with_a_sign_does_not_read_as_a_comparison():
    table = DataTable("Terms", "", [{"term": term} for term in ("size=>2l", "a=<1:b=x", "sex=f")])
    assert table.columns["term"] == ["size: >2l", "a: <1:b=x", "sex=f"]


def test_a_bundled_experiment_is_explored_by_its_name(cli):
    printed = cli("explore", "diabetes", "output.report=false").out
    assert "442 rows from the bundled diabetes data." in printed and "embedded" not in printed


def test_the_line_on_the_data_names_the_steps_that_dropped_most(trial, cli):
    trial.assign(n=range(600)).to_csv("trial.csv", index=False)
    rules = ",".join(f"{{keep: n >= {least}}}" for least in (1, 3, 13, 33, 133))
    printed = cli("explore", "trial.csv", f"cleaning.rules=[{rules}]", "output.report=false").out
    text = " ".join(printed.split())
    assert "dropped 100 for “keep: n >= 133”, 20 for" in text and "and 3 in 2 other steps." in text


def test_a_sweep_says_when_all_its_runs_tie(homes):
    frame = homes.rename(columns={"price": "y"})
    assert "All 3 runs tie" in answers(run(frame, "model=ols,ridge,lasso", sweep=True))["Best run"]
    text = answers(run(frame, "model=ols,ridge,mean", sweep=True))["Best run"]
    assert "ties with 1 other, and is reliably ahead of the remaining one" in text


def test_a_sweep_over_seeds_gives_one_figure_for_its_winner(homes):
    sweep = run(homes.rename(columns={"price": "y"}), "seed=1,2,3", sweep=True)
    screen = first_screen(FolderView(sweep))
    tile = screen.tiles["Best test RMSE"]
    assert float(tile.split()[0]) == pytest.approx(sweep.leaderboard["rmse"].mean(), abs=0.051)
    assert set(re.findall(r"[\d.]+ ± [\d.]*\d", " ".join(answers(sweep).values()))) == {tile}


def test_a_search_says_what_it_chose_and_one_bad_value_matters(homes, page):
    grid = "search.space.model.alpha=[1e-8,1e-7,1e-6,1e-5,1e-4,1e-3,0.01,0.1,1,1e5]"
    frame = homes.rename(columns={"price": "y"})
    done = run(frame, "model=ridge", "search=grid", grid, "split=holdout", "output.report=true")
    [alpha] = done.trials.query("chosen")["model.alpha"]
    assert answers(done)["Search"].startswith(f"The search chose model.alpha={alpha:g}, the best")
    assert page(done).table("settings-searched")["matters?"].tolist() == ["yes"]


def test_an_exhaustive_search_says_where_forward_search_ended(made):
    assert re.search(r"3 features.* ranks 1 of 8", answers(made("exhaustive"))["Forward search"])


def test_the_ensemble_is_set_against_its_linear_member(made):
    [linear] = made("auto").members.query("member == 'linear'")["rmse"]
    assert f"linear member's {linear:.4g}" in answers(made("auto"))["Against linear"]


def test_lists_are_set_against_the_popular_ones_and_credited_to_their_ranker(made):
    ours, theirs = made("ratings").ranking.query("metric == 'ndcg'")["value"]
    text = answers(made("ratings"))["Top lists"]
    assert f"is {ours:.3f} against {theirs:.3f}" in text and "not item_knn's" in text
    assert "(ease)" in text and "Top 10, by ease" in set(made("ratings").summary["label"])
    own = foldwise.run("generated-ratings", ["split=holdout", "ranking.by=rating"])
    assert re.search("lose to .* ratings that item_knn predicts", answers(own)["Top lists"])


def test_a_real_gain_that_explains_little_says_so():
    x, noise = np.random.default_rng(0).normal(size=(2, 2000))
    done = run(pd.DataFrame({"x": x, "y": 0.4 * x + noise}))
    r2 = done.metrics.query("metric == 'r2' and predictor == 'model' and part == 'test'")["value"]
    assert f"explains only {r2.item():.0%} of the variation" in answers(done)["Is the gain real?"]


def test_metrics_that_disagree_are_explained():
    """One far row gets a huge predicted count, which ruins R² but hardly moves the deviance."""
    random = np.random.default_rng(0)
    x = np.append(random.normal(size=1500), 5.5)
    y = random.poisson(np.exp(np.minimum(x, 2.5)))
    done = run(pd.DataFrame({"x": x, "y": y}), "model=glm", "model.family=poisson")
    text = answers(done)["Is the gain real?"]
    assert text.startswith("Yes") and "By R², though, it is worse than the baseline" in text


def test_a_section_adds_an_answer_or_replaces_a_built_in_one(houses, cli):
    @Section("Mine", 50).answers(position=39)
    def own(view):
        yield Answer("Predictions", "They are fine.", ["for houses"])

    printed = " ".join(cli("run", *houses).out.split())
    assert "Predictions They are fine. - for houses Is the gain real?" in printed
    assert "on rows that it has not seen" not in printed


def test_findings_are_ordered_by_their_own_harm_and_minor_ones_fold(houses, cli, monkeypatch):
    found = [Finding(f"kind_{harm}", f"It is {harm}.", harm=harm) for harm in reversed(Harm)]
    describe = FittedOls.describe
    monkeypatch.setattr(
        FittedOls, "describe", lambda *given: Output(describe(*given).tables, found)
    )
    plain = cli("run", *houses, "output.report=true", "output.dir=out").out
    assert re.findall(r"It is (\w+)", plain) == ["critical", "serious", "moderate"]
    assert "1 minor finding (kind minor)" in plain
    assert re.findall(r"It is (\w+)", cli("run", *houses, "--verbose").out) == list(Harm)
    shown, _, folded = (
        (foldwise.load("out").path / "report.html").read_text("utf-8").partition("<details")
    )
    assert re.findall(r"It is (\w+)\.", shown) == ["critical", "serious", "moderate"]
    assert "It is minor." in folded.partition("</details>")[0]


def test_a_plain_run_prints_about_twenty_lines_and_verbose_the_details(cli):
    plain, verbose = cli("run").out, cli("run", "--verbose").out
    assert len(plain.splitlines()) <= 22
    for words in "442 rows", "the baseline's", "a higher “bmi” raises it", "foldwise predict":
        assert words in plain and words in verbose
    for words in "AIC", "baseline train", "linear combination":
        assert words in verbose and words not in plain
