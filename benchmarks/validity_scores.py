"""Whether scores' intervals, verdicts, ties and prediction intervals hold, by simulation.

Run it alone as `python benchmarks/validity_scores.py [TABLES] [SEED]`. It prints the table of
docs/methods/validity.md, and marks each cell that misses its target with an asterisk. A few
miss by chance, so a line with a miss is run on to five times as many tables, and judged on all.
"""

import math
import sys
from collections import defaultdict
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import signal, special

from foldwise.core.arrays import concatenated, weights_of
from foldwise.core.context import Context
from foldwise.core.parallel import single_threaded_blas
from foldwise.execution.scores.scoring import held_out, held_out_scores
from foldwise.execution.scores.verdicts import no_gain
from foldwise.execution.study import compose_study
from foldwise.execution.workspace import Workspace
from foldwise.metrics.base import Predictions
from foldwise.metrics.ties import RowScores, paired_tests, row_losses
from foldwise.task import Evaluation

MODELS = {"number": "ols", "class": "logistic", "count": "glm", "successes": "glm"}
METRICS = {
    "number": ("rmse", "mae", "r2"),
    "class": ("log_loss", "auc", "accuracy"),
    "count": ("deviance", "rmse", "mae"),
    "successes": ("deviance", "rmse", "mae"),
}
"""The three scores whose intervals are checked."""
EFFECTS = {"number": 0.5, "class": 0.745, "count": 0.3, "successes": 0.3}
"""The slope of both `a` and `b`. For classes it gives a true AUC of 0.75."""
DECLARED = {"groups": "group", "time": "time", "weights": "weight", "frequency": "frequency"}
"""The key of `dataset` that declares each kind of row. Its column has the same name."""


class Scenario(NamedTuple):
    target: str
    rows: str
    size: int
    settings: tuple[str, ...] = ()


SCENARIOS = [
    *(
        Scenario(target, rows, size)
        for target, kinds in {
            "number": ["independent", "unequal spread", "skewed", *DECLARED],
            "class": ["independent", "groups", "time", "weights"],
            "count": ["independent"],
            "successes": ["independent"],
        }.items()
        for rows in kinds
        for size in ((200, 600) if target == "class" else (100, 500))
    ),
    Scenario("class", "10% events", 300),
    Scenario("number", "independent", 500, ("split=holdout",)),
]


