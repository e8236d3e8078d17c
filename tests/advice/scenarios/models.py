import numpy as np
import pandas as pd

from tests.advice.scenario import error, finding, noise, table


def wide(rows, columns):
    features = noise(rows * columns).reshape(rows, columns)
    return pd.DataFrame(features).add_prefix("x").assign(y=3 * features[:, 0] + noise(rows, 2))


def counts():
    return table().assign(y=lambda frame: frame["y"].round().abs())


@error("needs 'y' to be above 0")
def zeros_under_gamma():
    return table().assign(y=np.resize([0, 1.5, 4], 60)), "model=glm", "model.family=gamma"


@error("is for classes")
def a_positive_class_of_a_number():
    return table().assign(y=np.resize([0, 1], 60)), "model=ols", "dataset.positive=1"


@error("diverged")
def a_step_that_is_too_long():
    return table(), "model=gradient_descent", "model.step=50", "features.scale=standard"


@error("starts from all")
def backward_from_too_many_terms():
    return wide(12, 12), "selection=backward", "split=holdout"


@error("selection.always has too many")
def too_many_forced_terms():
    forced = f"selection.always=[{','.join(f'x{n}' for n in range(11))}]"
    return wide(12, 12), "selection=forward", "selection.criterion=bic", forced, "split=none"


@finding("size_capped")
def a_criterion_near_saturation():
    return wide(14, 14), "selection=forward", "selection.criterion=aic", "split=none"


@error("would score")
def too_many_subsets():
    return wide(60, 24), "selection=exhaustive", "selection.time_limit=0.5", "split=none"
