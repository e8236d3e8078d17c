"""How often `monitor` raises a false alarm, and how often it sees a change, by simulation.

Run it alone as `python benchmarks/validity_monitor.py [RUNS]`. Each run is trained on a table of
its own, and judges `BATCHES` unchanged batches and one of each kind of change.
"""

import sys
import tempfile
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import signal, special

import foldwise
from foldwise.execution.monitoring.assessment import assess
from foldwise.execution.serving.predict import Predictor

BATCHES = 4
GROUP_ROWS = 10


class Scenario(NamedTuple):
    target: str
    rows: str
    trained: int
    new: int
    settings: tuple[str, ...] = ()


SCENARIOS = [
    Scenario("number", "independent", 100, 5000),
    Scenario("number", "independent", 2000, 50),
    Scenario("number", "independent", 500, 500),
    Scenario("number", "40 columns", 500, 200),
    Scenario("number", "200 levels", 500, 500),
    Scenario("number", "skewed", 500, 500),
    Scenario("number", "groups", 1000, 500, ("dataset.group=group",)),
    Scenario("number", "time", 1000, 300, ("dataset.time=time",)),
    Scenario("number", "independent", 500, 500, ("model=random_forest", "model.n_estimators=30")),
    Scenario("class", "independent", 500, 500),
    Scenario("class", "10% events", 1000, 300),
    Scenario("three classes", "independent", 500, 500),
    Scenario("count", "independent", 500, 500, ("model=glm", "model.family=poisson")),
    Scenario("duration", "independent", 500, 500, ("dataset.event=ended",)),
]


def draw(random, scenario, size, start=0, shift=0.0, effect=1.0):
    """`a`, `b` and `shop` affect `y`. `shift` moves `a`, and `effect` multiplies its effect.

    The groups and the times of a table are numbered from `start`.
    """
    kind, extra = scenario.rows, {}
    numbers = random.normal(size=(41 if kind == "40 columns" else 5, size))
    if kind == "groups":
        extra["group"] = start + (group := np.arange(size) // GROUP_ROWS)
        numbers = (numbers + random.normal(size=numbers.shape)[:, group]) / np.sqrt(2)
    elif kind == "time":
        extra["time"] = start + np.arange(size)
        numbers = signal.lfilter([0.6], [1, -0.8], numbers)
    noise, a, b, *others = numbers
    if kind == "skewed":
        b, noise = np.exp(b), np.exp(0.7 * noise)
    levels = 200 if kind == "200 levels" else 4
    shop = random.choice(levels, size, p=(odds := 1 / np.arange(1, levels + 1)) / odds.sum())
    a = a + shift
    linear = effect * a + b + 0.5 * (shop % 2)
    if scenario.target == "number":
        y = linear + noise
    elif scenario.target == "class":
        y = 1 * (random.random(size) < special.expit(linear - 3.2 * (kind == "10% events")))
    elif scenario.target == "three classes":
        y = np.array(["low", "middle", "high"])[np.digitize(linear + noise, [-0.5, 1])]
    elif scenario.target == "count":
        y = random.poisson(np.exp(0.5 * linear + 0.3 * noise))
    else:
        lifetime, followed = random.exponential(np.exp(-0.7 * linear)), random.uniform(0, 3, size)
        y, extra["ended"] = np.minimum(lifetime, followed), 1 * (lifetime < followed)
    b = np.where(random.random(size) < 0.03, np.nan, b)
    columns = {f"x{number}": values for number, values in enumerate(others)}
    return pd.DataFrame(
        {"a": a, "b": b, **columns, "shop": "s" + shop.astype(str), **extra, "y": y}
    )


def simulate(scenario, runs, seed=0):
    """The share of unchanged batches with any alarm, then of each change that is seen."""
    random, alarms, seen = np.random.default_rng(seed), [], []
    settings = ["dataset.target=y", "output.report=false", "jobs=1", *scenario.settings]
    for _ in range(runs):
        with tempfile.TemporaryDirectory() as folder:
            data = draw(random, scenario, scenario.trained)
            predictor = Predictor(
                foldwise.run(None, [*settings, f"output.dir={folder}"], data=data)
            )

            def judged(predictor=predictor, **change):
                rows = draw(random, scenario, scenario.new, scenario.trained, **change)
                return assess(predictor, rows)

            alarms += [
                one.drifted or bool(one.retrain) for one in map(judged, [predictor] * BATCHES)
            ]
            moved = next(line for line in judged(shift=1).lines if line.column == "a")
            seen.append([moved.drifted, bool(judged(effect=-0.5).retrain)])
    return np.mean(alarms), *np.mean(seen, axis=0)


def main(runs=100):
    headings = "Target", "Rows", "Trained on", "Batch", "False alarm", "Sees drift", "Says retrain"
    print("|", " | ".join(headings), "|\n" + "|---" * len(headings) + "|")
    for seed, scenario in enumerate(SCENARIOS):
        rows = scenario.rows + ", a forest" * ("model=random_forest" in scenario.settings)
        cells = [scenario.target, rows, f"{scenario.trained:,}", f"{scenario.new:,}"]
        alarms, *seen = (100 * share for share in simulate(scenario, runs, seed))
        cells += [f"{alarms:.1f}", *(f"{share:.0f}" for share in seen)]
        print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