def draw(random, scenario, is_new=False):
    """A table in which `a` and `b` have an effect, and `c` and `d` have none.

    With `is_new` it is a long table of independent rows from the same population, in new groups or
    in the next period, on which a saved model's true score is measured.
    """
    kind = scenario.rows
    size = 2000 + 15 * scenario.size if is_new else scenario.size
    a, b, c, d, noise, hidden = random.normal(size=(6, size))
    extra = {}
    if kind == "groups":
        group = np.arange(size) % (size if is_new else 2 * math.isqrt(size))
        c, hidden = c[group], hidden[group]
        noise, extra = (noise + hidden) / math.sqrt(2), {"group": group}
    elif kind == "time" and is_new:
        extra = {"time": scenario.size + np.arange(size) % (scenario.size // 6)}
    elif kind == "time":
        c, hidden = signal.lfilter([0.8], [1, -0.6], [c, hidden])
        noise, extra = hidden, {"time": np.arange(size)}
    elif kind == "weights":  # The rows that count most are the noisiest.
        noise, extra = noise * np.exp(0.2 * d), {"weight": np.exp(0.6 * d)}
        d = hidden
    elif kind == "unequal spread":
        noise *= np.exp(0.4 * c)
    elif kind == "skewed":
        noise = random.gamma(2, size=size) / math.sqrt(2)
    elif kind == "frequency":  # With few distinct values, many rows are equal and can be counted.
        a, b, c, d = np.sign([a, b, c, d])
    linear = EFFECTS[scenario.target] * (a + b)
    if scenario.target == "number":
        y = linear + noise
    elif scenario.target == "class":
        logistic = special.logit(special.ndtr(noise)) if kind != "weights" else 1.7 * noise
        y = (linear + logistic > (2.6 if kind == "10% events" else 0)).astype(int)
    elif scenario.target == "count":
        y = random.poisson(np.exp(1 + linear + 0.4 * noise))
    else:
        extra = {"trials": random.integers(1, 20, size)}
        y = random.binomial(extra["trials"], special.expit(linear + 0.3 * noise))
    frame = pd.DataFrame({"a": a, "b": b, "c": c, "d": d, **extra, "y": y}, dtype=float)
    if kind == "frequency" and not is_new:
        frame = frame.round().value_counts(sort=False).reset_index(name="frequency")
    return frame.round() if kind == "frequency" else frame


@cache
def experiment(scenario, *more):
    keys = [DECLARED.get(scenario.rows), "trials" if scenario.target == "successes" else None]
    settings = [f"dataset.{key}={key}" for key in keys if key]
    settings += ["dataset.target=y", f"model={MODELS[scenario.target]}", *scenario.settings, *more]
    return compose_study(None, settings, has_data=True).jobs[0].experiment


def cross_validate(workspace, config):
    """A run's predictions, without the scores of training rows and the tables of the model."""
    task, folding = workspace.task(config), workspace.folding(config)
    context, folds = Context(splitter=folding.inner, explains_all_models=False), folding.folds
    fits = [task.fit(config.recipe, fold.train, context) for fold in folds]
    rows = np.concatenate([fold.test for fold in folds])
    return task, Evaluation(
        folds=folds,
        rows=rows,
        predictions=concatenated([fit.predict(f.test) for fit, f in zip(fits, folds, strict=True)]),
        baseline=concatenated([task.baseline(fold.train, fold.test) for fold in folds]),
        fold_diagnostics=[],
        train=folds[0].train if folding.is_holdout else np.arange(len(task.actual)),
        weights=weights_of(task.weights, rows),
        clusters=None if folding.clusters is None else folding.clusters[rows],
        is_ordered=config.split.is_ordered,
    )


def claims_gain(task, evaluation):
    """Whether the verdict is that the model's gain over the baseline is real."""
    findings = no_gain(task.target, *held_out(task, evaluation), evaluation.sampling())
    return all(finding.kind != "no_better_than_baseline" for finding in findings)


def are_untied(scenario, workspace):
    """Whether a model without `a` and one without `b`, which are equally good, are told apart."""
    runs = []
    for dropped in "ab":
        task, own = cross_validate(workspace, experiment(scenario, f"features.drop=[{dropped}]"))
        losses = row_losses(task.target.metrics[0], held_out(task, own)[0])
        runs.append(RowScores(own.rows, losses, own.clusters, own.train_size, b"", own.weights))
    best, other = sorted(runs, key=lambda run: np.average(run.losses, weights=run.weights))
    [p_value], least = paired_tests(best, [other])
    return p_value < least


def check_table(scenario, frame, new):
    """The outcome of each check on the table `frame`. The rows of `new` give the truth."""
    config = experiment(scenario)
    workspace = Workspace(config, frame)
    task, evaluation = cross_validate(workspace, config)
    target, fitted = task.target, task.fit(config.recipe, evaluation.train, Context())
    predicted = task.restore(fitted.state(evaluation), target, False).predict(new, 0.95)[0]
    actual = target.read_actual(new, "y")
    weights = next((new[name].to_numpy() for name in ("weight", "trials") if name in new), None)
    truth = Predictions(actual, target.prediction(target.estimates(predicted)), weights=weights)
    metrics = [target.metric(name, "") for name in METRICS[scenario.target]]
    scores = held_out_scores(metrics, held_out(task, evaluation), task, evaluation, fitted)
    _, lower, upper = scores.uncertainty[:, 0]
    found = {
        f"score {at + 1}": lower[at] <= metric.score(truth) <= upper[at]
        for at, metric in enumerate(metrics)
    }
    if target.has_intervals:
        is_held = (predicted["lower"] <= actual) & (actual <= predicted["upper"])
        found["prediction"] = np.average(is_held, weights=weights)
    if scenario.size <= 100:
        found["false untie"] = are_untied(scenario, workspace)
    on_noise = cross_validate(workspace, experiment(scenario, "features.drop=[a,b]"))
    return found | {"false gain": claims_gain(*on_noise), "power": claims_gain(task, evaluation)}


def simulate(scenario, tables, seed=0):
    """The share of `tables` seeded tables for which each check comes out true."""
    random = np.random.default_rng([seed, *repr(scenario).encode()])
    results = defaultdict(list)
    with single_threaded_blas():
        for number in range(tables):
            if number % 5 == 0:
                new = draw(random, scenario, is_new=True)
            for check, value in check_table(scenario, draw(random, scenario), new).items():
                results[check].append(value)
    return {check: float(np.mean(values)) for check, values in results.items()}


TARGETS = {
    **dict.fromkeys(["score 1", "score 2", "score 3", "prediction"], (0.92, 0.98)),
    "false gain": (0, 0.05),
    "false untie": (0, 0.08),
    "power": (0, 1),
}
"""The range in which each share should lie. Power depends on the size, so it is only reported."""


def holds(check, share):
    low, high = TARGETS[check]
    return low <= share <= high


def cell(check, share):
    if share is None:
        return ""
    return f"{100 * share:.1f}" + ("" if holds(check, share) else r"\*")


def main(tables=400, seed=0, scenarios=SCENARIOS):
    """Print the table as Markdown, a line at a time."""
    headings = ["Target", "Rows", "Size", "Tables", *(check.capitalize() for check in TARGETS)]
    print("|", " | ".join(headings), "|\n" + "|---" * len(headings) + "|")
    for scenario in scenarios:
        shares = simulate(scenario, count := tables, seed)
        if not all(holds(*pair) for pair in shares.items()):
            shares = simulate(scenario, count := 5 * tables, seed)
        rows = ", ".join([scenario.rows, *(f"`{setting}`" for setting in scenario.settings)])
        cells = [cell(check, shares.get(check)) for check in TARGETS]
        line = [scenario.target, rows, str(scenario.size), str(count), *cells]
        print("|", " | ".join(line), "|", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
