"""Runs whose export is refused. `--sql` stands for exporting the run."""

import numpy as np

from tests.advice.scenario import error, table


@error("HuberRegressor cannot be written as SQL. The nearest that can is model=ridge")
def an_estimator():
    return table(), "model=sklearn", "model.estimator=sklearn.linear_model.HuberRegressor", "--sql"


@error("PCA")
def a_transformer():
    return table(), "features.transformers=[{_target_: sklearn.decomposition.PCA}]", "--sql"


@error("'remark' into words")
def words():
    return table(remark=np.resize(["very good", "not good"], 60)), "features.words=remark", "--sql"


@error("in this automatic ensemble")
def a_member_of_auto():
    return (
        table(y=lambda frame: np.sin(frame["a"] * frame["b"])),
        "model=auto",
        "split=holdout",
        "--sql",
    )
