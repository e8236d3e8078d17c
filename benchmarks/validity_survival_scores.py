"""Whether the scores of a censored duration have intervals and verdicts that hold, by simulation.

Run it alone as `python benchmarks/validity_survival_scores.py [TABLES]`.
"""

import sys
from functools import cache

import numpy as np
import pandas as pd
from validity_scores import cell, claims_gain, cross_validate

from foldwise.core.context import Context
from foldwise.core.parallel import single_threaded_blas
from foldwise.execution.scores.scoring import held_out, held_out_scores
from foldwise.execution.study import compose_study
from foldwise.execution.workspace import Workspace
from foldwise.metrics.base import Predictions

SIZES, NEW_ROWS = (200, 600), 8000
CHECKS = "score 1", "score 2", "false gain", "power"


def draw(random, size):
    """`a` and `b` change the hazard, and `c` and `d` do not. About a third are censored."""
    frame = pd.DataFrame(random.normal(size=(size, 4)), columns=list("abcd"))
    lifetime = random.exponential(np.exp(0.4 * (frame["a"] + frame["b"])))
    followed = random.uniform(0, 3, size)
    return frame.assign(y=np.minimum(lifetime, followed), ended=1.0 * (lifetime < followed))


@cache
def experiment(*more):
    settings = ["dataset.target=y", "dataset.event=ended", *more]
    return compose_study(None, settings, has_data=True).jobs[0].experiment


def check_table(frame, new):
    """Whether each interval holds the saved model's score on `new`, and the two verdicts."""
    workspace = Workspace(experiment(), frame)
    task, evaluation = cross_validate(workspace, experiment())
    target, fitted = task.target, task.fit(experiment().recipe, evaluation.train, Context())
    predicted = task.restore(fitted.state(evaluation), target, False).predict(new, 0.95)[0]
    truth = Predictions(target.read_actual(new, "y"), predicted)
    scores = held_out_scores(target.metrics, held_out(task, evaluation), task, evaluation, fitted)
    _, lower, upper = scores.uncertainty[:, 0]
    true = np.array([metric.score(truth) for metric in target.metrics])
    on_noise = cross_validate(workspace, experiment("features.drop=[a,b]"))
    is_held = (lower <= true) & (true <= upper)
    return [*is_held, claims_gain(*on_noise), claims_gain(task, evaluation)]


def main(tables=400):
    print("| Rows | Concordance | Integrated Brier | False gain | Power |\n" + "|---" * 5 + "|")
    for size in SIZES:
        random = np.random.default_rng(size)
        with single_threaded_blas():
            found = [check_table(draw(random, size), draw(random, NEW_ROWS)) for _ in range(tables)]
        cells = map(cell, CHECKS, np.mean(found, axis=0))
        print("|", " | ".join([str(size), *cells]), "|", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
