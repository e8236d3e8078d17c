"""The table that sets the runs of a sweep side by side, and its exports."""

import shutil
import subprocess

import numpy as np
import pytest
from numpy.testing import assert_equal

import foldwise
from tests.tabular.samples import table

ODD = "50% of R&D_spend {in $} [of a firm with a name that is far too long for any legend] #1"
TERMS = f"features.terms=[a],[a,kind,{ODD}],[a,a^2,{ODD}]"


def sweep(*overrides):
    frame = table().rename(columns={"b": ODD}).assign(firm=np.arange(120) % 24)
    frame[ODD] *= 1e6
    frame.loc[:1, "kind"] = "seldom"
    frame.to_csv("firms.csv", index=False)
    common = "dataset.path=firms.csv", "dataset.target=y", "output.report=false"
    return foldwise.run(None, [*common, *overrides], sweep=True)


def exported(cli, done, language, suffix):
    assert cli("report", done.path, "--tables", language, "--only", "specif").status == 0
    return (done.path / "tables" / f"specifications.{suffix}").read_text("utf-8")


def test_each_run_is_a_column_of_its_own_figures():
    done = sweep(TERMS, "model.absorb=[],[firm]", "features.reference=kind=q")
    found = done.specifications.fillna("").set_index(["term", "statistic"])
    assert list(found.columns) == ["reference", *(f"run {number}" for number in range(6))]
    for number in range(6):
        own, column = done.run(number), found[f"run {number}"]
        for line in own.coefficients.itertuples():
            assert float(column[line.term, "estimate"]) == line.estimate
            # The level of two rows has no standard error.
            assert_equal(float(column[line.term, "std_error"] or "nan"), line.std_error)
        assert (column.xs("estimate", level=1) != "").sum() == len(own.coefficients)
        assert float(column["", "r2"]) == own.fit.set_index("statistic")["value"]["r2"]
        assert float(column["rmse", "test"]) == done.leaderboard.set_index("run")["rmse"][number]
        assert (column["firm", "absorbed"] == "yes") == bool(own.config["model"]["absorb"])
        errors = dict(own.summary.to_numpy())["Standard errors"]
        assert column["", "rows"] == "120" and errors.startswith(column["", "errors"])
    assert found["reference"]["kind=p", "estimate"] == "q"


def test_a_comparison_has_the_table_too():
    done = sweep("model=ols,ridge,mean", "features.terms=[a]")
    assert foldwise.compare([done.path]).specifications.equals(done.specifications)
    assert list(done.specifications.columns[3:]) == ["run 0", "run 1"]


def test_markdown_has_errors_under_estimates_and_whole_labels(cli):
    done = sweep(TERMS, "model.errors=cluster", "model.cluster=firm")
    lines = exported(cli, done, "markdown", "md").replace("\\", "").splitlines()
    slope = done.run(0).coefficients.iloc[1]
    assert lines[0] == "|  | (1) | (2) | (3) |"
    assert lines[2].startswith(f"| a | {slope['estimate']:#.4g}*** |")
    assert lines[3].startswith(f"|  | ({slope['std_error']:#.4g}) |")
    labels = [line.split(" | ")[0][2:] for line in lines[4:-2]]
    assert {ODD, "kind=q (vs p)"} < set(labels)
    assert labels[-5:] == ["n", "R²", "Standard errors", "Test RMSE", "Run"]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs TeX")
def test_the_latex_compiles(cli, tmp_path):
    text = exported(cli, sweep(TERMS, "model.absorb=firm"), "latex", "tex")
    assert r"\times 10^{-7}{}^{***}$" in text or r"\times 10^{-8}{}^{***}$" in text
    paper = r"\documentclass{article}\usepackage{booktabs}\begin{document}%s\end{document}"
    (tmp_path / "paper.tex").write_text(paper % text)
    done = subprocess.run(
        ["pdflatex", "-halt-on-error", "paper.tex"], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout


def test_a_rare_level_is_withheld_with_the_rows(cli):
    private = sweep(TERMS, "output.report_rows=false", "output.report_levels=[kind]")
    text = exported(cli, private, "markdown", "md")
    assert "kind=q" in text and "seldom" not in text


def test_without_a_split_the_leaderboard_has_the_fit_statistics():
    done = sweep(TERMS, "split=none")
    fits = [done.run(number).fit.set_index("statistic")["value"] for number in range(3)]
    for column, statistic in {"train_r2": "r2", "adj_r2": "adj_r2", "bic": "bic"}.items():
        assert list(done.leaderboard[column]) == pytest.approx([fit[statistic] for fit in fits])
    scales = sweep("features.target_transform=none,log", "split=none")
    assert "not_comparable" in set(scales.findings["kind"])


def test_a_column_named_intercept_does_not_hide_the_real_one():
    overrides = ["dataset.target=y", "output.report=false", "model=ols,robust"]
    done = foldwise.run(None, overrides, data=table().assign(intercept=1.0), sweep=True)
    line = done.specifications.query("term == 'intercept' and statistic == 'estimate'")
    assert float(line["run 0"].item()) == done.run(0).coefficients["estimate"][0]
