import numpy as np
import pandas as pd

import foldwise


def panel(seed=0, rows=400, strength=0.5, second=0):
    """`x` and `x2`, with slopes of 2 and `second`, share the noise of `y`. `c` is a control."""
    random = np.random.default_rng(seed)
    z1, z2, z3, c, shared, own, other, noise = random.normal(size=(8, rows))
    firm, year = np.divmod(np.arange(rows), 10)
    effects = random.normal(size=firm.max() + 1)[firm]
    x = strength * (z1 + 0.5 * z2) + 0.3 * c + effects / 2 + shared + own / 2
    x2 = strength * (z3 - z2) + shared / 2 + other
    y = 1 + 2 * x + second * x2 + c + effects + year / 5 + shared + noise * (1 + np.abs(z1)) / 2
    columns = {"y": y, "x": x, "x2": x2, "z1": z1, "z2": z2, "z3": z3, "c": c, "firm": firm}
    kind, w = random.choice(list("pqr"), rows), random.lognormal(0, 0.5, rows)
    region = random.integers(25, size=rows)
    return pd.DataFrame(columns).assign(year=year, kind=kind, w=w, region=region, t=np.arange(rows))


def fit(frame, *overrides, endogenous="x", instruments="z1,z2", terms="x,c"):
    roles = [f"model.endogenous=[{endogenous}]", f"model.instruments=[{instruments}]"]
    given = ["dataset.target=y", "model=iv", "split=none", "output.report=false", *roles]
    given += [f"features.terms=[{terms}]"] if terms else []
    return foldwise.run(None, [*given, *overrides], data=frame)


def stored(run, name):
    return pd.read_csv(run.path / f"{name}.csv")


def statistics(run):
    return stored(run, "fit").set_index("statistic")["value"]
