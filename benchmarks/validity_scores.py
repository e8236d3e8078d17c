"""Whether scores' intervals, verdicts, ties and prediction intervals hold, by simulation.

Run it alone as `python benchmarks/validity_scores.py [TABLES] [SEED]`. It prints the table of
docs/score-validity.md, and marks each cell that misses its target with an asterisk.
"""

import math
import sys
from collections import defaultdict
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import signal, special

from foldwise.core.context import Context
from foldwise.core.parallel import single_threaded_blas
from foldwise.execution.evaluation import evaluate
from foldwise.execution.scores.scoring import score
from foldwise.execution.study import compose_study
from foldwise.execution.workspace import Workspace
from foldwise.metrics.base import Predictions
from foldwise.metrics.ties import RowScores, paired_tests, row_losses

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
            "class": ["independent", *DECLARED],
            "count": ["independent", "groups"],
            "successes": ["independent"],
        }.items()
        for rows in kinds
        for size in ((200, 600) if target == "class" else (100, 500))
    ),
    Scenario("class", "10% events", 300),
    Scenario("number", "independent", 500, ("split=holdout",)),
]


def draw(random, scenario, effect, is_new=False):
    """A table in which `a` and `b` have the `effect`, and `c` and `d` have none.

    With `is_new` it is a long table of independent rows from the same population, in new groups or
    in the next period, on which a saved model's true score is measured.
    """
    kind = scenario.rows
    size = 3000 + 10 * scenario.size if is_new else scenario.size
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
    linear = effect * (a + b)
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
    frame = pd.DataFrame({"a": a, "b": b, "c": c, "d": d, **extra, "y": y})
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
    """The stages of a run up to its scores, without the tables that describe the model."""
    task, folding = workspace.task(config), workspace.folding(config)
    context = Context(splitter=folding.inner, explains_all_models=False)
    return task, evaluate(task, config, folding, context)


def doubts_gain(output):
    return any(finding.kind == "no_better_than_baseline" for finding in output.findings)


def with_signal(scenario, frame, new):
    """Whether each interval holds the truth, the gain is found, and two equal models are untied."""
    config = experiment(scenario)
    workspace = Workspace(config, frame)
    task, result = cross_validate(workspace, config)
    output, target = score(result, task, workspace.data, config.split), task.target
    saved = task.restore(result.fitted.state(result.evaluation), target, False)
    predicted, actual = saved.predict(new, 0.95)[0], target.read_actual(new, "y")
    weights = next((new[name].to_numpy(float) for name in ("weight", "trials") if name in new), None)
    columns = target.prediction(target.estimates(predicted))
    truth, table = Predictions(actual, columns, weights=weights), output.tables["metrics"]
    names = [metric.name for metric in target.metrics]
    found = {"power": not doubts_gain(output)}
    for number, name in enumerate(METRICS[scenario.target], 1):
        at = len(names) + names.index(name)  # The model's test scores follow its training scores.
        true = target.metric(name, "").score(truth)
        found[f"score {number}"] = table["lower"][at] <= true <= table["upper"][at]
    if target.has_intervals:
        is_held = (predicted["lower"] <= actual) & (actual <= predicted["upper"])
        found["prediction"] = np.average(is_held, weights=weights)
    return found | {"false untie": are_untied(scenario, workspace)}


def are_untied(scenario, workspace):
    """Whether a model without `a` and one without `b`, which are equally good, are told apart."""
    runs = []
    for dropped in "ab":
        task, result = cross_validate(workspace, experiment(scenario, f"features.drop=[{dropped}]"))
        own = result.evaluation
        tested = Predictions(task.actual[own.rows], own.predictions, weights=own.weights)
        losses = row_losses(task.target.metrics[0], tested)
        runs.append(RowScores(own.rows, losses, own.clusters, own.train_size, b"", own.weights))
    best, other = sorted(runs, key=lambda run: np.average(run.losses, weights=run.weights))
    [p_value], least = paired_tests(best, [other])
    return p_value < least


def on_noise(scenario, frame):
    config = experiment(scenario)
    workspace = Workspace(config, frame)
    task, result = cross_validate(workspace, config)
    return {"false gain": not doubts_gain(score(result, task, workspace.data, config.split))}


def simulate(scenario, tables, seed=0):
    """The share of `tables` seeded tables for which each check comes out true."""
    random = np.random.default_rng([seed, *repr(scenario).encode()])
    effect, results = EFFECTS[scenario.target], defaultdict(list)
    with single_threaded_blas():
        for number in range(tables):
            if number % 5 == 0:
                new = draw(random, scenario, effect, is_new=True)
            found = with_signal(scenario, draw(random, scenario, effect), new)
            for check, value in (found | on_noise(scenario, draw(random, scenario, 0))).items():
                results[check].append(value)
    return {check: float(np.mean(values)) for check, values in results.items()}


TARGETS = {
    **dict.fromkeys(["score 1", "score 2", "score 3", "prediction"], (0.92, 0.98)),
    "false gain": (0, 0.05),
    "false untie": (0, 0.08),
    "power": (0, 1),
}
"""The range in which each share should lie. Power depends on the size, so it is only reported."""


def cell(check, share):
    if share is None:
        return ""
    low, high = TARGETS[check]
    return f"{100 * share:.1f}" + ("" if low <= share <= high else r"\*")


def main(tables=400, seed=0, scenarios=SCENARIOS):
    """Print the table as Markdown, a line at a time."""
    headings = ["Target", "Rows", "Size", *(check.capitalize() for check in TARGETS)]
    print("|", " | ".join(headings), "|\n" + "|---" * len(headings) + "|")
    for scenario in scenarios:
        shares = simulate(scenario, tables, seed)
        rows = ", ".join([scenario.rows, *(f"`{setting}`" for setting in scenario.settings)])
        cells = [cell(check, shares.get(check)) for check in TARGETS]
        print("|", " | ".join([scenario.target, rows, str(scenario.size), *cells]), "|", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
