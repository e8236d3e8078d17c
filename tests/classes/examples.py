"""Made-up tables of classes, counts and amounts."""

import numpy as np
import pandas as pd

import foldwise

FORMULA = "y ~ a + b + kind"


def table(outcome="two", rows=400, seed=0, strength=0.4):
    """Two numbers and a text column, with a target of the given sort."""
    random = np.random.default_rng(seed)
    a, b, kind = (
        random.normal(5, 2, rows),
        random.uniform(100, 200, rows),
        random.integers(4, size=rows),
    )
    eta = strength * (a - 5) - 0.01 * (b - 150) + 0.3 * kind - 0.8
    frame = pd.DataFrame({"a": a, "b": b, "kind": np.array(list("pqrs"))[kind]})
    mean = np.exp(eta / 2 + 1)
    if outcome == "rate":
        frame["years"] = random.uniform(0.2, 3, rows)
        return frame.assign(y=random.poisson(mean * frame["years"]))
    if outcome == "three":
        utilities = np.column_stack([0 * eta, eta, 0.02 * (b - 150)]) + random.gumbel(
            size=(rows, 3)
        )
        return frame.assign(y=np.array(["bus", "car", "train"])[utilities.argmax(axis=1)])
    draws = {
        "two": lambda: np.where(random.logistic(eta) > 0, "yes", "no"),
        "poisson": lambda: random.poisson(mean),
        "negative_binomial": lambda: random.poisson(mean * random.gamma(1.5, 1 / 1.5, rows)),
        "gamma": lambda: random.gamma(3, mean / 3),
        "tweedie": lambda: random.gamma(2 * random.poisson(mean / 2), 0.7),
        "gaussian": lambda: random.normal(mean),
    }
    return frame.assign(y=draws[outcome]())


def as_numbers(frame):
    """With classes as their sorted positions, which is how statsmodels takes them."""
    is_text = frame["y"].dtype.kind not in "if"
    return frame.assign(y=pd.factorize(frame["y"], sort=True)[0]) if is_text else frame


def run(frame, *overrides):
    return foldwise.run(None, ["dataset.target=y", "output.report=false", *overrides], data=frame)


def score(run, metric, predictor="model", column="value"):
    return run.metrics.set_index(["predictor", "part", "metric"])[column][predictor, "test", metric]


def kinds(run):
    return set(run.findings["kind"])


def fact(run, label):
    return run.summary.set_index("label")["text"][label]
